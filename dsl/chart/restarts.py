"""`Reset` and redrive. Each ends the run and starts another, which is handed what it must keep."""

from cuebook.dsl.chart.execution import Execution
from cuebook.dsl.chart.reception import IGNORED, REFUSED, TAKEN
from cuebook.dsl.errors import quote
from cuebook.dsl.schema import defaults
from cuebook.journal.codec import EMPTY_LIST, NONE, Packed, decode, encode, pack, unpack
from cuebook.journal.effects import Delivery, Effect, Restart
from cuebook.journal.messages import Signal
from cuebook.journal.outcomes import Failure, Status


def answer_restart(execution: Execution, signal: Signal, now: int) -> list[Effect]:
    if signal.kind == "Reset":
        fresh = {} if execution.scope.root.is_region else defaults(execution.scope.machine)
        context = encode(fresh, "context", execution.layout.roomy_limits)
        return [Delivery(signal.id, TAKEN), Restart(EMPTY_LIST, context, NONE)]
    if execution.status != Status.FAILED:
        return [Delivery(signal.id, IGNORED)]
    path = decode(signal.data)["path"]
    path = execution.active.path if path is None else path
    if (leaf := execution.leaf(path)) is None:
        reason = f"redrive: got {quote(str(path))}, want the path of a leaf outside any region"
        return [Delivery(signal.id, REFUSED, Failure("failed", "ValueError", reason))]
    timers = {
        state.path: timer.due
        for state in leaf.lineage
        if (timer := execution.timers.get(state.path)) is not None and timer.due > now
    }
    held = [(event.id, event.kind, event.packed, False, ()) for _, event, _ in execution.held]
    carry = pack((leaf.path, timers, held))
    return [Delivery(signal.id, TAKEN), Restart(EMPTY_LIST, execution.context.packed, carry)]


def carry_on(execution: Execution, carry: Packed) -> None:
    """Prepare the new run. After a redrive it neither enters nor settles."""
    execution.checks_context = False
    if carry != NONE:
        path, timers, held = unpack(carry)
        execution.started = True
        execution.jump(execution.scope.machine.states[path])
        execution.held.restore(held)
        for key, due in timers.items():
            execution.arm(key, due)
