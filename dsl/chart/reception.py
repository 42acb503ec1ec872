"""What becomes of an event: how it travels down through regions, and the answer back up.

The parent offers an ordinary event to each region that might care, and waits. A region answers
when it has settled, which for one with regions of its own is after they have answered it. If none
took or held the event, the parent handles it. The notes are:

    down  (OFFER, id, kind, data, may_hold)
    up    (ANSWER, id, outcome, refusal)    a report whose `fork.TOOK` is true stands for this
    up    (TAKING, id)                      its step is slow, or it took an event that it held
    down  (PING,)   up  (STARTED,)          before the parent acts on an early report
"""

from typing import Final

from msgspec.structs import astuple

from cuebook.dsl.chart.data import Event
from cuebook.dsl.chart.execution import RETRY, TTL, Execution
from cuebook.dsl.chart.fork import REPORT_THAT_TOOK, Fork
from cuebook.dsl.chart.matching import match, match_timeout
from cuebook.dsl.chart.steps import Step, Stepper
from cuebook.dsl.definition import SYSTEM_EVENTS, State
from cuebook.journal.effects import Delivery, Tell
from cuebook.journal.limits import over_limit
from cuebook.journal.messages import Note, Resolved
from cuebook.journal.outcomes import CANCELLED, DONE, FAILED, Failure, failure_from
from cuebook.journal.packing import Mutable, often_set

OFFER: Final = "offer"
ANSWER: Final = "answer"
TAKING: Final = "taking"
PING: Final = "ping"
STARTED: Final = "started"

TAKEN: Final = "taken"
HELD: Final = "held"
IGNORED: Final = "ignored"
REFUSED: Final = "refused"


@often_set
class Errand(Mutable):
    """An event, from its arrival until its sender or the parent has been answered."""

    event: Event
    may_hold: bool = True
    """False if a queue above this execution is full."""
    outcome: str = IGNORED
    refusal: Failure | None = None
    decided: bool = False
    """The execution has had its own turn at the event, if it was due one."""
    overtaken: bool = False
    """Something happened before the event arrived, and must be acted on first."""
    told_taken: bool = False
    fork: Fork | None = None
    """Whose regions it was offered to."""
    awaiting: list[int] = []
    takers: list[int] = []
    holders: list[int] = []

    def hear(self, op: int, outcome: str, refusal: Failure | None = None) -> None:
        self.awaiting.remove(op)
        self.refusal = self.refusal or refusal
        if outcome == TAKEN:
            self.outcome = TAKEN
            self.takers.append(op)
        elif outcome == HELD and self.outcome != TAKEN:
            self.outcome = HELD
            self.holders.append(op)


@often_set
class Reception(Mutable):
    _execution: Execution
    _stepper: Stepper
    errand: Errand | None = None
    _queued: tuple[Errand, ...] = ()  # A region can get an offer while it has a sender's event.

    def accept(self, errand: Errand) -> None:
        if self.errand is not None:
            self._queued += (errand,)
            return
        self.errand, execution = errand, self._execution
        if errand.event.kind not in SYSTEM_EVENTS:
            if timers := execution.timers:
                timers.pop(TTL, None)
                errand.overtaken = timers.pop(RETRY, None) is not None
            if execution.fork is not None:
                self._offer(errand)

    def on_note(self, note: Note) -> None:
        if note.op is None:
            if note.body[0] == PING:
                self._stepper.out.append(Tell(None, (STARTED,)))
            else:
                _, event_id, kind, data, may_hold = note.body
                self.accept(Errand(Event(data, id=event_id, kind=kind, from_parent=True), may_hold))
            return
        execution, errand, (what, *details) = self._execution, self.errand, note.body
        if execution.fork is not None:
            execution.fork.starting.discard(note.op)
        if what == STARTED:
            return
        if errand is not None and errand.event.id == details[0]:
            if what == TAKING:
                errand.outcome = TAKEN
            elif note.op in errand.awaiting:
                errand.hear(note.op, details[1], details[2] and Failure(*details[2]))
        held = execution.held.remove(details[0]) if what == TAKING else None
        if held is not None and held.event.from_parent:
            self._stepper.out.append(Tell(None, note.body))

    def on_report(self, report: Resolved) -> None:
        if (errand := self.errand) is None:
            return
        if report.op in errand.awaiting:
            took = report.value is not None and report.value.endswith(REPORT_THAT_TOOK)
            errand.hear(report.op, TAKEN if took else IGNORED)
            errand.overtaken |= not took
        elif report.op in errand.holders:
            errand.holders.remove(report.op)

    def decide(self, errand: Errand) -> Step | None:
        """The regions have answered. This is the execution's own step, if it has one."""
        errand.decided = True
        if errand.outcome == TAKEN:
            if not self._execution.layout.raises_errors:
                errand.refusal = None  # Another region had no room to hold it.
            return None
        if errand.refusal is not None:
            return None
        if errand.event.kind in SYSTEM_EVENTS:
            return self._obey(errand)
        if errand.outcome == HELD:
            self._execution.held.add(errand.event, errand.holders)
            return None if errand.holders else self._stepper.settle()
        if errand.fork is not self._execution.fork:  # It moved on while the event waited.
            errand.decided = False
            self._offer(errand)
            return None
        return self._handle(errand)

    def close(self, errand: Errand) -> None:
        if errand.refusal is not None:
            self._execution.held.remove(errand.event.id)
            if errand.fork is not None and errand.takers:
                errand.fork.handled[errand.event.id] = errand.takers
        self._answer(errand)
        self.errand = None
        if self._queued:
            following, self._queued = self._queued[0], self._queued[1:]
            self.accept(following)

    def close_on_ending(self) -> bool:
        """Answer for the last time, or return true if the report can do that instead."""
        errand, self.errand = self.errand, None
        if errand is None:
            return False
        failed = self._execution.status == FAILED
        if errand.outcome == TAKEN or (failed and errand.decided):
            if errand.event.from_parent and self._execution.status == DONE:
                return True
            self.tell_taken(errand)
        elif errand.decided or not errand.event.from_parent:
            self._answer(errand)
        return False

    def tell_taken(self, errand: Errand) -> None:
        """Ahead of the answer, in case the step is slow or is cut short."""
        if not errand.told_taken:
            errand.told_taken, event = True, errand.event
            self._stepper.out.append(
                Tell(None, (TAKING, event.id)) if event.from_parent else Delivery(event.id, TAKEN)
            )

    def tell_held_taken(self) -> None:
        stepper = self._stepper
        stepper.out += [Tell(None, (TAKING, event_id)) for event_id in stepper.taken or ()]
        stepper.taken = None

    def _answer(self, errand: Errand) -> None:
        event, refusal, out = errand.event, errand.refusal, self._stepper.out
        outcome = errand.outcome if refusal is None else REFUSED
        if event.from_parent:
            out.append(Tell(None, (ANSWER, event.id, outcome, refusal and astuple(refusal))))
        elif not errand.told_taken:
            out.append(Delivery(event.id, outcome, refusal))

    def _offer(self, errand: Errand) -> None:
        execution, event = self._execution, errand.event
        errand.fork = fork = execution.fork
        if fork is None or fork.joined or not fork.state.orthogonal:
            return
        if fork.handled and (takers := fork.handled.pop(event.id, None)):
            errand.outcome, errand.takers = TAKEN, list(takers)
        note = OFFER, event.id, event.kind, event.packed, self._may_hold(errand)
        for op, region in enumerate(execution.layout.regions[fork.state], fork.first_op):
            # One that would ignore it at once need not be sent it.
            hears = event.kind in region.kinds or region.has_actions
            if hears and fork.awaits(op) and op not in errand.takers:
                errand.awaiting.append(op)
                self._stepper.out.append(Tell(op, note))

    def _may_hold(self, errand: Errand) -> bool:
        return errand.may_hold and self._execution.held.count < self._stepper.limits.held_mail

    def _handle(self, errand: Errand) -> Step:
        execution, stepper, event = self._execution, self._stepper, errand.event
        if (transition := match(execution, event)) is not None:
            errand.outcome = TAKEN
            return stepper.settle(transition, event)
        if not execution.active.defers(event.kind):
            return stepper.pass_by(event)
        if self._may_hold(errand):
            errand.outcome = HELD
            execution.held.add(event)
        else:
            limit = stepper.limits.held_mail
            full = over_limit("the queue of deferred events", limit + 1, "held_mail", limit)
            errand.refusal = failure_from(full)
        return stepper.settle()

    def _obey(self, errand: Errand) -> Step | None:
        """A system event from a sender. None is broadcast or held."""
        execution, stepper, event = self._execution, self._stepper, errand.event
        if event.kind in ("Start", "Finished"):
            return None
        if event.kind == "SetState":
            leaf, fork = execution.leaf(event.values.get("current_state")), execution.fork
            if leaf is None or (fork is not None and fork.unfinished()):
                return None
            errand.outcome = TAKEN
            return self._set_state(leaf)
        find = match_timeout if event.kind == "Timeout" else match
        if (transition := find(execution, event)) is not None:
            errand.outcome = TAKEN
            return stepper.settle(transition, event)
        if event.kind == "Cancel":
            errand.outcome, execution.status = TAKEN, CANCELLED
        return None

    def _set_state(self, leaf: State) -> Step:
        execution = self._execution
        execution.jump(leaf)
        for held in execution.held:
            execution.forget(held)
        yield from self._stepper.settle()
