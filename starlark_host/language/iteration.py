"""Looping over values, which locks them against change for as long as the loop lasts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cuebook.starlark_host.language.census import NUMBER_BYTES, SLOT_BYTES, TEXT_BYTES
from cuebook.starlark_host.language.errors import StarlarkError
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, Meter
from cuebook.starlark_host.language.values import (
    FROZEN,
    ITERABLE,
    Dict,
    Elements,
    Key,
    List,
    Table,
    Value,
    refusal,
    type_name,
)

FREE_SLOTS = 8
"""A step covers a list or tuple of this many elements."""

_WORTH_CHAINING = 8


def iterate(value: Value) -> Iterable[Value]:
    """What a `for` loops over. The caller charges for each element that it takes."""
    kind = type(value)
    if kind is List or (kind is Dict and value.plain):
        if value.locks == FROZEN:
            return value  # type: ignore[no-any-return]
        if len(value) < _WORTH_CHAINING:
            return _locked(value, value)
        return chain.from_iterable(_locked(value, (value,)))  # which resumes it only at the end
    if kind is range or kind is tuple:
        return value  # type: ignore[no-any-return]
    if isinstance(value, Table):
        return _locked(value, None)
    if isinstance(value, Elements):
        return value
    raise _not_iterable(value, "for loop")


def _locked(container: List | Table, items: Iterable[Value] | None) -> Iterator[Value]:
    """`items`, or else the keys of `container`, which cannot change meanwhile."""
    # However a loop ends, Python drops its iterator at once, which closes this generator.
    if container.locks != FROZEN:
        container.locks += 1
    try:
        if items is not None:
            yield from items
        else:
            for key in container:
                yield key.value if type(key) is Key else key
    finally:
        if container.locks != FROZEN:
            container.locks -= 1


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
