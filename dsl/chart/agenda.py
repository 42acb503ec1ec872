"""Decides what an execution does next, and announces what each step has changed.

Steps never overlap. Waiting for regions to answer is not a step, so timers fire meanwhile; but no
report is acted on until they all have answered.

With `raises_errors`, a step whose error nothing handles is dropped. Its sender can send the event
again. A start, a report or a timer has no sender, so it is tried again when timers next fire.
"""

from collections import deque
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from cuebook.dsl.chart.data import Event
from cuebook.dsl.chart.errors import STEP_ERRORS, Fault, as_fault
from cuebook.dsl.chart.execution import RETRY, TTL, Execution, Timer, TimerKey
from cuebook.dsl.chart.expressions import delay_ns
from cuebook.dsl.chart.matching import match, match_timeout
from cuebook.dsl.chart.reception import PING, REFUSED, TAKEN, Errand, Reception
from cuebook.dsl.chart.steps import Step, Stepper
from cuebook.journal.codec import encode
from cuebook.journal.effects import EFFECTS_PER_TURN, CancelOp, Delivery, SetTimer, Tell
from cuebook.journal.messages import Fired, Message, Note, Resolved, Signal, Start
from cuebook.journal.outcomes import CANCELLED, FAILED, Failure
from cuebook.journal.packing import Mutable

_NO_TIMERS: dict[TimerKey, Timer] = {}


class Agenda(Mutable):
    execution: Execution
    stepper: Stepper
    reception: Reception
    _announced: dict[TimerKey, Timer]
    inbox: deque[Message] | None = None
    """What arrived during a step."""
    failure: Failure | None = None
    cut_short: int = 0
    """The children that were running when it failed, unless the error came from a child."""
    inherited: Sequence[int] = ()
    """The children of the run before a `Reset`. They are cancelled after the first step."""

    def serve(self, message: Message) -> Step:
        """From rest, take in one message and go on until there is nothing left to do."""
        execution, stepper, reception = self.execution, self.stepper, self.reception
        if (body := self._read(message)) is not None:
            yield from self._complete(body, None)
        while not execution.status:
            if stepper.work > EFFECTS_PER_TURN:
                yield from stepper.pause()
            stepper.work += 1
            errand = reception.errand
            blocked = False
            if errand is not None and errand.awaiting:
                blocked = errand.fork is execution.fork
                # Regions that have been left matter only while the event's fate is unknown.
                if not blocked and errand.outcome == TAKEN:
                    errand.awaiting.clear()
                else:
                    errand = None
            if errand is not None and not (errand.decided or errand.overtaken):
                stepper.begin_step(errand.event.id)
                body = reception.decide(errand)
            elif not blocked and (body := self._news()) is not None:
                pass
            elif errand is not None and not execution.awaits_starts():
                if errand.overtaken:
                    errand.overtaken = False
                else:
                    reception.close(errand)
                continue
            elif self.inbox:
                body, errand = self._read(self.inbox.popleft()), None
            else:
                if execution.timers or self._announced or execution.scope.machine.ttl:
                    self._announce_timers()
                return
            if body is not None:
                yield from self._complete(body, errand)

    def keep_for_later(self, message: Message) -> None:
        if self.inbox is None:
            self.inbox = deque()
        self.inbox.append(message)

    def fail(self, failure: Failure) -> None:
        execution = self.execution
        state = execution.active
        place = f"{state.place}: in {state.path or state.name}"
        self.failure = replace(failure, kind="failed", trace=f"{failure}\n  {place}")
        execution.status = FAILED
        # A redrive keeps the timers that were running, and not those of the step that failed.
        announced = self._announced.items()
        execution.timers = dict(each for each in execution.timers.items() if each in announced)

    def _complete(self, body: Step, errand: Errand | None) -> Step:
        """Run one step, and only then start or cancel its children."""
        execution, stepper = self.execution, self.stepper
        if execution.layout.raises_errors:
            execution.mark()
        fork = execution.fork
        running = 0 if fork is None or fork.joined or fork.failures else fork.running
        try:
            try:
                yield from body
            except STEP_ERRORS as error:
                yield from stepper.recover(as_fault(error))
        except Fault as fault:
            if execution.checkpoint is None:
                self.fail(fault.failure)
                self.cut_short = running
            else:
                self._drop(fault.failure, errand)
        else:
            execution.started = True
        execution.checkpoint = None
        if stepper.taken:
            self.reception.tell_held_taken()
        if self.inherited:
            stepper.for_children = [map(CancelOp, self.inherited), *(stepper.for_children or ())]
            self.inherited = ()
        if stepper.for_children and not execution.status:
            pending, stepper.for_children = stepper.for_children, None
            for effect in chain.from_iterable(pending):
                if stepper.work > EFFECTS_PER_TURN:
                    yield from stepper.pause()
                stepper.work += 1
                stepper.out.append(effect)

    def _drop(self, failure: Failure, errand: Errand | None) -> None:
        execution, stepper = self.execution, self.stepper
        execution.roll_back()
        stepper.for_children = stepper.taken = None
        if errand is None:
            stepper.out.append(Delivery("", REFUSED, failure))
        else:
            errand.refusal = errand.refusal or failure
        if not execution.started or (execution.fork is not None and execution.fork.has_news()):
            execution.arm(RETRY, stepper.now)

    def _announce_timers(self) -> None:
        execution, out = self.execution, self.stepper.out
        timers, announced, ttl = execution.timers, self._announced, execution.scope.machine.ttl
        is_idle = self.reception.errand is None
        if ttl is not None and is_idle and TTL not in timers and not execution.is_child:
            execution.arm(TTL, self.stepper.now + delay_ns(ttl, execution.context))
        if timers != announced:
            out += [CancelOp(old.op) for key, old in announced.items() if timers.get(key) != old]
            fresh = [new for key, new in timers.items() if announced.get(key) != new]
            out += [SetTimer(timer.op, timer.due) for timer in fresh]
            self._announced = dict(timers)

    def _news(self) -> Step | None:
        """The step that is due without any event, if one is."""
        execution = self.execution
        if RETRY in execution.timers:
            return None
        if not execution.started:
            self.stepper.begin_step(("start",))
            return self.stepper.start()
        if (fork := execution.fork) is None or not fork.has_news():
            return None
        if not fork.starting:
            self.stepper.begin_step(("reports", fork.first_op, fork.running, len(fork.failures)))
            return self.stepper.react(fork)
        if not fork.pinged:
            fork.pinged = True
            self.stepper.out += [Tell(op, (PING,)) for op in sorted(fork.starting)]
        return None

    def _read(self, message: Message) -> Step | None:
        execution = self.execution
        if type(message) is Start:
            return self._news()
        if type(message) is Note:
            self.reception.on_note(message)
        elif type(message) is Signal:
            self.reception.accept(Errand(Event(message.data, id=message.id, kind=message.kind)))
        elif type(message) is Resolved:
            self.reception.on_report(message)
            freed = execution.held.release(message.op)
            if execution.fork is not None and execution.fork.awaits(message.op):
                execution.fork.record(message, self.stepper.limits)
            elif freed:
                self.stepper.begin_step(("leftovers", message.op))
                return self.stepper.settle()
        elif type(message) is Fired:
            for key, timer in execution.timers.items():
                if timer.op == message.op:
                    # The kernel has forgotten it. If the step is dropped, this sets it again.
                    self._announced.pop(key, None)
                    execution.timers[key] = timer._replace(op=execution.new_op())
                    self.stepper.begin_step(("timer", timer.first_op))
                    return self._fire(key, timer.due)
        return None

    def _fire(self, key: TimerKey, due: int) -> Step:
        execution, stepper = self.execution, self.stepper
        del execution.timers[key]
        if key == RETRY:
            yield from self._news() or ()
        elif key == TTL:
            event = stepper.system_event("Expired")
            transition = match(execution, event)
            if transition is not None and execution.scope.machine.ends_execution(transition):
                yield from stepper.settle(transition, event)
            else:
                execution.status, execution.outcome = CANCELLED, "expired"
                self.failure = Failure("cancelled", "Expired", "it was idle for its whole ttl")
        else:
            event = stepper.system_event("Timeout", encode({"path": key, "fire_at": due / 1e9}))
            if (transition := match_timeout(execution, event)) is not None:
                yield from stepper.settle(transition, event)


def agenda_for(execution: Execution) -> Agenda:
    stepper = Stepper(execution, execution.layout.limits, [])
    announced = execution.timers.copy() if execution.timers else _NO_TIMERS
    return Agenda(execution, stepper, Reception(execution, stepper), announced)
