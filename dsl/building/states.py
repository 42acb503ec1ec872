"""Builds one machine's states: first the tree, with fragments expanded, then its transitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cuebook.dsl.building.names import Names
from cuebook.dsl.definition import Branch, Invoke, State, Timeout, Transition
from cuebook.dsl.errors import DslError, quote, suggestion
from cuebook.dsl.syntax.tree import Arm, Block, Edge, Invocation, Use, Word

InvokeBuilder = Callable[[Invocation, str, Names, int], Invoke]
"""Takes an `invoke`, and the path, names and depth of the state that has it."""


@dataclass(slots=True, eq=False)
class _Draft:
    """A state whose children and transitions are still being found."""

    block: Block
    names: Names
    parent: _Draft | None
    path: str
    depth: int
    region: str
    """The path of its execution's root."""
    children: dict[str, _Draft] = field(default_factory=dict)
    transitions: list[Transition] = field(default_factory=list)

    def path_to(self, name: str) -> str:
        return name if self.parent is None else f"{self.path}.{name}"

    def outward(self) -> Iterator[_Draft]:
        draft: _Draft | None = self
        while draft is not None:
            yield draft
            draft = draft.parent


def build_states(
    machine: Block, names: Names, depth: int, build_invoke: InvokeBuilder
) -> dict[str, State]:
    outline = _Outline(_Draft(machine, names, None, "", depth, ""))
    states: dict[str, State] = {}
    for path, draft in outline.drafts.items():
        body, names = draft.block.body, draft.names
        initial = None if body.initial is None else draft.children.get(body.initial)
        states[path] = State(
            name=draft.block.name,
            path=path,
            parent=states[draft.parent.path] if draft.parent else None,
            place=draft.block.place,
            children=tuple(child.path for child in draft.children.values()),
            orthogonal=draft.block.orthogonal,
            initial=initial.path if initial else None,
            initial_written=body.initial,
            history=body.history,
            outcome=body.outcome,
            on_enter=names.action(body.on_enter),
            on_exit=names.action(body.on_exit),
            on_activity=names.action(body.on_activity),
            timeout=_timeout(body.timeout, names),
            defer=frozenset(names.own_argument("event", k, draft.block.place) for k in body.defer),
            carry=body.carry,
            cancel_on_failure=body.cancel_on_failure,
            passes=body.passes,
            invoke=build_invoke(body.invoke, path, names, draft.depth) if body.invoke else None,
            transitions=tuple(draft.transitions),
        )
    return states


def _timeout(timeout: Timeout | None, names: Names) -> Timeout | None:
    if timeout is None or not isinstance(timeout.seconds, Word):
        return timeout
    return timeout._replace(seconds=names.value(timeout.seconds))


class _Outline:
    """A machine's drafts by path, parents first, each with its transitions."""

    def __init__(self, root: _Draft) -> None:
        self.drafts: dict[str, _Draft] = {}
        self._budget = root.names.budget
        self._edges: list[tuple[Edge, _Draft]] = []
        self._expand(root)
        for edge, home in self._edges:
            source = _source(edge, home)
            source.transitions.append(self._transition(edge, source, home))

    def _expand(self, draft: _Draft) -> None:
        name, place = draft.block.name, draft.block.place
        self._budget.check_depth(draft.depth, "states", place)
        self._budget.spend_on_path(draft.path, place)
        if draft.parent is not None and not name:
            raise DslError("a state's name cannot be empty", place)
        if (first := self.drafts.setdefault(draft.path, draft)) is not draft:
            line = first.block.place.line
            raise DslError(f"state {quote(draft.path)} is already declared, on line {line}", place)
        for member in draft.block.body.members:
            if isinstance(member, Edge):
                self._edges.append((member, draft))
            else:
                self._expand(_add_child(draft, member))
        is_region = draft.parent is not None and draft.parent.block.orthogonal
        if is_region and (draft.block.orthogonal or not draft.children):
            raise DslError(
                f"region {quote(name)} must be a plain 'state' with states inside it", place
            )

    def _transition(self, edge: Edge, source: _Draft, home: _Draft) -> Transition:
        names = home.names
        return Transition(
            form=edge.form,
            source=source.path,
            kinds=_kinds(edge, names),
            branches=tuple(self._branch(arm, edge, source, home) for arm in edge.arms),
            otherwise=self._branch(edge.otherwise, edge, source, home) if edge.otherwise else None,
            place=edge.place,
            where=names.predicate(edge.trigger.where if edge.trigger else None, edge.place),
            assignments=edge.assignments or (),
            selector=names.action(edge.selector),
            returns=edge.returns,
            join_mode=edge.join_mode,
        )

    def _branch(self, arm: Arm, edge: Edge, source: _Draft, home: _Draft) -> Branch:
        written = home.names.own_argument("state", arm.target.text, edge.place)
        target = self._find(written, home) if written else None
        if target is not None:
            self._budget.spend_on_path(target.path, edge.place)
            if target.region != source.region:
                raise DslError(
                    f"the transition from {quote(source.path)} to {quote(target.path)} crosses a "
                    "region's border: a region starts with its block and ends inside itself",
                    edge.place,
                )
        elif edge.form in ("to", "choose"):  # for the other forms, validation reports it
            visible = (name for outer in home.outward() for name in outer.children)
            raise DslError(
                f"unknown target {quote(written)}{suggestion(written, visible)}", edge.place
            )
        when = home.names.predicate(arm.when, edge.place)
        path = target.path if target else None
        return Branch(path, written, arm.target.place, when, arm.label, arm.assignments)

    def _find(self, written: str, home: _Draft) -> _Draft | None:
        for outer in home.outward():
            if found := self.drafts.get(outer.path_to(written)):
                return found
        return None


def _add_child(parent: _Draft, member: Block | Use) -> _Draft:
    names = parent.names
    if isinstance(member, Use):
        names = names.inside(member)
        fragment = names.fragments[-1]
        name = fragment.name if member.alias is None else member.alias
        member = Block(name, member.place, fragment.body)
    path = parent.path_to(member.name)
    region = path if parent.block.orthogonal else parent.region
    parent.children[member.name] = _Draft(member, names, parent, path, parent.depth + 1, region)
    return parent.children[member.name]


def _kinds(edge: Edge, names: Names) -> tuple[str, ...]:
    written = edge.trigger.kinds if edge.trigger else ()
    return tuple(dict.fromkeys(names.own_argument("event", k.text, k.place) for k in written))


def _source(edge: Edge, home: _Draft) -> _Draft:
    name = edge.source.text
    if name in home.children:
        return home.children[name]
    if not home.children:
        raise DslError(
            f"{quote(home.block.name)} has no states inside it, so it cannot hold a transition: "
            "write it in the block around its source",
            edge.place,
        )
    # A block may say, next to its `timeout`, where that leads.
    if home.parent and name == home.block.name and "Timeout" in _kinds(edge, home.names):
        return home
    raise DslError(
        f"unknown source {quote(name)}: want a state directly in {quote(home.block.name)}"
        f"{suggestion(name, home.children)}",
        edge.place,
    )
