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


class _TransitionData:
    def __init__(self, machine: Definition, transition: Transition) -> None:
        self._machine = machine
        self._transition = transition
        self._schemas = {
            kind: schema for kind in transition.kinds if (schema := machine.events.get(kind))
        }

    def problems(self) -> _Problems:
        transition = self._transition
        for kind in transition.kinds:
            if kind not in self._machine.events and kind not in SYSTEM_EVENTS:
                yield "unknown_event", f"event {quote(kind)} is not declared"
        for predicate in transition.where, *(branch.when for branch in transition.branches):
            for comparison in _comparisons(predicate):
                yield from self._check_comparison(comparison)
        for sets in transition.assignments, *(b.assignments for b in transition.all_branches):
            for assignment in sets:
                yield from self._check_assignment(assignment)

    def _check_reference(self, operand: Operand) -> _Problems:
        if isinstance(operand, Const):
            return
        if operand.scope == "context":
            yield from _check_context_key(self._machine, operand.key)
        elif not self._transition.kinds:
            yield (
                "event_ref_without_event",
                f"an automatic transition has no event to read {quote(operand.key)} from",
            )
        for kind, schema in self._schemas.items() if operand.scope == "event" else ():
            if operand.key not in schema:
                yield (
                    "unknown_event_field",
                    f"event {quote(kind)} has no field {quote(operand.key)}",
                )
                break

    def _declared_types(self, operand: Operand) -> set[str]:
        """One for each event that may be the trigger. `any` says nothing, so it is left out."""
        if isinstance(operand, Const):
            return set()
        schemas = self._schemas.values() if operand.scope == "event" else [self._machine.context]
        fields = (schema[operand.key] for schema in schemas if operand.key in schema)
        return {field.type for field in fields if field.type != "any"}

    def _check_comparison(self, comparison: Compare) -> _Problems:
        left, op, right = comparison
        yield from self._check_reference(left)
        yield from self._check_reference(right)
        for kind in sorted(self._declared_types(left)):
            if op in _ORDERINGS and kind not in _NUMBERS:
                yield "op_type_mismatch", f"{op!r} orders {quote(left.key)}, which is a {kind}"
            for other in sorted(self._declared_types(right)):
                if op != "in" and kind != other and not {kind, other} <= set(_NUMBERS):
                    yield (
                        "compare_type_mismatch",
                        f"{quote(left.key)} has type {kind}, but the other side has {other}",
                    )

    def _check_assignment(self, assignment: Assignment) -> _Problems:
        key, value = assignment
        yield from _check_context_key(self._machine, key)
        if isinstance(value, Arithmetic):
            for operand in value.left, value.right:
                yield from self._check_reference(operand)
                if (kind := self._known_type(operand)) not in (None, *_NUMBERS):
                    yield (
                        "assign_type_mismatch",
                        f"{value.op!r} needs numbers, but is given a {kind}",
                    )
        else:
            yield from self._check_reference(value)
        field, kind = self._machine.context.get(key), self._known_type(value)
        if field and kind and field.type not in (kind, "any", "float" if kind == "int" else kind):
            yield "assign_type_mismatch", f"setting {quote(key)}: got {kind}, want {field.type}"

    def _known_type(self, value: Operand | Arithmetic) -> str | None:
        if isinstance(value, Const):
            return _LITERAL_TYPES[type(value.value)]
        if isinstance(value, Ref):
            declared = self._declared_types(value) if value.scope == "context" else ()
            return next(iter(declared), None)
        if value.op == "/":
            return "float"
        kinds = {self._known_type(value.left), self._known_type(value.right)}
        if not kinds <= set(_NUMBERS):
            return None
        return "float" if "float" in kinds else "int"
