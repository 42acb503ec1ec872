"""`Reset` and redrive. Each ends the run and starts another, which is handed what it must keep."""

from cuebook.dsl.chart.agenda import Agenda
from cuebook.dsl.chart.execution import Execution
from cuebook.dsl.chart.reception import IGNORED, REFUSED, TAKEN
from cuebook.dsl.errors import quote
from cuebook.dsl.schema import defaults
from cuebook.journal.codec import EMPTY_LIST, Packed, decode, encode
from cuebook.journal.effects import CancelOp, Delivery, Effect, Restart
from cuebook.journal.messages import Signal
from cuebook.journal.outcomes import FAILED, Failure
from cuebook.journal.packing import pack, unpack


def answer_restart(execution: Execution, signal: Signal, now: int) -> list[Effect]:
    if signal.kind == "Reset":
        return _reset(execution, signal)
    if execution.status != FAILED:
        return [Delivery(signal.id, IGNORED)]
    return _redrive(execution, signal, now)


def carry_on(agenda: Agenda, carry: Packed) -> None:
    """Prepare the new run. After a redrive it neither enters nor settles."""
    execution, handed = agenda.execution, unpack(carry)
    execution.checks_context = False
    agenda.inherited = handed.get("children", ())
    if "path" in handed:
        execution.started = True
        execution.jump(execution.scope.machine.states[handed["path"]])
        execution.held.restore(handed["held"])
        for key, due in handed["timers"].items():
            execution.arm(key, due)


def _reset(execution: Execution, signal: Signal) -> list[Effect]:
    fresh = {} if execution.scope.root.is_region else defaults(execution.scope.machine)
    context = encode(fresh, "context", execution.layout.roomy_limits)
    carry = pack({"children": execution.fork.unfinished() if execution.fork else ()})
    return [
        Delivery(signal.id, TAKEN),
        *(CancelOp(timer.op) for timer in execution.timers.values()),
        Restart(EMPTY_LIST, context, carry, at_once=True),
    ]


def _redrive(execution: Execution, signal: Signal, now: int) -> list[Effect]:
    given = decode(signal.data)["path"]
    path = execution.active.path if given is None else given
    if (leaf := execution.leaf(path)) is None:
        how = "it failed in" if given is None else "got"
        reason = f"redrive: {how} {quote(str(path))}, want the path of a leaf outside any region"
        return [Delivery(signal.id, REFUSED, Failure("failed", "ValueError", reason))]
    timers = {
        state.path: timer.due
        for state in leaf.lineage
        if (timer := execution.timers.get(state.path)) is not None and timer.due > now
    }
    held = [(event.id, event.kind, event.packed, False, ()) for _, event, _ in execution.held]
    carry = pack({"path": leaf.path, "timers": timers, "held": held})
    return [Delivery(signal.id, TAKEN), Restart(EMPTY_LIST, execution.context.packed, carry)]
