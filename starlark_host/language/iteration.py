"""Looping over values, which locks them against change for as long as the loop lasts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.census import NUMBER_BYTES, SLOT_BYTES, TEXT_BYTES
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, Meter
from cuebook.starlark_host.language.values import (
    FROZEN,
    ITERABLE,
    Dict,
    Elements,
    Key,
    List,
    Set,
    Table,
    Value,
    refusal,
    type_name,
)

FREE_SLOTS = 8
"""A step covers a list or tuple of this many elements."""

_LOCKABLE = frozenset([List, Dict, Set])


def lock(value: Value) -> Iterable[Value]:
    """What a `for` loops over. The caller charges for each element taken, and then `unlock`s."""
    kind = type(value)
    if kind in _LOCKABLE:
        if value.locks != FROZEN:
            value.locks += 1
        if kind is not List and not value.plain:
            return (key.value if type(key) is Key else key for key in value)
    elif kind is not tuple and kind is not range and not isinstance(value, Elements):
        raise _not_iterable(value, "for loop")
    return value  # type: ignore[no-any-return]


def unlock(value: Value) -> None:
    if type(value) in _LOCKABLE and value.locks != FROZEN:
        value.locks -= 1


def iterate(value: Value) -> Iterable[Value]:
    """The same as `lock`, but it unlocks by itself."""
    return chain.from_iterable(_locked(value)) if type(value) in _LOCKABLE else lock(value)


def _locked(container: List | Table) -> Iterator[Iterable[Value]]:
    # However a loop ends, Python drops its iterator at once, which closes this generator.
    items = lock(container)
    try:
        yield items
    finally:
        unlock(container)


def elements(meter: Meter, value: Value, role: str = "argument") -> Sequence[Value]:
    """All the elements, with one copy of them paid for. A list or tuple comes back itself."""
    if type(value) is List or type(value) is tuple:
        if len(value) > FREE_SLOTS:
            charge_slots(meter, len(value))
        return value
    if not isinstance(value, ITERABLE):
        raise _not_iterable(value, role)
    count = len(value)
    each = 0 if isinstance(value, Table) else NUMBER_BYTES if type(value) is range else TEXT_BYTES
    meter.allocate(count * (SLOT_BYTES + each))
    meter.charge(1 + count // 4)
    return value.elements() if isinstance(value, Table) else list(value)


def charge_slots(meter: Meter, count: int) -> None:
    """Pay for copying `count` elements into a list or tuple."""
    if count > FREE_SLOTS:
        meter.allocate(count * SLOT_BYTES)
        meter.charge(count // (2 * SCANNED_PER_STEP))


def unpack(
    meter: Meter, value: Value, count: int, role: str = "sequence assignment"
) -> Sequence[Value]:
    """The elements to assign to `count` targets."""
    if type(value) is tuple and len(value) == count:
        return value
    if isinstance(value, ITERABLE) and len(value) != count:
        many = "many" if len(value) > count else "few"
        raise StarlarkError(f"too {many} values to unpack (got {len(value)}, want {count})")
    return elements(meter, value, role)


def _not_iterable(value: Value, role: str) -> StarlarkError:
    hint = " (use .elems())" if type(value) in (str, bytes) else ""
    return refusal(f"{role}: got {type_name(value)}, want iterable{hint}", value)
