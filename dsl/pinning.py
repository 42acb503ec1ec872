"""A definition as stored bytes, which load without the source, the actions or the parser.

The bytes are one msgpack array, `[format, files, event tables, machines, keys]`, of nested arrays
whose fields are in the order written below. Machines and event tables are listed once and referred
to by index; the first machine is the definition itself. Literals are encoded values. Only the base
names of files are kept, so that the bytes do not depend on where the source was checked out.

This is a stored format: a change needs a new `_FORMAT`, and the old one must still load.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

from cuebook.dsl.definition import (
    Action,
    Arithmetic,
    Assignment,
    Branch,
    Compare,
    Const,
    Definition,
    Field,
    Invoke,
    Logic,
    Operand,
    Place,
    Predicate,
    Ref,
    Schema,
    State,
    Timeout,
    Transition,
)
from cuebook.journal.codec import decode, encode
from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.limits import Limits
from cuebook.journal.packing import pack, unpack

_FORMAT = 1
_AS_BUILT = Limits(value_bytes=sys.maxsize, nesting=200)  # building has applied the real limits

T = TypeVar("T")
R = TypeVar("R")


def pin(definition: Definition) -> bytes:
    """The same source always gives the same bytes. `definition.actions` is left out."""
    return pack(_Writer().write(definition))


def unpin(data: bytes) -> Definition:
    """The inverse of `pin`. Bytes that are no definition raise `StoreDamaged`."""
    try:
        version, *parts = unpack(data)
        if version > _FORMAT:
            raise StoreError(f"this statechart is in format {version}: it needs a newer cuebook")
        return _Reader(parts[0]).read(*parts[1:])
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise StoreDamaged(f"not a pinned statechart: {error}") from None


def _maybe(convert: Callable[[T], R], value: T | None) -> R | None:
    return None if value is None else convert(value)


def _literal(value: object) -> bytes:
    return encode(value, limits=_AS_BUILT)


class _Writer:
    def __init__(self) -> None:
        self._files: dict[str | None, int] = {}

    def write(self, main: Definition) -> object:
        machines = list(dict.fromkeys([main, *main.machines.values()]))
        index = {machine: number for number, machine in enumerate(machines)}
        tables = {id(machine.events): machine.events for machine in machines}
        table_index = {identity: number for number, identity in enumerate(tables)}
        events = [
            {kind: self._schema(schema) for kind, schema in table.items()}
            for table in tables.values()
        ]
        bodies = [self._machine(each, table_index[id(each.events)]) for each in machines]
        files = [file and PurePath(file).name for file in self._files]
        return _FORMAT, files, events, bodies, {k: index[m] for k, m in main.machines.items()}

    def _machine(self, machine: Definition, events: int) -> object:
        states = [self._state(state) for state in machine.states.values()]
        ttl = _maybe(self._timeout, machine.ttl)
        return machine.id, states, events, self._schema(machine.context), ttl

    def _place(self, place: Place) -> object:
        return self._files.setdefault(place.file, len(self._files)), place.line, place.column

    def _schema(self, schema: Schema) -> object:
        return {
            key: (field.type, field.optional, _literal(field.default), self._place(field.place))
            for key, field in schema.items()
        }

    def _state(self, state: State) -> object:
        return (
            (state.name, state.path, state.parent and state.parent.path, self._place(state.place)),
            (state.children, state.orthogonal, state.initial, state.initial_written, state.history),
            [_maybe(self._action, h) for h in (state.on_enter, state.on_exit, state.on_activity)],
            (state.outcome, _maybe(self._timeout, state.timeout), sorted(state.defer)),
            (
                state.carry,
                state.cancel_on_failure,
                state.passes,
                _maybe(self._invoke, state.invoke),
            ),
            [self._transition(transition) for transition in state.transitions],
        )

    def _action(self, action: Action) -> object:
        inputs = {key: _literal(value) for key, value in action.inputs.items()}
        return action.name, inputs, self._place(action.place)

    def _timeout(self, timeout: Timeout) -> object:
        return _literal(timeout.seconds), timeout.key, self._place(timeout.place)

    def _invoke(self, invoke: Invoke) -> object:
        place = self._place(invoke.place)
        return invoke.machine, invoke.inline, invoke.element, invoke.collection, place

    def _transition(self, transition: Transition) -> object:
        return (
            transition.form,
            transition.kinds,
            [self._branch(branch) for branch in transition.branches],
            _maybe(self._branch, transition.otherwise),
            self._place(transition.place),
            _maybe(self._predicate, transition.where),
            self._assignments(transition.assignments),
            _maybe(self._action, transition.selector),
            transition.returns and [_literal(label) for label in transition.returns],
            transition.join_mode,
        )

    def _branch(self, branch: Branch) -> object:
        return (
            branch.target,
            branch.written,
            self._place(branch.place),
            _maybe(self._predicate, branch.when),
            _literal(branch.label),
            self._assignments(branch.assignments),
        )

    def _assignments(self, assignments: tuple[Assignment, ...]) -> object:
        return [(key, self._expression(value)) for key, value in assignments]

    def _predicate(self, predicate: Predicate) -> object:
        if isinstance(predicate, Logic):
            return predicate.op, *map(self._predicate, predicate.terms)
        return self._expression(predicate)

    def _expression(self, node: Operand | Arithmetic | Compare) -> object:
        if isinstance(node, Const):
            return _literal(node.value)
        if isinstance(node, Ref):
            return node.scope, node.key
        return node.op, self._expression(node.left), self._expression(node.right)


class _Reader:
    def __init__(self, files: tuple[str | None, ...]) -> None:
        self._files = files

    def read(self, events: Any, bodies: Any, keys: Mapping[str, int]) -> Definition:
        tables = [{kind: self._schema(row) for kind, row in table.items()} for table in events]
        machines = [
            Definition(
                id=name,
                states=self._states(states),
                events=tables[table],
                context=self._schema(context),
                ttl=_maybe(self._timeout, ttl),
            )
            for name, states, table, context, ttl in bodies
        ]
        return replace(machines[0], machines={key: machines[at] for key, at in keys.items()})

    def _place(self, row: Any) -> Place:
        file, line, column = row
        return Place(self._files[file], line, column)

    def _schema(self, rows: Any) -> Schema:
        return {
            key: Field(kind, optional, decode(default), self._place(place))
            for key, (kind, optional, default, place) in rows.items()
        }

    def _states(self, rows: Any) -> dict[str, State]:
        states: dict[str, State] = {}
        for identity, inside, hooks, waiting, forking, transitions in rows:
            name, path, parent, place = identity
            children, orthogonal, initial, initial_written, history = inside
            on_enter, on_exit, on_activity = (_maybe(self._action, hook) for hook in hooks)
            outcome, timeout, defer = waiting
            carry, cancel_on_failure, passes, invoke = forking
            states[path] = State(
                name=name,
                path=path,
                parent=None if parent is None else states[parent],
                place=self._place(place),
                children=children,
                orthogonal=orthogonal,
                initial=initial,
                initial_written=initial_written,
                history=history,
                outcome=outcome,
                on_enter=on_enter,
                on_exit=on_exit,
                on_activity=on_activity,
                timeout=_maybe(self._timeout, timeout),
                defer=frozenset(defer),
                carry=carry,
                cancel_on_failure=cancel_on_failure,
                passes=passes,
                invoke=_maybe(self._invoke, invoke),
                transitions=tuple(self._transition(path, row) for row in transitions),
            )
        return states

    def _action(self, row: Any) -> Action:
        name, inputs, place = row
        return Action(name, {key: decode(data) for key, data in inputs.items()}, self._place(place))

    def _timeout(self, row: Any) -> Timeout:
        seconds, key, place = row
        return Timeout(decode(seconds), key, self._place(place))

    def _invoke(self, row: Any) -> Invoke:
        machine, inline, element, collection, place = row
        return Invoke(machine, inline, element, collection, self._place(place))

    def _transition(self, source: str, row: Any) -> Transition:
        form, kinds, branches, otherwise, place, where, sets, selector, returns, join_mode = row
        return Transition(
            form,
            source,
            kinds,
            tuple(map(self._branch, branches)),
            _maybe(self._branch, otherwise),
            self._place(place),
            _maybe(self._predicate, where),
            self._assignments(sets),
            _maybe(self._action, selector),
            returns and tuple(map(decode, returns)),
            join_mode,
        )

    def _branch(self, row: Any) -> Branch:
        target, written, place, when, label, sets = row
        when = _maybe(self._predicate, when)
        return Branch(
            target, written, self._place(place), when, decode(label), self._assignments(sets)
        )

    def _assignments(self, rows: Any) -> tuple[Assignment, ...]:
        return tuple(Assignment(key, self._expression(value)) for key, value in rows)

    def _predicate(self, row: Any) -> Predicate:
        op, *terms = row
        if op in ("and", "or", "not"):
            return Logic(op, tuple(map(self._predicate, terms)))
        return Compare(Ref(*terms[0]), op, self._operand(terms[1]))

    def _expression(self, row: Any) -> Operand | Arithmetic:
        if isinstance(row, tuple) and len(row) == 3:
            return Arithmetic(self._operand(row[1]), row[0], self._operand(row[2]))
        return self._operand(row)

    def _operand(self, row: Any) -> Operand:
        return Const(decode(row)) if isinstance(row, bytes) else Ref(*row)
