"""Guards, `set` expressions and delays."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from cuebook.dsl.chart.data import Context, Event
from cuebook.dsl.chart.errors import ChartError, ExpressionError
from cuebook.dsl.definition import (
    Arithmetic,
    Assignment,
    Compare,
    Const,
    Operand,
    Predicate,
    Ref,
    Schema,
    Timeout,
)
from cuebook.dsl.schema import fits

_ABSENT = object()
_LONGEST_DELAY_S = 4e9  # Over a century, and the deadline still fits 64 bits of nanoseconds.

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def holds(predicate: Predicate, event: Event | None, context: Context) -> bool:
    if isinstance(predicate, Compare):
        left, right = _read(predicate.left, event, context), _read(predicate.right, event, context)
        if left is _ABSENT or right is _ABSENT:
            return False
        try:
            return bool(_OPERATORS[predicate.op](left, right))
        except (TypeError, ValueError, ArithmeticError):
            return False
    results = (holds(term, event, context) for term in predicate.terms)
    if predicate.op == "not":
        return not next(results)
    return all(results) if predicate.op == "and" else any(results)


def reads_context(predicate: Predicate | None) -> bool:
    if isinstance(predicate, Compare):
        sides = predicate.left, predicate.right
        return any(isinstance(side, Ref) and side.scope == "context" for side in sides)
    return predicate is not None and any(map(reads_context, predicate.terms))


def assigned(
    assignments: Iterable[Assignment], event: Event | None, context: Context, declared: Schema
) -> dict[str, Any]:
    """What a `set` would write."""
    written = {}
    for key, expression in assignments:
        if isinstance(expression, Arithmetic):
            value = _calculate(expression, event, context)
        else:
            value = _require(expression, event, context)
        if key in declared and not fits(value, declared[key]):
            raise ExpressionError(
                f"set context.{key}: got {type(value).__name__}, want {declared[key].type}"
            )
        written[key] = value
    return written


def delay_ns(timeout: Timeout, context: Context) -> int:
    given = timeout.seconds if timeout.key is None else context.values.get(timeout.key, 0)
    try:
        seconds = float(given)
    except OverflowError:
        seconds = math.inf if given > 0 else 0
    except (TypeError, ValueError):
        seconds = math.nan
    if math.isnan(seconds):
        what = "timeout" if timeout.key is None else f"timeout context {timeout.key}"
        raise ChartError(f"{what}: got {type(given).__name__}, want a number of seconds")
    # Whole microseconds, as clocks give: 0.1 s and then 0.2 s must be due at 0.3 s.
    return round(max(-_LONGEST_DELAY_S, min(seconds, _LONGEST_DELAY_S)) * 1e6) * 1000


def _read(operand: Operand, event: Event | None, context: Context) -> Any:
    if isinstance(operand, Const):
        return operand.value
    scope = context if operand.scope == "context" else event
    return _ABSENT if scope is None else scope.values.get(operand.key, _ABSENT)


def _require(operand: Operand, event: Event | None, context: Context) -> Any:
    value = _read(operand, event, context)
    if value is _ABSENT:
        raise ExpressionError("{}.{} is not set".format(*operand))
    return value


def _calculate(sum_: Arithmetic, event: Event | None, context: Context) -> Any:
    left, right = _require(sum_.left, event, context), _require(sum_.right, event, context)
    for number in (left, right):
        if type(number) not in (int, float):
            raise ExpressionError(f"`{sum_.op}`: got {type(number).__name__}, want a number")
    try:
        return _OPERATORS[sum_.op](left, right)
    except ZeroDivisionError:
        raise ExpressionError("division by zero") from None
    except OverflowError:
        raise ExpressionError(f"`{sum_.op}`: the result is too large for a float") from None
