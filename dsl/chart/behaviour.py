"""A chart as the kernel sees it: messages in, effects out, from its start to its ending."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from cuebook.dsl.chart.agenda import Agenda, agenda_for
from cuebook.dsl.chart.errors import STEP_ERRORS, Fault, as_fault
from cuebook.dsl.chart.execution import Execution, new_execution
from cuebook.dsl.chart.fork import TOOK
from cuebook.dsl.chart.layout import Layout
from cuebook.dsl.chart.matching import match
from cuebook.dsl.chart.reception import PING, REFUSED, TAKEN
from cuebook.dsl.chart.restarts import answer_restart, carry_on
from cuebook.dsl.chart.steps import Step
from cuebook.journal.behaviour import View, Wait
from cuebook.journal.codec import EMPTY_DICT, Packed, decode, encode
from cuebook.journal.effects import (
    CancelOp,
    CleanupFailed,
    Delivery,
    Effect,
    ExpectCleanup,
    Finish,
    SetTimer,
)
from cuebook.journal.messages import (
    Abort,
    Cleanup,
    Continue,
    Fired,
    Message,
    Note,
    Resolved,
    Signal,
    Start,
)
from cuebook.journal.outcomes import CANCELLED, DONE, FAILED, Failure
from cuebook.journal.packing import Mutable, often_set, pack, unpack

CLEANUP_S = 60
_SNAPSHOT_FORMAT = 1
_FOR_THE_INBOX = (Resolved, Note, Fired)
_PING = Note(None, (PING,))
_NOT_STARTED: Any = None


@often_set
class ChartBehaviour(Mutable):
    _layout: Layout
    _agenda: Agenda = _NOT_STARTED
    busy: bool = False
    _task: Step | None = None
    _awaited: int | None = None
    """What the paused task needs: an action's op, or `None` for `Continue`."""
    _abort: Abort | None = None
    _has_exited: bool = False
    """The active state's exit hook ran, as the last thing before the abort."""
    _cleanup_timer: int | None = None

    @classmethod
    def restore(cls, layout: Layout, snapshot: bytes) -> Self:
        version, state = unpack(snapshot)
        if version != _SNAPSHOT_FORMAT:
            raise ValueError(f"the snapshot is in format {version}")
        return cls(layout, agenda_for(Execution.restore(layout, state)))

    def handle(self, message: Message, now: int) -> Sequence[Effect]:
        out: list[Effect] = []
        if type(message) is Start:
            self._begin(message, out)
        elif type(message) is Signal and message.revives:
            return answer_restart(self._agenda.execution, message, now)
        agenda = self._agenda
        stepper = agenda.stepper
        stepper.out, stepper.now, stepper.work = out, now, 0
        if type(message) is Abort:
            self._abort, self._task = message, None
        elif self._task is not None:
            self._interject(message)
        elif self._abort is not None or agenda.execution.status:
            self._after_the_end(message)
        else:
            self._resume(agenda.serve(message))
        return out

    def view(self) -> View:
        execution, call = self._agenda.execution, self._agenda.stepper.call
        state, fork = execution.active, execution.fork
        if call is not None:
            waiting_for = f"the action {call.action.name} ({call.action.place})"
        elif fork is not None and not fork.joined:
            waiting_for = f"the {'regions' if state.orthogonal else 'children'} of {state.path}"
        else:
            waiting_for = self._layout.waits[state]
        return View(
            waiting_for,
            execution.context.packed,
            state.path or None,
            execution.outcome if execution.status else None,
            execution.held.free_count,
        )

    def wait(self) -> Wait | None:
        execution = self._agenda.execution
        fork = execution.fork
        if self.busy or execution.held.has_lent:
            return None
        if fork is None or fork.joined:
            return Wait((), 1, False)  # Only children that it has left can still report.
        if (fork.state.orthogonal and fork.state.cancel_on_failure) or fork.has_news():
            return None
        return Wait(fork.unfinished(), fork.running, True)

    def snapshot(self) -> bytes | None:
        if self.busy or self._abort is not None:
            return None
        return pack((_SNAPSHOT_FORMAT, self._agenda.execution.dump()))

    def held_bytes(self) -> int:
        execution = self._agenda.execution
        fork, held = execution.fork, execution.held
        children = 0 if fork is None else fork.size + 48 * len(fork.reports)
        return 2000 + 4 * len(execution.context.packed) + children + held.size + 600 * held.count

    def inspect(self) -> Mapping[str, object]:
        execution = self._agenda.execution
        unfinished = len(execution.fork.unfinished()) if execution.fork else 0
        return {
            "active_path": execution.active.path or None,
            "outcome": self.view().outcome,
            "context": decode(execution.context.packed),
            "history": {parent.path: child.path for parent, child in execution.history.items()},
            "timers": {
                key: timer.due for key, timer in execution.timers.items() if type(key) is str
            },
            "deferred": [
                {"id": event.id, "kind": event.kind, "data": decode(event.packed)}
                for _, event, holders in execution.held
                if not holders
            ],
            "unfinished_children": self._agenda.cut_short if execution.status else unfinished,
        }

    def close(self) -> None:
        self._task = None

    def _begin(self, start: Start, out: list[Effect]) -> None:
        execution = new_execution(
            self._layout, start.entry, start.run, start.is_child, start.first_op, start.kwargs
        )
        self._agenda = agenda_for(execution)
        if start.carry is not None:
            carry_on(self._agenda, start.carry)
        if execution.scope.handles_cancel:
            out.append(ExpectCleanup())

    def _resume(self, task: Step) -> None:
        agenda = self._agenda
        execution, reception = agenda.execution, agenda.reception
        for awaited in task:
            self._task, self._awaited = task, awaited
            break
        else:
            self._task = None
            if execution.status:
                self._finish()
                return
        errand = reception.errand
        self.busy = errand is not None or self._task is not None or execution.awaits_starts()
        if self.busy and execution.checkpoint is None:  # A step that may be dropped says nothing.
            if agenda.stepper.taken:
                reception.tell_held_taken()
            if errand is not None and errand.outcome == TAKEN and not self._layout.raises_errors:
                reception.tell_taken(errand)

    def _interject(self, message: Message) -> None:
        """A message arrives while the task is paused."""
        agenda, task = self._agenda, self._task
        assert task is not None
        if type(message) is Continue:
            if self._awaited is None:
                self._resume(task)
        elif type(message) is Resolved and message.op == self._awaited:
            agenda.stepper.resolved = message
            self._resume(task)
        elif type(message) is Fired and message.op == self._cleanup_timer:
            self._give_up_cleanup()
        elif message == _PING and agenda.execution.started:
            agenda.reception.on_note(_PING)
        elif isinstance(message, _FOR_THE_INBOX):
            agenda.keep_for_later(message)

    def _finish(self) -> None:
        agenda = self._agenda
        execution = agenda.execution
        took = agenda.reception.close_on_ending()
        value = self._report(took) if execution.status == DONE else None
        line = execution.active.place.line
        agenda.stepper.out.append(Finish(execution.status, value, agenda.failure, line))
        self.busy = False

    def _report(self, took: bool) -> Packed:
        execution = self._agenda.execution
        scope, outcome = execution.scope, execution.outcome
        answer = None if scope.is_machine else took
        if not scope.root.carry:
            return _bare_report(outcome, answer)
        values = execution.context.values
        carried = {key: values[key] for key in scope.root.carry if key in values}
        return encode(_report_of(outcome, carried, answer), "report", self._layout.roomy_limits)

    # Aborting

    def _after_the_end(self, message: Message) -> None:
        agenda = self._agenda
        stepper, call = agenda.stepper, agenda.stepper.call
        if type(message) is Resolved and call is not None and message.op == call.op:
            never_ran = message.failure is not None and message.failure.kind == "cancelled"
            self._has_exited = call.exits and not never_ran
            with suppress(*STEP_ERRORS):
                stepper.land(message)
        elif type(message) is Cleanup:
            agenda.reception.errand = agenda.execution.checkpoint = None
            self._resume(self._clean_up())
            if self._task is not None:
                self._cleanup_timer = op = agenda.execution.new_op()
                stepper.out.append(SetTimer(op, stepper.now + CLEANUP_S * 10**9))

    def _clean_up(self) -> Step:
        """Take `on Cancel`, if the rules allow. Whatever happens, this is the last step."""
        agenda, abort = self._agenda, self._abort
        execution, stepper = agenda.execution, agenda.stepper
        if abort is None or abort.status == FAILED or execution.status:
            execution.status, agenda.failure = FAILED, None  # The kernel has the failure.
            return
        event = stepper.system_event("Cancel", _cancel_data(abort.reason, self._layout))
        transition = match(execution, event, stepper.entered)
        if transition and (abort.from_parent or execution.scope.machine.ends_execution(transition)):
            if self._has_exited:
                execution.active = execution.active.lineage[1]
            execution.outcome = None
            stepper.begin_step(event.id)
            try:
                try:
                    yield from stepper.settle(transition, event)
                except STEP_ERRORS as error:
                    yield from stepper.recover(as_fault(error))
            except Fault as fault:
                agenda.fail(fault.failure)
                stepper.out.append(CleanupFailed(fault.failure))
                if self._layout.raises_errors:
                    stepper.out.append(Delivery("", REFUSED, fault.failure))
            agenda.reception.tell_held_taken()
        if not execution.status:
            execution.status, execution.outcome = CANCELLED, None

    def _give_up_cleanup(self) -> None:
        execution, stepper = self._agenda.execution, self._agenda.stepper
        if stepper.call is not None:
            stepper.out.append(CancelOp(stepper.call.op))
        overran = f"on Cancel took longer than {CLEANUP_S} s, in {execution.active.path}"
        stepper.out.append(CleanupFailed(Failure("timed_out", "CleanupTimeout", overran)))
        self._task = stepper.call = None
        execution.status, execution.outcome = CANCELLED, None
        self._finish()


def _report_of(outcome: str | None, carried: dict[str, Any], took: bool | None) -> dict[str, Any]:
    report = {"outcome": outcome, **carried}
    return report if took is None else report | {TOOK: took}


@lru_cache(maxsize=256)
def _bare_report(outcome: str | None, took: bool | None) -> Packed:
    return encode(_report_of(outcome, {}, took))


def _cancel_data(reason: Packed | None, layout: Layout) -> Packed:
    """An event's data is a dict, so any other reason goes under `reason`."""
    if reason is None:
        return EMPTY_DICT
    value = decode(reason)
    return reason if isinstance(value, dict) else encode({"reason": value}, "", layout.roomy_limits)
