"""Checking data against the fields that a machine declares."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from cuebook.dsl.definition import SYSTEM_EVENTS, Definition, Field, FieldType, Schema
from cuebook.dsl.errors import ContextError, EventError

_PYTHON_TYPES: dict[FieldType, type | tuple[type, ...]] = {
    "string": str,
    "bool": bool,
    "int": int,
    "float": (int, float),
}


def fits(value: object, field: Field) -> bool:
    """Whether `field` may hold `value`. A `float` takes ints, and no number takes bools."""
    if field.type == "any" or (value is None and field.optional):
        return True
    if isinstance(value, bool):
        return field.type == "bool"
    return isinstance(value, _PYTHON_TYPES[field.type])


def defaults(definition: Definition) -> dict[str, Any]:
    """Fresh copies of the context's defaults."""
    return {
        key: deepcopy(field.default)
        for key, field in definition.context.items()
        if field.default is not None
    }


def initial_context(definition: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    """A new dict of `given` and the missing defaults, or else raise `ContextError`."""
    context = {**defaults(definition), **given}
    if problems := _problems(definition.context, context):
        raise ContextError(f"the context of machine {definition.id!r}: {problems}")
    return context


def check_event(definition: Definition, kind: str, data: Mapping[str, Any]) -> None:
    """Raise `EventError` if `kind` is a declared ordinary event and `data` does not fit it."""
    schema = definition.events.get(kind)
    if schema and kind not in SYSTEM_EVENTS and (problems := _problems(schema, data)):
        raise EventError(f"event {kind!r}: {problems}")


def _problems(schema: Schema, data: Mapping[str, Any]) -> str:
    problems = []
    for key, field in schema.items():
        if key not in data:
            if not field.optional:
                problems.append(f"field {key!r} is missing, want {field.type}")
        elif not fits(data[key], field):
            # Only the type is named: the value may be huge, or private.
            problems.append(f"field {key!r}: got {type(data[key]).__name__}, want {field.type}")
    return "; ".join(problems)
