"""What is worked out once for a pinned machine, and shared by all its executions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cuebook.dsl.definition import SYSTEM_EVENTS, Definition, State
from cuebook.journal.limits import Limits

_MOST_KINDS_SHOWN = 5


@dataclass(eq=False)
class Scope:
    """What one actor runs: a machine or a region, without the regions inside it."""

    entry: str
    """Its name in `StartChild`."""
    machine: Definition
    root: State
    is_machine: bool
    handles_cancel: bool = False
    kinds: set[str] = field(default_factory=set)
    """Those that it, or a region inside it, has a transition for or would defer."""
    has_actions: bool = False
    """Likewise, a hook or selector. It may then be busy, and an event must wait its turn."""


class Layout:
    def __init__(self, main: Definition, limits: Limits, raises_errors: bool) -> None:
        self.main = main
        self.limits = limits
        self.roomy_limits = replace(
            limits, value_bytes=2 * limits.value_bytes + limits.source_bytes, nesting=200
        )
        """For what wraps values that have met `limits` already."""
        self.raises_errors = raises_errors
        self.waits: dict[State, str] = _Waits()
        """What an execution that rests in each state is waiting for."""
        self.regions: dict[State, list[Scope]] = {}
        self.by_entry: dict[str, Scope] = {}
        self.by_root: dict[State, Scope] = {}
        for name, machine in (("", main), *main.machines.items()):
            if machine.root not in self.by_root:
                self._add(name, machine)

    def _add(self, name: str, machine: Definition) -> None:
        for state in machine.states.values():
            if state is state.execution_root:
                entry = ":".join(filter(None, (name, state.path)))
                while entry in self.by_entry:  # A region and an import can share a name.
                    entry += "'"
                scope = Scope(entry, machine, state, not state.is_region)
                self.by_entry[entry] = self.by_root[state] = scope
                if state.parent is not None:
                    self.regions[state.parent].append(scope)
                    for above in _blocks_around(state):
                        scope.kinds |= above.defer
            if state.orthogonal:
                self.regions[state] = []
            self.by_root[state.execution_root].handles_cancel |= "Cancel" in state.triggered
            selectors = (transition.selector for transition in state.transitions)
            has_actions = any((state.on_enter, state.on_exit, state.on_activity, *selectors))
            inner: State | None = state
            while inner is not None:
                scope = self.by_root[inner.execution_root]
                scope.kinds.update(state.triggered, state.defer)
                scope.has_actions |= has_actions
                inner = scope.root.parent


def _blocks_around(state: State) -> Iterator[State]:
    while state.parent is not None:
        yield (state := state.parent)


class _Waits(dict[State, str]):
    def __missing__(self, state: State) -> str:
        kinds = dict.fromkeys(
            kind
            for source in state.lineage
            for kind in source.triggered
            if kind == "Timeout" or kind not in SYSTEM_EVENTS
        )
        shown = [*kinds][:_MOST_KINDS_SHOWN] + ["others"] * (len(kinds) > _MOST_KINDS_SHOWN)
        self[state] = text = f"{' or '.join(shown) or 'an event'} in {state.path}"
        return text
