"""All that one execution remembers between steps, and its stored form."""

from typing import Any, Final, NamedTuple

from cuebook.dsl.chart.data import Context
from cuebook.dsl.chart.fork import Fork
from cuebook.dsl.chart.held import Held, HeldEvents
from cuebook.dsl.chart.layout import Layout, Scope
from cuebook.dsl.definition import State
from cuebook.journal.codec import Packed
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Mutable, often_set

TimerKey = str | int
"""A state's path, or one of these two."""
TTL: Final = 0
RETRY: Final = 1


class Timer(NamedTuple):
    op: int
    due: int
    first_op: int
    """`op` changes if the timer is set again, after its step was dropped."""


class Checkpoint(NamedTuple):
    """What is needed to drop a step. Taking one costs nothing for each child or held event."""

    active: State
    context: Context
    history: dict[State, State]
    timers: dict[TimerKey, Timer]
    fork: Fork | None
    joined: bool
    seen_failures: list[Failure]
    taken: list[Held]


@often_set
class Execution(Mutable):
    layout: Layout
    scope: Scope
    run: bytes
    is_child: bool
    next_op: int
    context: Context
    active: State
    checks_context: bool
    """Whether starting adds the defaults and checks the declared fields."""
    history: dict[State, State]
    timers: dict[TimerKey, Timer]
    held: HeldEvents
    started: bool = False
    """Its first step is complete."""
    status: str = ""
    """How it ended, once it has."""
    outcome: str | None = None
    fork: Fork | None = None
    """The children of the active state."""
    checkpoint: Checkpoint | None = None

    def new_op(self) -> int:
        self.next_op += 1
        return self.next_op - 1

    def arm(self, key: TimerKey, due: int) -> None:
        op = self.new_op()
        self.timers[key] = Timer(op, due, op)

    def awaits_starts(self) -> bool:
        """It has asked its regions whether they have started, and not all have answered."""
        return self.fork is not None and self.fork.pinged and bool(self.fork.starting)

    def leaf(self, path: object) -> State | None:
        """The plain leaf of this execution that `path` names."""
        state = self.scope.machine.states.get(path) if path and isinstance(path, str) else None
        if state is None or state.children or state.orthogonal:
            return None
        return state if state.execution_root is self.scope.root else None

    def jump(self, leaf: State) -> None:
        """Move with no hook. Only the timers of states that stay active are kept."""
        for state in self.active.lineage:
            if state not in leaf.lineage:
                self.timers.pop(state.path, None)
        if leaf is not self.active:
            self.active, self.fork = leaf, None

    def forget(self, held: Held) -> None:
        self.held.remove(held.event.id)
        if self.checkpoint is not None:
            self.checkpoint.taken.append(held)

    def mark(self) -> None:
        fork, copies = self.fork, (dict(self.history), dict(self.timers))
        joined = fork is not None and fork.joined
        self.checkpoint = Checkpoint(self.active, self.context, *copies, fork, joined, [], [])

    def roll_back(self) -> None:
        assert self.checkpoint is not None
        self.active, self.context, self.history, self.timers, self.fork = self.checkpoint[:5]
        self.outcome = None
        if self.fork is not None:
            self.fork.joined = self.checkpoint.joined
            self.fork.failures[:0] = self.checkpoint.seen_failures
        for held in self.checkpoint.taken:
            self.held.put_back(held)

    def dump(self) -> object:
        return (
            (self.scope.entry, self.run, self.is_child, self.next_op, self.context.packed),
            (self.checks_context, self.started, self.status, self.outcome),
            self.active.path,
            [child.path for child in self.history.values()],
            list(self.timers.items()),
            self.fork and self.fork.dump(),
            self.held.dump(),
        )

    @staticmethod
    def restore(layout: Layout, row: Any) -> "Execution":
        identity, progress, active, history, timers, fork, held = row
        execution = new_execution(layout, *identity)
        states = execution.scope.machine.states
        execution.checks_context, execution.started, execution.status, execution.outcome = progress
        execution.active = states[active]
        execution.history = {states[path].lineage[1]: states[path] for path in history}
        execution.timers = {key: Timer(*timer) for key, timer in timers}
        execution.fork = fork and Fork.restore(states, fork)
        execution.held.restore(held)
        return execution


def new_execution(
    layout: Layout, entry: str, run: bytes, is_child: bool, next_op: int, context: Packed
) -> Execution:
    scope = layout.by_entry[entry]
    return Execution(
        layout,
        scope,
        run,
        is_child,
        next_op,
        Context(context),
        scope.root,
        scope.is_machine,
        {},
        {},
        HeldEvents(),
    )
