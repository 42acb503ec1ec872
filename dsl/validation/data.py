"""Rules about events, fields and their types."""

from collections.abc import Iterator

from cuebook.dsl.definition import (
    SYSTEM_EVENTS,
    Arithmetic,
    Assignment,
    Compare,
    Const,
    Definition,
    Logic,
    Operand,
    Predicate,
    Ref,
    State,
    Transition,
)
from cuebook.dsl.errors import quote
from cuebook.dsl.schema import fits
from cuebook.dsl.validation.issues import Finding

_ORDERINGS = ("<", "<=", ">", ">=")
_NUMBERS = ("int", "float")
_LITERAL_TYPES = {str: "string", bool: "bool", int: "int", float: "float", list: "list"}

_Problems = Iterator[tuple[str, str]]


def check_defaults(machine: Definition) -> Iterator[Finding]:
    for key, field in machine.context.items():
        if field.default is not None and not fits(field.default, field):
            message = f"the default of {quote(key)} does not fit its type, {field.type}"
            yield Finding("default_type_mismatch", message, field.place)


def check_passed_keys(machine: Definition, state: State) -> Iterator[Finding]:
    keys = list(state.passes.values())
    if state.invoke is not None and state.invoke.collection is not None:
        keys = [state.invoke.collection, *(key for key in keys if key != state.invoke.element)]
    for key in dict.fromkeys(keys):
        for code, message in _check_context_key(machine, key):
            yield Finding(code, message, state.place)


def check_transition_data(machine: Definition, transition: Transition) -> Iterator[Finding]:
    for code, message in dict.fromkeys(_TransitionData(machine, transition).problems()):
        yield Finding(code, message, transition.place)


def _check_context_key(machine: Definition, key: str) -> _Problems:
    if machine.context and key not in machine.context:
        yield "unknown_context_field", f"the context declares no field {quote(key)}"


def _comparisons(predicate: Predicate | None) -> Iterator[Compare]:
    pending = [] if predicate is None else [predicate]
    while pending:
        term = pending.pop()
        if isinstance(term, Logic):
            pending += reversed(term.terms)
        else:
            yield term


def _operands(expression: Operand | Arithmetic | Compare) -> tuple[Operand, ...]:
    if isinstance(expression, Arithmetic | Compare):
        return expression.left, expression.right
    return (expression,)


def _event_field_types(
    machine: Definition, kinds: tuple[str, ...], keys: set[str]
) -> dict[str, set[str]]:
    """The types that each key has across `kinds`, with `any` if one of them lacks it."""
    found: dict[str, list[str]] = {key: [] for key in keys}
    for kind in kinds:
        schema = machine.events.get(kind, {})
        for key in schema.keys() & keys:
            found[key].append(schema[key].type)
    return {
        key: set(types) if types and len(types) == len(kinds) else {*types, "any"}
        for key, types in found.items()
    }


class _TransitionData:
    def __init__(self, machine: Definition, transition: Transition) -> None:
        self._machine = machine
        self._kinds = transition.kinds
        branches = transition.all_branches
        predicates = transition.where, *(branch.when for branch in branches)
        self._comparisons = [each for predicate in predicates for each in _comparisons(predicate)]
        self._assignments = [*transition.assignments, *(a for b in branches for a in b.assignments)]
        expressions = [*self._comparisons, *(value for _, value in self._assignments)]
        self._references = dict.fromkeys(
            operand
            for each in expressions
            for operand in _operands(each)
            if isinstance(operand, Ref)
        )
        keys = {key for scope, key in self._references if scope == "event"}
        self._event_types = _event_field_types(machine, self._kinds, keys)

    def problems(self) -> _Problems:
        checked = []
        for kind in self._kinds:
            if kind in SYSTEM_EVENTS:
                continue
            if kind not in self._machine.events:
                yield "unknown_event", f"event {quote(kind)} is not declared"
            elif self._machine.events[kind]:
                checked.append(kind)
        for reference in self._references:
            yield from self._check_reference(reference, checked)
        for comparison in self._comparisons:
            yield from self._check_comparison(comparison)
        for assignment in self._assignments:
            yield from self._check_assignment(assignment)

    def _check_reference(self, reference: Ref, kinds_with_fields: list[str]) -> _Problems:
        scope, key = reference
        if scope == "context":
            yield from _check_context_key(self._machine, key)
            return
        if not self._kinds:
            message = f"an automatic transition has no event to read {quote(key)} from"
            yield "event_ref_without_event", message
        for kind in kinds_with_fields:
            if key not in self._machine.events[kind]:
                yield "unknown_event_field", f"event {quote(kind)} has no field {quote(key)}"
                return

    def _declared_types(self, operand: Operand) -> set[str]:
        """Each type that it may have, with `any` where nothing is declared."""
        if isinstance(operand, Const):
            return {"any"}
        if operand.scope == "context":
            field = self._machine.context.get(operand.key)
            return {field.type if field else "any"}
        return self._event_types[operand.key]

    def _declared_type(self, operand: Operand) -> str | None:
        kind, *others = self._declared_types(operand)
        return None if others or kind == "any" else kind

    def _check_comparison(self, comparison: Compare) -> _Problems:
        left, op, right = comparison
        for side in left, right:
            for kind in "string", "bool":
                if (
                    op in _ORDERINGS
                    and isinstance(side, Ref)
                    and kind in self._declared_types(side)
                ):
                    yield "op_type_mismatch", f"{op!r} orders {quote(side.key)}, which is a {kind}"
        one, other = self._declared_type(left), self._declared_type(right)
        if one and other and one != other and op != "in" and not {one, other} <= set(_NUMBERS):
            message = f"{quote(left.key)} has type {one}, but the other side has {other}"
            yield "compare_type_mismatch", message

    def _check_assignment(self, assignment: Assignment) -> _Problems:
        key, value = assignment
        yield from _check_context_key(self._machine, key)
        if isinstance(value, Arithmetic):
            for operand in value.left, value.right:
                if (kind := self._known_type(operand)) not in (None, *_NUMBERS):
                    yield (
                        "assign_type_mismatch",
                        f"{value.op!r} needs numbers, but is given a {kind}",
                    )
        field, kind = self._machine.context.get(key), self._known_type(value)
        if field and kind and field.type not in (kind, "any", "float" if kind == "int" else kind):
            yield "assign_type_mismatch", f"setting {quote(key)}: got {kind}, want {field.type}"

    def _known_type(self, value: Operand | Arithmetic) -> str | None:
        if isinstance(value, Const):
            return _LITERAL_TYPES[type(value.value)]
        if isinstance(value, Ref):
            return self._declared_type(value) if value.scope == "context" else None
        if value.op == "/":
            return "float"
        kinds = {self._known_type(value.left), self._known_type(value.right)}
        if not kinds <= set(_NUMBERS):
            return None
        return "float" if "float" in kinds else "int"
