"""A lasting reference to one actor."""

from collections.abc import Generator
from functools import partial
from typing import Any, Literal, NoReturn, overload

import pykka

from cuebook.actors.actions.context import is_in_tree, running_action
from cuebook.actors.api import sending
from cuebook.actors.api.asking import Address, StatusFilter, accepted, outcome, statuses_from
from cuebook.actors.api.errors import ActorCancelled, ActorFailed, DeadlineExceeded, WouldDeadlock
from cuebook.actors.api.history import HistoryEntry, read_entry, readable
from cuebook.actors.api.info import Info
from cuebook.actors.api.link import Link
from cuebook.actors.api.reply import Reply
from cuebook.actors.arguments import Duration, bad_argument
from cuebook.actors.event import Event
from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel import mail, requests
from cuebook.actors.kernel.errors import ActorEnded, BadToken, NotFound, SystemClosed
from cuebook.actors.kernel.requests import Receipt, Summary
from cuebook.actors.kernel.resident import Resident
from cuebook.journal.codec import NONE, decode
from cuebook.journal.outcomes import CHART, ENDINGS, Failure, Status

Wait = Literal["handled", "durable"]

_ERRORS = {
    "FAILED": ActorFailed,
    "CANCELLED": ActorCancelled,
    "TIMED_OUT": DeadlineExceeded,
}


class Handle(pykka.ActorRef[Resident]):
    """It outlives eviction, and names this actor even if its key is purged and used again.

    Every call that waits takes `block=False`, and then returns a future that can be awaited.
    A handle got by a token can only read and cancel.
    """

    actor_class = Resident

    def __init__(self, link: Link, summary: Summary, *, by_token: bool = False) -> None:
        self.key = summary.key
        self.namespace = summary.namespace
        self._id = summary.id
        self._root = summary.root
        self._address = Address(link, summary.placement)
        self._by_token = by_token

    def __repr__(self) -> str:
        return f"<Handle {self.key!r}>"

    def __str__(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and (self._id, self._address) == (
            other._id,
            other._address,
        )

    def __hash__(self) -> int:
        return hash((self._id, self._address.placement))

    @property
    def token(self) -> str:
        """Lets its holder read and cancel this one actor."""
        return self._tokens()[0]

    @property
    def channel_tokens(self) -> dict[str, str]:
        """By channel name. Each lets its holder send to that channel."""
        self._needs_owner("channel_tokens")
        return self._tokens()[1]

    @overload
    def info(self, *, block: Literal[True] = True) -> Info: ...
    @overload
    def info(self, *, block: Literal[False]) -> Reply[Info]: ...
    def info(self, *, block: bool = True) -> Any:
        return outcome(self._address.ask(requests.Describe(self._id), Info), block)

    @overload
    def result(self, timeout: Duration | None = None, *, block: Literal[True] = True) -> Any: ...
    @overload
    def result(self, timeout: Duration | None = None, *, block: Literal[False]) -> Reply[Any]: ...
    def result(self, timeout: Duration | None = None, *, block: bool = True) -> Any:
        """The workflow's value or the chart's outcome, once it has ended."""
        action = running_action.get()
        if action is not None and timeout is None and self._awaits(action.flight.head.key):
            raise WouldDeadlock(
                f"{action.flight.name} would wait for {self.key}, which waits for "
                f"{action.key} and so for {action.flight.name}"
            )
        return self._wait(requests.AwaitEnd(self._id), _result, timeout, block)

    @overload
    def send(
        self,
        event: Event,
        *,
        timeout: Duration | None = None,
        wait: Wait = "handled",
        block: Literal[True] = True,
    ) -> Info: ...
    @overload
    def send(
        self,
        event: Event,
        *,
        timeout: Duration | None = None,
        wait: Wait = "handled",
        block: Literal[False],
    ) -> Reply[Info]: ...
    def send(
        self,
        event: Event,
        *,
        timeout: Duration | None = None,
        wait: Wait = "handled",
        block: bool = True,
    ) -> Any:
        """Send a chart an event. `Info.delivery` says what became of it."""
        self._needs_owner("send")
        if wait not in ("handled", "durable"):
            raise bad_argument("wait", wait, '"handled" or "durable"')
        settle = wait == "handled"
        if settle and (action := running_action.get()) is not None and action.flight.step:
            settle = not is_in_tree(action.flight, self._root, self._address.placement)
        request = requests.Send(self._id, sending.signal_from(self._address.link, event), settle)
        return self._wait(request, _handled if settle else _queued, timeout, block)

    @overload
    def cancel(self, reason: object = None, *, block: Literal[True] = True) -> Info: ...
    @overload
    def cancel(self, reason: object = None, *, block: Literal[False]) -> Reply[Info]: ...
    def cancel(self, reason: object = None, *, block: bool = True) -> Any:
        """Abort it and its bound descendants, with cleanup. `result()` waits for the end."""
        return self._command(cancellation(self._address.link, reason), block)

    @overload
    def terminate(self, *, block: Literal[True] = True) -> Info: ...
    @overload
    def terminate(self, *, block: Literal[False]) -> Reply[Info]: ...
    def terminate(self, *, block: bool = True) -> Any:
        """End it and its bound descendants now: no cleanup, and no waiting for actions."""
        self._needs_owner("terminate")
        return self._command(mail.Terminate(), block)

    @overload
    def suspend(self, *, block: Literal[True] = True) -> Info: ...
    @overload
    def suspend(self, *, block: Literal[False]) -> Reply[Info]: ...
    def suspend(self, *, block: bool = True) -> Any:
        """Hold its mail and timers, and those of its bound descendants. Deadlines stay."""
        self._needs_owner("suspend")
        return self._command(mail.Suspend(), block)

    @overload
    def resume(self, *, block: Literal[True] = True) -> Info: ...
    @overload
    def resume(self, *, block: Literal[False]) -> Reply[Info]: ...
    def resume(self, *, block: bool = True) -> Any:
        self._needs_owner("resume")
        return self._command(mail.Resume(), block)

    @overload
    def redrive(self, path: str | None = None, *, block: Literal[True] = True) -> Info: ...
    @overload
    def redrive(self, path: str | None = None, *, block: Literal[False]) -> Reply[Info]: ...
    def redrive(self, path: str | None = None, *, block: bool = True) -> Any:
        """Try parked actions again, in bound descendants too; or start a failed chart again.

        The chart goes on at the leaf `path`, or else where it failed.
        """
        self._needs_owner("redrive")
        return outcome(self._address.converse(self._redrive(path)), block)

    @overload
    def children(
        self, status: StatusFilter = None, *, block: Literal[True] = True
    ) -> list["Handle"]: ...
    @overload
    def children(
        self, status: StatusFilter = None, *, block: Literal[False]
    ) -> Reply[list["Handle"]]: ...
    def children(self, status: StatusFilter = None, *, block: bool = True) -> Any:
        """In start order, detached ones included."""
        self._needs_owner("children")
        return outcome(self._address.converse(self._children(statuses_from(status))), block)

    @overload
    def history(self, *, block: Literal[True] = True) -> list[HistoryEntry]: ...
    @overload
    def history(self, *, block: Literal[False]) -> Reply[list[HistoryEntry]]: ...
    def history(self, *, block: bool = True) -> Any:
        """The messages of its present run, with their effects."""
        return outcome(self._address.converse(self._history(), _read_entries), block)

    @overload
    def tree_has_ended(self, *, block: Literal[True] = True) -> bool: ...
    @overload
    def tree_has_ended(self, *, block: Literal[False]) -> Reply[bool]: ...
    def tree_has_ended(self, *, block: bool = True) -> Any:
        """Whether all of its tree has ended, detached members too, as `purge` requires."""
        self._needs_owner("tree_has_ended")
        return outcome(self._address.ask(requests.TreeHasEnded(self._root)), block)

    @overload
    def purge(self, *, block: Literal[True] = True) -> None: ...
    @overload
    def purge(self, *, block: Literal[False]) -> Reply[None]: ...
    def purge(self, *, block: bool = True) -> Any:
        """Delete this root's whole tree, which must have ended, and free its key."""
        self._needs_owner("purge")
        return outcome(self._address.ask(requests.Purge(self._id)), block)

    # What makes it a pykka reference.

    @property
    def actor_urn(self) -> str:  # type: ignore[override]
        return f"urn:cuebook:{self.namespace}:{self.key}"

    def is_alive(self) -> bool:
        try:
            return self.info().status not in ENDINGS
        except (NotFound, SystemClosed):
            return False

    def tell(self, message: Event) -> None:
        """Returns once the event is durable, so that a refusal is not lost."""
        self.send(message, wait="durable")

    def ask(self, message: Event, *, block: bool = True, timeout: float | None = None) -> Any:
        reply = self.send(message, block=False)
        return reply.get(timeout=timeout) if block else reply

    def stop(self, *, block: bool = True, timeout: float | None = None) -> Any:
        """Cancel it, and wait for its end. The answer is whether it was alive."""
        reply = self._address.converse(self._stop())
        return reply.get(timeout=timeout) if block else reply

    def proxy(self) -> NoReturn:
        raise TypeError("an actor's state is its own: send it an Event, or read info()")

    def _wait(self, request: object, convert: Any, timeout: Duration | None, block: bool) -> Any:
        reply = self._address.ask(request, convert, timeout)
        if (action := running_action.get()) is not None:
            reply.while_waiting = partial(action.runner.waiting_for_tree, action.flight, self._root)
        return outcome(reply, block)

    def _awaits(self, key: str | None) -> bool:
        """Whether this actor is `key`, or cannot end before it."""
        while key is not None and key != self.key:
            try:
                summary = self._address.ask(requests.Find(self.namespace, key)).get()
            except NotFound:
                return False
            if summary.root != self._root or summary.detached:
                return False
            key = summary.parent_key
        return key is not None

    def _command(self, control: mail.Control, block: bool) -> Any:
        return outcome(self._address.ask(requests.Command(self._id, control), _handled), block)

    def _tokens(self) -> tuple[str, dict[str, str]]:
        return self._address.ask(requests.GetTokens(self._id)).get()  # type: ignore[no-any-return]

    def _needs_owner(self, verb: str) -> None:
        if self._by_token:
            raise BadToken(f"a workflow token can only read and cancel, and not {verb}")

    def _redrive(self, path: str | None) -> Generator[object, Any, Info]:
        summary = yield requests.Describe(self._id)
        if summary.status not in ENDINGS:
            return _handled((yield requests.Command(self._id, mail.Redrive())))
        if summary.language != CHART or summary.status != Status.FAILED:
            raise ActorEnded(f"{self.key} has ended {summary.status}, and cannot be redriven")
        signal = sending.redrive_signal(fresh_id(), path)
        return _handled((yield requests.Send(self._id, signal, True)))

    def _children(self, statuses: tuple[str, ...] | None) -> Generator[object, Any, list["Handle"]]:
        children: list[Handle] = []
        after = 0
        while after is not None:
            summaries, after = yield requests.ListChildren(self._id, statuses, after)
            children += [Handle(self._address.link, summary) for summary in summaries]
        return children

    def _history(self) -> Generator[object, Any, tuple[int, list[bytes]]]:
        summary = yield requests.Describe(self._id)
        first, entries = summary.run_position, list[bytes]()
        while first + len(entries) < summary.position:
            if not (page := (yield requests.ReadHistory(self._id, first + len(entries)))):
                break
            entries += page
        return first, entries

    def _stop(self) -> Generator[object, Any, bool]:
        if (yield requests.Describe(self._id)).status in ENDINGS:
            return False
        yield requests.Command(self._id, mail.Cancel())
        yield requests.AwaitEnd(self._id)
        return True


def cancellation(link: Link, reason: object) -> mail.Cancel:
    if reason is None:
        return mail.Cancel()
    packed = sending.encode(link, reason, "reason")
    return mail.Cancel(packed, str(readable(packed))[:1000])


def _handled(receipt: Receipt) -> Info:
    return Info(accepted(receipt).summary, receipt.delivery)  # type: ignore[arg-type]


def _queued(receipt: Receipt) -> Info:
    return Info(
        accepted(receipt).summary, "duplicate" if receipt.delivery == "duplicate" else "queued"
    )


def _read_entries(history: tuple[int, list[bytes]]) -> list[HistoryEntry]:
    return [read_entry(position, data) for position, data in enumerate(history[1], history[0])]


def _result(summary: Summary) -> Any:
    if summary.status == Status.DONE:
        return summary.view.outcome if summary.language == CHART else decode(summary.value or NONE)
    failure = summary.failure or Failure("failed", "ActorFailed", "no reason was given")
    raise _ERRORS[summary.status](summary.key, failure, tuple(map(str, summary.cleanup_errors)))
