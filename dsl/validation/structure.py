"""Rules about the shape of a machine: where it starts, what it can reach, and how it ends."""

from collections.abc import Iterator

from cuebook.dsl.definition import Definition, State, Timeout, Transition
from cuebook.dsl.errors import quote
from cuebook.dsl.validation.issues import Finding

_TEARDOWN_CODES = {"Cancel": "cancel_target_not_terminal", "Expired": "expired_target_not_terminal"}


class StructureRules:
    def __init__(self, machine: Definition, invoked: bool) -> None:
        self._machine = machine
        self._invoked = invoked
        self._reached = _reachable(machine)
        self._listening = {
            state.parent
            for state in machine.states.values()
            if state.triggered.keys() - _TEARDOWN_CODES.keys()
        }
        """Blocks in which an event can move something."""
        self._catching_timeouts = {
            state.execution_root
            for state in machine.states.values()
            if "Timeout" in state.triggered
        }

    def check_ttl(self) -> Iterator[Finding]:
        ttl = self._machine.ttl
        if ttl is not None and not _is_positive(ttl):
            yield Finding("ttl_not_positive", "'ttl' must be at least 1 second", ttl.place)

    def check_state(self, state: State) -> Iterator[Finding]:
        for code, problem in self._state_problems(state):
            noun = "machine" if state.parent is None else "state"
            yield Finding(code, f"{noun} {quote(state.path or state.name)} {problem}", state.place)
        if state.on_activity is None and self._listening.isdisjoint(state.lineage):
            for transition in state.automatic:
                if transition.form == "choose" and transition.otherwise is None:
                    message = "this 'choose' has no 'else', and no event can make it choose again"
                    yield Finding("choose_can_hang", message, transition.place)
        if state.timeout is not None:
            for code, problem in self._timeout_problems(state, state.timeout):
                yield Finding(code, problem, state.timeout.place)

    def check_transition(self, transition: Transition) -> Iterator[Finding]:
        for code, problem in self._transition_problems(transition):
            message = f"the transition from {quote(transition.source)} {problem}"
            yield Finding(code, message, transition.place)
        for branch in transition.all_branches:
            if branch.target is None:
                message = f"unknown target {quote(branch.written)}"
                yield Finding("selector_target_unresolved", message, branch.place)
        if transition.returns is not None:
            yield from _check_returns(transition, transition.returns)

    def _state_problems(self, state: State) -> Iterator[tuple[str, str]]:
        if state.children and not state.orthogonal:
            if state.initial_written is None:
                yield "missing_initial", "has no 'initial'"
            elif state.initial is None:
                yield (
                    "initial_unresolved",
                    f"has no child {quote(state.initial_written)} to start in",
                )
        if state.path not in self._reached:
            yield "unreachable", "is never entered"
        if len(state.automatic) > 1:
            yield "nondeterministic_automatic", "has more than one automatic transition"
        if state.outcome is None:
            if state.ends_execution:
                yield "terminal_missing_outcome", "ends its execution, so it needs an outcome"
        elif state.children:
            yield "outcome_on_composite", "has states inside it, so its outcome should be theirs"
        elif state.transitions:
            yield "outcome_on_nonterminal", "has transitions, so its outcome is never used"
        if state.invoke is None:
            if state.passes and not state.orthogonal:
                yield "with_without_children", "has a 'with', but no regions and no 'invoke'"
        elif state.children:
            yield "invoke_on_composite", "has states inside it, so it cannot 'invoke'"
        if state.invoke and state.invoke.collection is None and state.automatic:
            yield "invoke_automatic_exit", "has an automatic transition: leave it 'on Returned'"

    def _transition_problems(self, transition: Transition) -> Iterator[tuple[str, str]]:
        paths = (branch.target for branch in transition.all_branches)
        targets = [self._machine.states[path] for path in paths if path is not None]
        for kind, code in _TEARDOWN_CODES.items():
            if kind in transition.kinds and not all(state.ends_execution for state in targets):
                yield code, f"on {kind} must lead straight to a state that ends the execution"
        if "Expired" in transition.kinds and self._machine.ttl is None:
            yield "expired_without_ttl", "waits for Expired, but the machine has no 'ttl'"

    def _timeout_problems(self, state: State, timeout: Timeout) -> Iterator[tuple[str, str]]:
        if timeout.key == "":
            yield "timeout_malformed", "the key of 'timeout context' is empty"
        elif timeout.key is None and not _is_positive(timeout):
            yield "timeout_invalid", "a 'timeout' must be a whole number of seconds, at least 1"
        # The timer of a region or an invoked machine is matched from whichever state is active.
        is_child_root = state.is_region or (state.parent is None and self._invoked)
        caught_inside = is_child_root and state in self._catching_timeouts
        if not caught_inside and not any("Timeout" in outer.triggered for outer in state.lineage):
            yield "timeout_unhandled", "no transition 'on Timeout' catches this timeout"


def _check_returns(transition: Transition, returns: tuple[object, ...]) -> Iterator[Finding]:
    declared = dict.fromkeys(map(str, returns))
    for branch in transition.branches:
        if str(branch.label) not in declared:
            message = f"{quote(str(branch.label))} is not among the selector's 'returns'"
            yield Finding("selector_phantom_branch", message, branch.place)
    if transition.otherwise is None:
        covered = {str(branch.label) for branch in transition.branches}
        for label in declared:
            if label not in covered:
                message = f"the selector may return {quote(label)}, which has no branch or 'else'"
                yield Finding("selector_non_exhaustive", message, transition.place)


def _is_positive(timeout: Timeout) -> bool:
    return type(timeout.seconds) is int and timeout.seconds > 0


def _reachable(machine: Definition) -> set[str]:
    """Follows initials, regions, and every transition written in a block that is reached."""
    reached: set[str] = set()
    pending: list[str | None] = [""]
    while pending:
        path = pending.pop()
        if path is None or path in reached:
            continue
        reached.add(path)
        state = machine.states[path]
        pending += state.children if state.orthogonal else [state.initial]
        for child in state.children:
            for transition in machine.states[child].transitions:
                pending += (branch.target for branch in transition.all_branches)
    return reached
