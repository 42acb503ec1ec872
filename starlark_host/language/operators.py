"""The unary and binary operators. Each takes the meter first, and pays before it allocates."""

import operator as python
from collections.abc import Callable
from math import floor, fmod, isfinite, isinf, nan
from typing import Final

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.census import text_bytes
from cuebook.starlark_host.language.comparison import compare, equal, find
from cuebook.starlark_host.language.interpolation import interpolate
from cuebook.starlark_host.language.iteration import charge_slots, elements
from cuebook.starlark_host.language.keys import Unhashable, key_of
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.numbers import (
    charge_linear,
    charge_quadratic,
    check_int_bits,
    too_large_for_float,
)
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.sensitive import SensitiveString
from cuebook.starlark_host.language.tables import SET_OPERATORS, dict_union, merge
from cuebook.starlark_host.language.values import (
    ITERABLE,
    MODEST_BITS,
    WORD_BITS,
    Dict,
    HostValue,
    List,
    Set,
    Value,
    check_mutable,
    new_list,
    refusal,
    type_name,
)

Operator = Callable[[Meter, Value, Value], Value]

_NUMBERS = (int, float)
_SEQUENCES = (str, List, tuple, bytes)
_LONGEST_SHIFT = 511
_EXACT = 1 << 53  # a smaller int is a float too


def _floored_quotient(left: float, right: float) -> float:
    quotient = left / right
    return float(floor(quotient)) if quotient and isfinite(quotient) else quotient


def _floored_remainder(left: float, right: float) -> float:
    remainder = nan if isinf(left) else fmod(left, right)
    return remainder + right if remainder and (left < 0) != (right < 0) else remainder


_ON_FLOATS: dict[str, Callable[[float, float], float]] = {
    "+": python.add,
    "-": python.sub,
    "*": python.mul,
    "/": python.truediv,
    "//": _floored_quotient,
    "%": _floored_remainder,
}
_ON_INTS: dict[str, Callable[[int, int], int]] = {
    "+": python.add,
    "-": python.sub,
    "*": python.mul,
    "//": python.floordiv,
    "%": python.mod,
    "&": python.and_,
    "|": python.or_,
    "^": python.xor,
    "<<": python.lshift,
    ">>": python.rshift,
}


def _general(meter: Meter, operator: str, left: Value, right: Value) -> Value:
    """Every arithmetic operator, on everything but sequences."""
    kind, other_kind = type(left), type(right)
    if (kind is int or kind is float) and (other_kind is int or other_kind is float):
        if not right and operator in ("/", "//", "%"):
            raise StarlarkError("modulo by zero" if operator == "%" else "division by zero")
        if kind is int and other_kind is int and operator != "/":
            return _on_ints(meter, operator, left, right)
        if operator in _ON_FLOATS:
            try:
                return _ON_FLOATS[operator](float(left), float(right))
            except OverflowError:
                raise too_large_for_float() from None
    elif kind is Set and other_kind is Set and operator in SET_OPERATORS:
        return SET_OPERATORS[operator](meter, left, right)
    elif kind is Dict and other_kind is Dict and operator == "|":
        return dict_union(meter, left, right)
    for host, other, reflected in ((left, right, False), (right, left, True)):
        if isinstance(host, HostValue):
            result = host.binary(meter, operator, other, reflected)
            if result is not NotImplemented:
                return result
    raise _unknown(operator, left, right)


def _unknown(operator: str, left: Value, right: Value) -> StarlarkError:
    operation = f"{type_name(left)} {operator} {type_name(right)}"
    return refusal(f"unknown binary op: {operation}", left, right)


def _on_ints(meter: Meter, operator: str, left: int, right: int) -> int:
    if operator in ("<<", ">>"):
        if right < 0:
            raise StarlarkError(f"negative shift count: {brief(right)}")
        if right > (_LONGEST_SHIFT if operator == "<<" else 1 << 31):
            raise StarlarkError(f"shift count too large: {brief(right)}")
    bits, other_bits = left.bit_length(), right.bit_length()
    if bits <= MODEST_BITS and other_bits <= MODEST_BITS:
        return _ON_INTS[operator](left, right)
    meter.charge(2)
    if operator in ("*", "//", "%"):
        check_int_bits(bits + other_bits - 1 if operator == "*" else 0)
        charge_quadratic(meter, bits, other_bits)
    else:
        charge_linear(meter, max(bits, other_bits))
    result = _ON_INTS[operator](left, right)
    check_int_bits(result.bit_length())
    return result


def add(meter: Meter, left: Value, right: Value) -> Value:
    kind = type(left)
    if kind is type(right):
        if kind is str or kind is bytes:
            size = len(left) + len(right)
            if size > SHORT:
                narrow = kind is bytes or (left.isascii() and right.isascii())
                meter.allocate(size if narrow else 4 * size)
            return left + right
        if kind is float:
            return left + right
        if kind is List or kind is tuple:
            charge_slots(meter, len(left) + len(right))
            if kind is tuple:
                return left + right
            joined = new_list(left)
            joined += right
            return joined
    return _general(meter, "+", left, right)


def multiply(meter: Meter, left: Value, right: Value) -> Value:
    kind, other_kind = type(left), type(right)
    if kind is float and (other_kind is float or (other_kind is int and -_EXACT < right < _EXACT)):
        return left * right
    if kind is int and other_kind is float and -_EXACT < left < _EXACT:
        return left * right
    if other_kind is int and kind in _SEQUENCES:
        return _repeat(meter, left, right)
    if kind is int and other_kind in _SEQUENCES:
        return _repeat(meter, right, left)
    return _general(meter, "*", left, right)


def _repeat(meter: Meter, sequence: Value, count: int) -> Value:
    count = max(count, 0) if sequence else 0
    if isinstance(sequence, str | bytes):
        meter.allocate(text_bytes(sequence) * count)
    else:
        charge_slots(meter, len(sequence) * count)
    if type(sequence) is not List:
        return sequence * count
    repeated = new_list(sequence if count else ())
    repeated *= count
    return repeated


def modulo(meter: Meter, left: Value, right: Value) -> Value:
    if type(left) is str:
        return interpolate(meter, left, right)
    return _general(meter, "%", left, right)


def contains(meter: Meter, item: Value, container: Value) -> bool:
    """`item in container`."""
    kind, item_kind = type(container), type(item)
    if kind is Dict or kind is Set:
        if (item_kind is str and len(item) <= SHORT) or (
            item_kind is int and item.bit_length() <= WORD_BITS
        ):
            return item in container
        try:
            return key_of(meter, item) in container
        except Unhashable:
            if kind is Set or item_kind is SensitiveString:
                raise
            return False
    if kind is List or kind is tuple:
        return find(meter, container, item, 0, len(container)) >= 0
    if kind is range and item_kind in _NUMBERS:
        return abs(item) < 1 << 64 and item == int(item) and int(item) in container
    if kind is bytes and item_kind is int:
        if not 0 <= item < 256:
            raise StarlarkError(f"int in bytes: {brief(item)} out of range")
    elif kind is not item_kind or kind not in (str, bytes):
        raise _unknown("in", item, container)
    found: int = container.find(item)
    if len(container) > SHORT:
        searched = len(container) if found < 0 else found + (1 if item_kind is int else len(item))
        meter.charge(searched // CHARS_PER_STEP)
    return found >= 0


def extend(meter: Meter, target: List, iterable: Value) -> None:
    items = elements(meter, iterable)
    check_mutable(target, "extend")
    target.extend(items if items is not target else list(items))


def add_in_place(meter: Meter, left: Value, right: Value) -> Value:
    if type(left) is List and isinstance(right, ITERABLE):
        extend(meter, left, right)
        return left
    return add(meter, left, right)


def or_in_place(meter: Meter, left: Value, right: Value) -> Value:
    if type(left) is Dict and type(right) is Dict:
        check_mutable(left, "insert into")
        return merge(meter, left, right)
    return _general(meter, "|", left, right)


def unary(meter: Meter, operator: str, operand: Value) -> Value:
    kind = type(operand)
    if kind is int or (kind is float and operator != "~"):
        if kind is int and operand.bit_length() > WORD_BITS:
            charge_linear(meter, operand.bit_length())
        return -operand if operator == "-" else ~operand if operator == "~" else operand
    if isinstance(operand, HostValue) and (result := operand.unary(operator)) is not NotImplemented:
        return result
    raise refusal(f"unknown unary op: {operator} {type_name(operand)}", operand)


def _arithmetic(operator: str) -> Operator:
    on_floats, divides = _ON_FLOATS.get(operator), operator == "/"

    def apply(meter: Meter, left: Value, right: Value) -> Value:
        kind, other_kind = type(left), type(right)
        if (
            (kind is float or (kind is int and divides and -_EXACT < left < _EXACT))
            and (other_kind is float or (other_kind is int and -_EXACT < right < _EXACT))
            and right
            and on_floats
        ):
            return on_floats(left, right)
        return _general(meter, operator, left, right)

    return apply


def _ordering(operator: str, holds: Callable[[Value, Value], bool]) -> Operator:
    def apply(meter: Meter, left: Value, right: Value) -> bool:
        if type(left) is str and type(right) is str and len(left) <= SHORT:
            return holds(left, right)
        return holds(compare(meter, left, right, operator), 0)

    return apply


BINARY: Final[dict[str, Operator]] = {
    **{operator: _arithmetic(operator) for operator in ("-", "/", "//", "&", "|", "^", "<<", ">>")},
    "+": add,
    "*": multiply,
    "%": modulo,
    "==": equal,
    "!=": lambda meter, left, right: not equal(meter, left, right),
    "<": _ordering("<", python.lt),
    "<=": _ordering("<=", python.le),
    ">": _ordering(">", python.gt),
    ">=": _ordering(">=", python.ge),
}
AUGMENTED: Final = BINARY | {"+": add_in_place, "|": or_in_place}
