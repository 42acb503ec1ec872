"""A file as written: names are not yet looked up, nor fragments expanded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cuebook.dsl.definition import Assignment, Compare, Const, Form, Place, Schema, Timeout

ParameterKind = Literal["action", "guard", "value", "event", "state"]


class Word(NamedTuple):
    type: str
    """The grammar's terminal."""
    text: str
    place: Place
    offset: int
    """Characters before it, not counting comments and layout."""


class Combination(NamedTuple):
    op: Literal["and", "or", "not"]
    terms: tuple[Condition, ...]


Condition = Compare | Combination | Word
"""A predicate in which a `Word` names a guard."""


class Call(NamedTuple):
    handler: Word
    inputs: Mapping[str, Const | Word]
    """A `Word` names a value parameter."""


class Arm(NamedTuple):
    target: Word
    when: Condition | None = None
    label: Any = None
    assignments: tuple[Assignment, ...] = ()


class Trigger(NamedTuple):
    kinds: tuple[Word, ...] = ()
    where: Condition | None = None


class Edge(NamedTuple):
    """A transition. The fields are those of `Transition`."""

    form: Form
    place: Place
    source: Word
    arms: tuple[Arm, ...]
    otherwise: Arm | None
    trigger: Trigger | None = None
    assignments: tuple[Assignment, ...] | None = None
    selector: Call | None = None
    returns: tuple[Any, ...] | None = None
    join_mode: Literal["all", "any"] | None = None


class Block(NamedTuple):
    """A machine or a state."""

    name: str
    place: Place
    body: Body
    orthogonal: bool = False


class Parenthesised(NamedTuple):
    condition: Condition


Argument = Const | Word | Parenthesised


class Use(NamedTuple):
    fragment: str
    place: Place
    arguments: Mapping[str, Argument]
    alias: str | None


class Invocation(NamedTuple):
    machine: str | Body
    place: Place
    element: str | None = None
    collection: str | None = None


class ContextBlock(NamedTuple):
    fields: Schema
    place: Place


@dataclass(frozen=True, slots=True, kw_only=True)
class Body:
    """What stands between a block's braces. Of a repeated setting, only the last is here."""

    members: tuple[Block | Use | Edge, ...] = ()
    size: int = 0
    initial: str | None = None
    history: bool = True
    outcome: str | None = None
    on_enter: Call | None = None
    on_exit: Call | None = None
    on_activity: Call | None = None
    timeout: Timeout | None = None
    """Its `seconds` may be a `Word`, which names a value parameter."""
    defer: tuple[str, ...] = ()
    carry: tuple[str, ...] = ()
    cancel_on_failure: bool = False
    passes: Mapping[str, str] = field(default_factory=dict)
    invoke: Invocation | None = None
    ttl: Timeout | None = None
    context: ContextBlock | None = None


class Fragment(NamedTuple):
    name: str
    parameters: Mapping[str, ParameterKind]
    body: Body


class Import(NamedTuple):
    path: str
    place: Place
    alias: str | None


@dataclass(slots=True, eq=False)
class SourceFile:
    """A file's own declarations. Of two with one name, only the last is here."""

    machines: dict[str, Block] = field(default_factory=dict)
    fragments: dict[str, Fragment] = field(default_factory=dict)
    events: dict[str, Schema] = field(default_factory=dict)
    guards: dict[str, Condition] = field(default_factory=dict)
    bindings: dict[str, str] = field(default_factory=dict)
    imports: list[Import] = field(default_factory=list)
    end: Place | None = None
