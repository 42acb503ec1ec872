"""A machine, fully resolved: fragments expanded, guards inlined, targets turned into paths.

Nothing here changes once built, so threads share a definition freely. Literal values are plain
Python values, and a list among them must be copied before it reaches a context or an action.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct

SYSTEM_EVENTS = frozenset(
    {"Timeout", "Returned", "Expired", "error", "Finished", "Start", "Cancel", "Reset", "SetState"}
)
"""Kinds that need no declaration. Every other kind is ordinary."""

FieldType = Literal["string", "bool", "int", "float", "any"]
Form = Literal["to", "choose", "select", "join"]


class Place(NamedTuple):
    """Where something is written. Lines and columns count from 1."""

    file: str | None
    """`None` for source that was given as text."""
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file or '<text>'}:{self.line}:{self.column}"


class Field(NamedTuple):
    """One declared key of an event or of the context."""

    type: FieldType
    optional: bool
    """It may be absent or `None`."""
    default: Any
    """`None` if there is none: the language has no null."""
    place: Place


Schema = Mapping[str, Field]


class Ref(NamedTuple):
    """`event.key` or `context.key`. The key is one name, even if it holds a dot."""

    scope: Literal["event", "context"]
    key: str


class Const(NamedTuple):
    """A literal, or whatever value `guards=` compares with."""

    value: Any


Operand = Ref | Const


class Compare(NamedTuple):
    left: Ref
    op: str
    """One of `== != < <= > >= in`."""
    right: Operand


class Logic(NamedTuple):
    op: Literal["and", "or", "not"]
    terms: tuple[Compare | Logic, ...]
    """Exactly one for `not`. `guards=` can give none: `and` then holds, and `or` does not."""


Predicate = Compare | Logic


class Arithmetic(NamedTuple):
    left: Operand
    op: str
    """One of `+ - * /`."""
    right: Operand


class Assignment(NamedTuple):
    """`set context.key = value`."""

    key: str
    value: Operand | Arithmetic


class Action(NamedTuple):
    name: str
    """A dotted path to import, or else a key of `Definition.actions`."""
    inputs: Mapping[str, Any]
    place: Place


class Branch(Struct, frozen=True):
    """One way out of a transition."""

    target: str | None
    """The target's path. `None` only if a `select` or `join` names a state that does not exist."""
    written: str
    """The target as the source spells it."""
    place: Place
    when: Predicate | None = None
    """In a `choose`, the condition."""
    label: Any = None
    """In a `select`, the literal to match."""
    assignments: tuple[Assignment, ...] = ()
    """In a `choose`, the branch's own `set`."""


class Transition(Struct, frozen=True):
    """Every form takes the first of `branches` that applies, else `otherwise`.

    `to` has only `otherwise`. `join` has one branch, for when the join succeeds, and `otherwise`.
    """

    form: Form
    source: str
    """The source's path. Every target is in the same execution as the source."""
    kinds: tuple[str, ...]
    """The kinds of event that trigger it; none if it is automatic."""
    branches: tuple[Branch, ...]
    otherwise: Branch | None
    place: Place
    where: Predicate | None = None
    assignments: tuple[Assignment, ...] = ()
    selector: Action | None = None
    """In a `select`, the action that picks the branch."""
    returns: tuple[Any, ...] | None = None
    """In a `select`, the declared results. Only validation reads them."""
    join_mode: Literal["all", "any"] | None = None

    @property
    def all_branches(self) -> tuple[Branch, ...]:
        return self.branches if self.otherwise is None else (*self.branches, self.otherwise)


class Timeout(NamedTuple):
    seconds: Any
    """`None` if `key` is given. An invalid machine can have any literal here."""
    key: str | None
    """The context key that holds the seconds."""
    place: Place


class Invoke(NamedTuple):
    machine: str
    """A key of the outermost `Definition.machines`, or else a name to look up elsewhere."""
    inline: bool
    """The machine is written in place. Its name is then one that no source can spell."""
    element: str | None
    """For a fan-out, the `x` of `for x in key`; `None` for a single child."""
    collection: str | None
    """For a fan-out, the `key`."""
    place: Place


@dataclass(frozen=True, slots=True, eq=False, repr=False, kw_only=True)
class State:
    """A state, or the `machine` block itself, whose path is empty. Compared by identity."""

    name: str
    path: str
    parent: State | None
    place: Place
    children: tuple[str, ...] = ()
    """Paths, in written order. Those of an orthogonal state are its regions, all composite."""
    orthogonal: bool = False
    initial: str | None = None
    """The path of the child entered first. An invalid composite may have none."""
    initial_written: str | None = None
    """What `initial` says, even if it names no child."""
    history: bool = True
    outcome: str | None = None
    on_enter: Action | None = None
    on_exit: Action | None = None
    on_activity: Action | None = None
    timeout: Timeout | None = None
    defer: frozenset[str] = frozenset()
    """What this block itself defers. `defers` adds what it inherits."""
    carry: tuple[str, ...] = ()
    cancel_on_failure: bool = False
    passes: Mapping[str, str] = field(default_factory=dict)
    """`with`: each child's key, and the parent's key that fills it."""
    invoke: Invoke | None = None
    transitions: tuple[Transition, ...] = ()
    """Those whose source is this state, in written order."""

    lineage: tuple[State, ...] = field(init=False)
    """This state, then its ancestors, ending with its execution's root: a region or the machine."""
    automatic: tuple[Transition, ...] = field(init=False)
    """Those of `transitions` that have no trigger."""
    triggered: Mapping[str, tuple[Transition, ...]] = field(init=False)
    """The others, by kind of event."""
    acts_on_entry: bool = field(init=False)
    """It has an entry hook or a timeout."""

    def __post_init__(self) -> None:
        above = () if self.parent is None or self.parent.orthogonal else self.parent.lineage
        by_kind: dict[str, list[Transition]] = {}
        for transition in self.transitions:
            for kind in transition.kinds:
                by_kind.setdefault(kind, []).append(transition)
        derive = object.__setattr__
        derive(self, "lineage", (self, *above))
        derive(self, "automatic", tuple(each for each in self.transitions if not each.kinds))
        derive(self, "triggered", {kind: tuple(found) for kind, found in by_kind.items()})
        derive(self, "acts_on_entry", self.on_enter is not None or self.timeout is not None)

    def __repr__(self) -> str:
        return f"<State {self.path or self.name}>"

    @property
    def is_leaf(self) -> bool:
        return not self.children

    @property
    def is_region(self) -> bool:
        return self.parent is not None and self.parent.orthogonal

    @property
    def execution_root(self) -> State:
        return self.lineage[-1]

    @property
    def ends_execution(self) -> bool:
        """Entering it ends the execution in that same step: nothing waits at it or above it."""
        if self.children or self.invoke is not None:
            return False
        return not any(state.transitions for state in self.lineage[:-1])

    def defers(self, kind: str) -> bool:
        """Whether this block or one around it defers `kind`, across regions' borders too."""
        state: State | None = self
        while state is not None:
            if kind in state.defer:
                return True
            state = state.parent
        return False


@dataclass(frozen=True, slots=True, eq=False, repr=False, kw_only=True)
class Definition:
    """A machine. It may be invalid: `validate` says how."""

    id: str
    """The machine's name."""
    states: Mapping[str, State]
    """By path, each parent before its children. The key of the `machine` block is `""`."""
    events: Mapping[str, Schema] = field(default_factory=dict)
    """The declared events."""
    context: Schema = field(default_factory=dict)
    ttl: Timeout | None = None
    """Never has a `key`."""
    machines: Mapping[str, Definition] = field(default_factory=dict)
    """Imported and inline machines at any depth, by `Invoke.machine`. Their own tables are empty:
    names inside them are keys of this one."""
    actions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """The callables given in `actions=`, for `machines` too. They are never pinned."""

    def __repr__(self) -> str:
        return f"<Definition {self.id}>"

    @property
    def root(self) -> State:
        return self.states[""]

    def ends_execution(self, transition: Transition) -> bool:
        """Whether every possible target of `transition` ends its execution."""
        return all(
            branch.target is not None and self.states[branch.target].ends_execution
            for branch in transition.all_branches
        )

    def invoked_names(self) -> tuple[str, ...]:
        """The machines that this one and its `machines` invoke, and that it does not hold."""
        names = (state.invoke.machine for state in self._all_states() if state.invoke)
        return tuple(name for name in dict.fromkeys(names) if name not in self.machines)

    def action_names(self) -> tuple[str, ...]:
        """Every action that this machine and its `machines` can call."""
        return tuple(
            dict.fromkeys(
                action.name
                for state in self._all_states()
                for action in (
                    state.on_enter,
                    state.on_exit,
                    state.on_activity,
                    *(transition.selector for transition in state.transitions),
                )
                if action is not None
            )
        )

    def _all_states(self) -> Iterator[State]:
        for machine in (self, *self.machines.values()):
            yield from machine.states.values()
