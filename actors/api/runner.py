"""harel's way of running charts, over the same kernel as `ActorSystem`."""

import time
from collections.abc import Callable, Iterator, Mapping
from threading import Thread, current_thread
from typing import Any, Literal, Self
from weakref import finalize, ref

from msgspec.structs import replace

from cuebook.actors.actions.context import is_in_tree, running_action
from cuebook.actors.api import sending
from cuebook.actors.api.asking import Address, accepted
from cuebook.actors.api.execution import Execution, execution_from, replayed_state
from cuebook.actors.api.handle import cancellation
from cuebook.actors.api.link import Registered
from cuebook.actors.api.linker import Linker
from cuebook.actors.api.owner import CLOSING_GRACE_S
from cuebook.actors.api.runner_stores import NAMESPACE, ExecutionStore, Tenant
from cuebook.actors.arguments import BadArgument, bad_argument
from cuebook.actors.event import Event
from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel import mail, requests
from cuebook.actors.kernel.errors import ActorEnded, NotFound, PurgeRefused, SystemClosed
from cuebook.actors.kernel.head import NO_VIEW
from cuebook.actors.kernel.requests import Receipt, Summary
from cuebook.dsl import ContextError, Definition, MachineResolver
from cuebook.dsl.chart import ChartError, ExpressionError
from cuebook.dsl.schema import check_event
from cuebook.journal.codec import EMPTY_LIST
from cuebook.journal.errors import CuebookError
from cuebook.journal.outcomes import CHART, Status

_MOST_REMEMBERED = 4096
_OWN_ERRORS = {each.__name__: each for each in (ChartError, ContextError, ExpressionError)}


class ExecutionAlreadyExists(CuebookError, RuntimeError):
    """`create` was given the id of an execution that has not been purged."""


class DurableRunner:
    """Every call returns once the execution and all its children have settled.

    Timers fire only in `fire_due_timers`. Machines that have validation errors run. `trace`,
    `execution` and `priority` are accepted for harel's sake, and change nothing.
    """

    def __init__(
        self,
        store: ExecutionStore,
        definitions: Mapping[str, Definition],
        clock: Callable[[], float] = time.time,
        resolver: MachineResolver | None = None,
        trace: bool = False,
        *,
        execution: str = "background",
        on_action_error: Literal["fail", "raise"] = "fail",
    ) -> None:
        if not isinstance(store, ExecutionStore):
            raise bad_argument("store", store, "a DictStore or an LmdbStore")
        if not callable(clock):
            raise bad_argument("clock", clock, "a function that gives Unix seconds")
        if on_action_error not in ("fail", "raise"):
            raise bad_argument("on_action_error", on_action_error, '"fail" or "raise"')
        self.store = store
        self._tenant = Tenant(definitions, resolver, clock, on_action_error == "raise")
        self._linker = Linker({}, {}, self._tenant, store.limits)
        self._owner = store.admit(self._tenant)
        self._known: dict[str, Summary] = {}  # saves a look-up for each event
        self._closer = finalize(self, _release_later, store, ref(self._tenant))
        self._closer.atexit = False

    def close(self) -> None:
        """Optional: dropping the runner does the same, and exiting without is only a crash."""
        self._closer.detach()
        self.store.release(self._tenant)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create(
        self,
        definition_id: str,
        context: Mapping[str, Any] | None = None,
        execution_id: str | None = None,
        priority: int = 0,
    ) -> Execution:
        self._require(definition_id)
        launch = sending.launch_request(
            self._owner,
            Registered(CHART, definition_id),
            EMPTY_LIST,
            sending.encode_dict(self._owner, context, "context"),
            key=execution_id,
        )
        pinned = self._linker.pin_name(CHART, definition_id)
        program = self._linker.program(pinned.code, pinned.blobs.__getitem__)
        program.check_start(launch.root.args, launch.root.kwargs)
        receipt = self._call(requests.StartRoot(pinned, launch.root, settle=True))
        summary = self._remember(receipt.summary)
        if receipt.first_start is not None:
            raise ExecutionAlreadyExists(f"execution {summary.key!r} already exists")
        if receipt.refusal is not None and summary.view.active_path is None:  # It never began.
            self._call(requests.Command(summary.id, mail.Terminate()))
            self._call(requests.Purge(summary.id))
        return self._settled(receipt)

    def process(self, execution_id: str, event: Event) -> Execution:
        """An event that an ended execution cannot take is ignored."""
        signal = sending.signal_from(self._owner, event)
        if event.kind in ("Cancel", "SetState"):  # These two do not wait for a resume.
            summary = self._find(execution_id)
            if summary.status != Status.RUNNING and event.kind == "Cancel":
                return self.cancel(execution_id, reason=event.data)
            if summary.status != Status.RUNNING:
                return self._execution(summary)
        summary = self._known.get(execution_id) or self._find(execution_id)
        try:
            receipt = self._call(requests.Send(summary.id, signal, _can_wait_for(summary)))
        except NotFound:  # It was purged, and its id may have been used again.
            self._known.pop(execution_id, None)
            return self.process(execution_id, event)
        except ActorEnded:
            receipt = None
        ended = receipt is None or (receipt.refusal and receipt.refusal.type == "ActorEnded")
        if not ended and receipt.delivery != "duplicate":
            return self._settled(receipt)
        if (definition := self._tenant.registered.get(summary.name)) is not None:
            check_event(definition, event.kind, event.data)
        return self._execution(self._find(execution_id))

    def cancel(self, execution_id: str, reason: object = None) -> Execution:
        """Take `on Cancel` if it ends the execution, and otherwise end it with no hook."""
        if self._find(execution_id).status == Status.FAILED:
            return self.terminate(execution_id)
        return self._command(execution_id, cancellation(self._owner, reason))

    def terminate(self, execution_id: str) -> Execution:
        """End it and its descendants with no hook. A `FAILED` one becomes `CANCELLED`."""
        return self._command(execution_id, mail.Terminate(dismiss_failure=True))

    def suspend(self, execution_id: str) -> Execution:
        return self._command(execution_id, mail.Suspend())

    def resume(self, execution_id: str) -> Execution:
        return self._command(execution_id, mail.Resume())

    def redrive(self, execution_id: str, target_path: str, *, force: bool = False) -> Execution:
        """If it is `FAILED`, make it `RUNNING` at that leaf, with no hook.

        If its own error cut children short, their work is incomplete, and going on needs `force`.
        """
        summary = self._find(execution_id)
        if summary.status != Status.FAILED:
            return self._execution(summary)
        if not force and replayed_state(summary, self.store.ask).get("unfinished_children"):
            raise BadArgument(
                f"redrive: {execution_id} failed before its children had finished, and they were "
                "cancelled: pass force=True to go on without them"
            )
        signal = sending.redrive_signal(fresh_id(), target_path)
        try:
            return self._settled(self._call(requests.Send(summary.id, signal, True)))
        except ActorEnded:  # Another caller revived it first.
            return self._execution(self._find(execution_id))

    def purge(
        self, execution_id: str, archive: Callable[[dict[str, Any]], object] | None = None
    ) -> bool:
        """Delete an ended tree, after giving it to `archive`. False if there is none."""
        try:
            root = self._find(execution_id)
        except KeyError:
            return False
        if root.parent_key is not None:
            raise PurgeRefused(f"{execution_id} is a child: purge the root of its tree")
        if root.status not in (Status.DONE, Status.CANCELLED):
            raise PurgeRefused(f"{execution_id} is {root.status}: terminate it, and then purge it")
        if archive is not None:
            executions = [self._execution(summary).as_dict() for summary in self._tree(root)]
            archive({"root_id": execution_id, "executions": executions})
        self._call(requests.Purge(root.id))
        return True

    def fire_due_timers(self) -> int:
        """Fire those that are due now, earliest first, and say how many."""
        self.store.serve(self._tenant)
        fired = 0
        for timer in self._call(requests.DueTimers(self._owner.clock())):
            if (receipt := self._call(requests.FireTimer(timer))) is not None:
                self._raise_if_dropped(receipt)
                fired += 1
        return fired

    def recover(self, definition_id: str) -> None:
        """Wait for the work that a crash cut short. It began again when the store was opened."""
        self._require(definition_id)
        self._call(requests.AwaitIdle(actions_too=True))

    def _require(self, definition_id: str) -> None:
        if definition_id not in self._tenant.registered:
            raise KeyError(definition_id)

    def _call(self, request: object) -> Any:
        if not self._closer.alive:
            raise SystemClosed("the runner is closed")
        self.store.serve(self._tenant)
        return self._owner.call(request)

    def _find(self, execution_id: str) -> Summary:
        try:
            return self._remember(self._call(requests.Find(NAMESPACE, str(execution_id))))
        except NotFound:
            raise KeyError(execution_id) from None

    def _remember(self, summary: Summary) -> Summary:
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[summary.key] = replace(summary, view=NO_VIEW, value=None)
        return summary

    def _command(self, execution_id: str, control: mail.Control) -> Execution:
        summary = self._find(execution_id)
        request = requests.Command(summary.id, control, _can_wait_for(summary))
        return self._settled(self._call(request))

    def _tree(self, root: Summary) -> Iterator[Summary]:
        found = [root]
        for summary in found:
            yield summary
            found += Address(self._owner, 0).pages(requests.ListChildren(summary.id, None))

    def _settled(self, receipt: Receipt) -> Execution:
        self._raise_if_dropped(receipt)
        return self._execution(receipt.summary)

    def _raise_if_dropped(self, receipt: Receipt) -> None:
        if (failure := receipt.refusal) is None:
            return
        for error in reversed(self._tenant.errors.copy()):
            if type(error).__name__ == failure.type and _begins_alike(str(error), failure.message):
                raise error
        if failure.type in _OWN_ERRORS:
            raise _OWN_ERRORS[failure.type](failure.message)
        accepted(receipt)

    def _execution(self, summary: Summary) -> Execution:
        return execution_from(summary, self.store.ask)


def _can_wait_for(summary: Summary) -> bool:
    action = running_action.get()
    return action is None or not is_in_tree(action.flight, summary.root, summary.placement)


def _begins_alike(text: str, recorded: str) -> bool:
    """The recorded message may have been cut short, or added to."""
    return text.startswith(recorded) or recorded.startswith(text)


def _release_later(store: ExecutionStore, tenant: "ref[Tenant]") -> None:
    """For a dropped runner. The collector can run on any thread, the shard's own included."""
    closer = Thread(target=store.release, args=[tenant()], daemon=True)
    closer.start()
    if not current_thread().daemon:
        closer.join(CLOSING_GRACE_S + 1)
