"""Operations on whole dicts and sets, which operators and methods share."""

from collections.abc import Callable, Hashable, Iterable

from cuebook.starlark_host.language.census import ENTRY_BYTES
from cuebook.starlark_host.language.iteration import FREE_SLOTS, elements
from cuebook.starlark_host.language.keys import key_of
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.values import (
    Dict,
    Set,
    Table,
    Value,
    check_mutable,
    new_dict,
    new_set,
)


def charge_entries(meter: Meter, count: int) -> None:
    """Pay for putting `count` keys into a table."""
    if count > FREE_SLOTS:
        meter.allocate(count * ENTRY_BYTES)
    meter.charge(2 + count)


def keys_of(meter: Meter, iterable: Value) -> list[Hashable]:
    """Keys for the elements of any iterable, with their insertion into a table paid for."""
    items = elements(meter, iterable)
    charge_entries(meter, len(items))
    return [key_of(meter, item) for item in items]


def merge(meter: Meter, target: Dict, source: Dict) -> Dict:
    """Put the entries of `source` into `target`."""
    entries: Iterable[tuple[Hashable, Value]] | Dict = source
    if source.plain:
        charge_entries(meter, len(source))
    else:
        values = list(source.values())
        entries = zip(keys_of(meter, source), values, strict=False)
    if source:
        if target.locks:
            check_mutable(target, "insert into")
        target.plain &= source.plain
    target.update(entries)
    return target


def dict_union(meter: Meter, left: Dict, right: Dict) -> Dict:
    charge_entries(meter, len(left))
    return merge(meter, new_dict(left), right)


def _select(meter: Meter, table: Table, other: Value, wanted: bool) -> Iterable[Hashable]:
    others = set(keys_of(meter, other))
    return [key for key in keys_of(meter, table) if (key in others) is wanted]


def union(meter: Meter, left: Set, right: Value) -> Set:
    return new_set(keys_of(meter, left) + keys_of(meter, right))


def intersection(meter: Meter, left: Set, right: Value) -> Set:
    return new_set(_select(meter, left, right, wanted=True))


def difference(meter: Meter, left: Set, right: Value) -> Set:
    return new_set(_select(meter, left, right, wanted=False))


def symmetric_difference(meter: Meter, left: Set, right: Value) -> Set:
    others = new_set(keys_of(meter, right))
    return union(meter, difference(meter, left, others), difference(meter, others, left))


SET_OPERATORS: dict[str, Callable[[Meter, Set, Value], Set]] = {
    "|": union,
    "&": intersection,
    "-": difference,
    "^": symmetric_difference,
}
