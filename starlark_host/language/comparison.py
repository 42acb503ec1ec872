"""Equality and order.

Unlike in Python, a bool is not a number, and floats are totally ordered: NaN equals itself and
is greater than everything else.
"""

from collections.abc import Sequence

from cuebook.starlark_host.errors import StarlarkError, past_limit
from cuebook.starlark_host.language.keys import key_of
from cuebook.starlark_host.language.meter import BYTES_PER_STEP, SCANNED_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.values import (
    MISSING,
    WORD_BITS,
    Dict,
    HostValue,
    List,
    Set,
    Table,
    Value,
    refusal,
    type_name,
)

_NUMBERS = (int, float)


def equal(meter: Meter, left: Value, right: Value, depth: int = 0) -> bool:
    kind = type(left)
    if kind is not type(right):
        return kind in _NUMBERS and type(right) in _NUMBERS and left == right
    if kind is str or kind is bytes:
        if len(left) > SHORT and len(left) == len(right):
            meter.charge(len(left) // BYTES_PER_STEP)
    elif kind is int:
        if left.bit_length() > WORD_BITS:
            meter.charge(left.bit_length() // BYTES_PER_STEP // 2)
    elif kind is float:
        return bool(left == right or (left != left and right != right))
    elif kind is List or kind is tuple:
        return len(left) == len(right) and _first_difference(meter, left, right, depth) is None
    elif kind is Dict or kind is Set:
        return len(left) == len(right) and _entries_within(meter, left, right, depth)
    return bool(left == right)


def _check_depth(meter: Meter, depth: int) -> None:
    if depth >= meter.limits.nesting:
        what = "the values are nested too deeply to compare, or contain themselves"
        raise past_limit(what, "nesting", meter.limits.nesting)


def _first_difference(
    meter: Meter, left: Sequence[Value], right: Sequence[Value], depth: int
) -> int | None:
    _check_depth(meter, depth)
    meter.charge(3)
    for index, (mine, theirs) in enumerate(zip(left, right, strict=False)):
        meter.charge(1)
        if not equal(meter, mine, theirs, depth + 1):
            return index
    return None


def _entries_within(meter: Meter, left: Table, right: Table, depth: int) -> bool:
    _check_depth(meter, depth)
    meter.charge(3 + 2 * len(left))
    for key, value in zip(left.elements(), list(left.values()), strict=True):
        other = right.get(key_of(meter, key), MISSING)
        if other is MISSING or not equal(meter, value, other, depth + 1):
            return False
    return True


def is_subset(meter: Meter, left: Set, right: Set) -> bool:
    return len(left) <= len(right) and _entries_within(meter, left, right, 0)


def compare(meter: Meter, left: Value, right: Value, operator: str = "<", depth: int = 0) -> int:
    """Negative, zero or positive. For two sets, any number that answers `operator` rightly."""
    kind, other_kind = type(left), type(right)
    if kind in _NUMBERS and other_kind in _NUMBERS:
        if equal(meter, left, right):
            return 0
        return -1 if left < right or right != right else 1
    if kind is other_kind:
        if kind is str or kind is bytes:
            if len(left) > SHORT:
                meter.charge(min(len(left), len(right)) // BYTES_PER_STEP)
            return -1 if left < right else int(left != right)
        if kind is bool:
            return int(left - right)
        if kind is List or kind is tuple:
            index = _first_difference(meter, left, right, depth)
            if index is None:
                return len(left) - len(right)
            return compare(meter, left[index], right[index], operator, depth + 1)
        if kind is Set:
            return _compare_sets(meter, left, right, operator)
        if isinstance(left, HostValue) and (rank := left.rank()) is not None:
            return int(rank - right.rank())
    raise _unordered(left, right, operator)


def _compare_sets(meter: Meter, left: Set, right: Set, operator: str) -> int:
    if operator.startswith("<"):
        return len(left) - len(right) if is_subset(meter, left, right) else 1
    return len(left) - len(right) if is_subset(meter, right, left) else -1


def _unordered(left: Value, right: Value, operator: str) -> StarlarkError:
    operation = f"{type_name(left)} {operator} {type_name(right)}"
    return refusal(f"unsupported comparison: {operation}", left, right)


def find(meter: Meter, items: Sequence[Value], wanted: Value, start: int, end: int) -> int:
    """The index of the first of `items[start:end]` that equals `wanted`, or -1."""
    kind = type(wanted)
    if (kind is str and len(wanted) <= SHORT) or (
        kind is int and 1 < wanted.bit_length() <= WORD_BITS
    ):
        # Python agrees on what these equal.
        try:
            found = items.index(wanted, start, end)
        except ValueError:
            found = -1
        meter.charge(max(0, (end if found < 0 else found) - start) * 4 // SCANNED_PER_STEP + 1)
        return found
    for index in range(start, end):
        meter.charge(1)
        if index < len(items) and equal(meter, items[index], wanted):
            return index
    return -1
