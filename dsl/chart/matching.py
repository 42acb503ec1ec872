"""Which transition an event takes. Nothing here changes the execution."""

from functools import partial

from cuebook.dsl.chart.data import Context, Event
from cuebook.dsl.chart.execution import Execution
from cuebook.dsl.chart.expressions import holds, reads_context
from cuebook.dsl.chart.held import Held
from cuebook.dsl.definition import Branch, State, Transition


def match(execution: Execution, event: Event, source: State | None = None) -> Transition | None:
    """The first transition that applies, from `source` or the active state upwards."""
    for state in (source or execution.active).lineage:
        for transition in state.triggered.get(event.kind, ()):
            if applies(transition, event, execution.context):
                return transition
    return None


def match_timeout(execution: Execution, event: Event) -> Transition | None:
    """A timer is matched from its own state up, and the root's from the active state."""
    lineage, path = execution.active.lineage, event.values.get("path")
    if path == lineage[-1].path:
        return match(execution, event)
    owner = next((state for state in lineage if state.path == path), None)
    return None if owner is None else match(execution, event, owner)


def applies(transition: Transition, event: Event | None, context: Context) -> bool:
    if transition.where is not None and not holds(transition.where, event, context):
        return False
    return transition.form != "choose" or chosen(transition, event, context) is not None


def chosen(transition: Transition, event: Event | None, context: Context) -> Branch | None:
    for branch in transition.branches:
        if branch.when is not None and holds(branch.when, event, context):
            return branch
    return transition.otherwise


def oldest_held_match(execution: Execution) -> Held | None:
    found = filter(None, (_oldest_of(kind, execution) for kind in execution.held.free_kinds))
    return min(found, key=lambda held: held.arrival, default=None)


def _oldest_of(kind: str, execution: Execution) -> Held | None:
    active = execution.active
    transitions = [each for state in active.lineage for each in state.triggered.get(kind, ())]
    if not transitions:
        return None
    guards = [each.where for each in transitions]
    guards += [branch.when for each in transitions for branch in each.branches]
    conditions = active, any(map(reads_context, guards)) and execution.context
    return execution.held.oldest(kind, conditions, partial(match, execution))
