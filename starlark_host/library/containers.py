"""The methods of lists, dicts and sets."""

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language import operators, tables
from cuebook.starlark_host.language.attributes import method_of, universal
from cuebook.starlark_host.language.comparison import find, is_subset
from cuebook.starlark_host.language.indexing import checked_index, missing_key, span
from cuebook.starlark_host.language.iteration import charge_slots, elements, iterate, unpack
from cuebook.starlark_host.language.keys import key_of, key_to_insert
from cuebook.starlark_host.language.meter import SHORT, Meter
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    ITERABLE,
    MISSING,
    WORD_BITS,
    Collection,
    Dict,
    List,
    Set,
    Table,
    Value,
    check_mutable,
    new_dict,
    new_list,
    new_set,
    plain_dict,
    type_name,
    wrong_argument,
)
from cuebook.starlark_host.library.builtins import charge_rows

_SHIFTED_PER_STEP = 1024


@method_of(List)
@method_of(Dict)
@method_of(Set)
def clear(container: List | Table, thread: Thread, /) -> None:
    check_mutable(container, "clear")
    container.clear()


@method_of(List)
def append(items: List, thread: Thread, x: Value, /) -> None:
    if items.locks:
        check_mutable(items, "append to")
    items.append(x)


@method_of(List)
def extend(items: List, thread: Thread, iterable: Collection, /) -> None:
    operators.extend(thread.meter, items, iterable)


@method_of(List)
def insert(items: List, thread: Thread, index: int, x: Value, /) -> None:
    index = min(max(index + len(items) if index < 0 else index, 0), len(items))
    thread.meter.charge(1 + 4 * (len(items) - index) // _SHIFTED_PER_STEP)
    check_mutable(items, "insert into")
    items.insert(index, x)


def _position(meter: Meter, name: str, items: List, x: Value, within: range) -> int:
    found = find(meter, items, x, within.start, within.stop)
    if found < 0:
        raise StarlarkError(f"{name}: {brief(x)} not in list")
    return found


@method_of(List)
def index(items: List, thread: Thread, x: Value, start: Value = None, end: Value = None, /) -> int:
    return _position(thread.meter, "index", items, x, span(len(items), start, end))


@method_of(List, "pop")
def list_pop(items: List, thread: Thread, index: int = -1, /) -> Value:
    if items.locks:
        check_mutable(items, "pop from")
    if index == -1 and items:
        return items.pop()
    index = checked_index(items, index)
    item = items.pop(index)
    thread.meter.charge((len(items) - index) // _SHIFTED_PER_STEP)
    return item


@method_of(List, "remove")
def list_remove(items: List, thread: Thread, x: Value, /) -> None:
    check_mutable(items, "remove from")
    list_pop(items, thread, _position(thread.meter, "remove", items, x, range(len(items))))


@method_of(Dict)
def get(entries: Dict, thread: Thread, key: Value, default: Value = None, /) -> Value:
    if (type(key) is str and len(key) <= SHORT) or (
        type(key) is int and key.bit_length() <= WORD_BITS
    ):
        return entries.get(key, default)
    return entries.get(key_of(thread.meter, key), default)


@method_of(Dict)
def keys(entries: Dict, thread: Thread, /) -> List:
    return new_list(elements(thread.meter, entries))


@method_of(Dict)
def values(entries: Dict, thread: Thread, /) -> List:
    charge_slots(thread.meter, len(entries))
    return new_list(entries.values())


@method_of(Dict)
def items(entries: Dict, thread: Thread, /) -> List:
    charge_rows(thread.meter, len(entries), 2)
    return entries.pairs()


@method_of(Dict)
def setdefault(entries: Dict, thread: Thread, key: Value, default: Value = None, /) -> Value:
    key = key_to_insert(thread.meter, entries, key)
    if entries.locks and key not in entries:
        check_mutable(entries, "insert into")
    return entries.setdefault(key, default)


def _take(meter: Meter, table: Table, element: Value) -> Value:
    meter.fuel -= 2  # which the next statement checks
    key = key_of(meter, element)
    if table.locks:
        check_mutable(table, "delete from")
    return table.take(key)


def _first(name: str, table: Table) -> Value:
    if not table:
        raise StarlarkError(f"{name}: empty {type_name(table)}")
    return next(iter(iterate(table)))


@method_of(Dict, "pop")
def dict_pop(entries: Dict, thread: Thread, key: Value, default: Value = MISSING, /) -> Value:
    value = _take(thread.meter, entries, key)
    if value is MISSING and default is MISSING:
        raise missing_key(entries, key, "pop: ")
    return default if value is MISSING else value


@method_of(Dict)
def popitem(entries: Dict, thread: Thread, /) -> tuple[Value, Value]:
    key = _first("popitem", entries)
    return key, _take(thread.meter, entries, key)


@method_of(Dict, "update")
def dict_update(entries: Dict, thread: Thread, pairs: Collection = (), /, **kwargs: Value) -> None:
    meter = thread.meter
    if type(pairs) is not Dict:
        rows = elements(meter, pairs)
        tables.charge_entries(meter, len(rows))
        unpacked = (unpack(meter, row, 2, "a dict's key and value") for row in rows)
        pairs = new_dict((key_of(meter, key), value) for key, value in unpacked)
    tables.merge(meter, entries, pairs)
    if kwargs:
        tables.merge(meter, entries, new_dict(kwargs))


@universal
def dict_(thread: Thread, pairs: Collection = (), /, **kwargs: Value) -> Dict:
    made = plain_dict()
    if type(pairs) is Dict and not kwargs:
        return tables.merge(thread.meter, made, pairs)
    dict_update(made, thread, pairs, **kwargs)
    return made


@method_of(Set)
def add(members: Set, thread: Thread, x: Value, /) -> None:
    key = key_to_insert(thread.meter, members, x)
    if members.locks:
        check_mutable(members, "insert into")
    members[key] = None


@method_of(Set)
def discard(members: Set, thread: Thread, x: Value, /) -> None:
    _take(thread.meter, members, x)


@method_of(Set, "remove")
def set_remove(members: Set, thread: Thread, x: Value, /) -> None:
    if _take(thread.meter, members, x) is MISSING:
        raise StarlarkError(f"remove: {brief(x)} not in set")


@method_of(Set, "pop")
def set_pop(members: Set, thread: Thread, /) -> Value:
    first = _first("pop", members)
    _take(thread.meter, members, first)
    return first


def _add_all(meter: Meter, name: str, members: Set, iterables: tuple[Value, ...]) -> Set:
    for position, iterable in enumerate(iterables, 1):
        if not isinstance(iterable, ITERABLE):
            raise wrong_argument(name, str(position), iterable, "iterable")
        added = tables.keys_of(meter, iterable)
        check_mutable(members, "insert into")
        members.update(dict.fromkeys(added))
    return members


@method_of(Set, "update")
def set_update(members: Set, thread: Thread, /, *iterables: Value) -> None:
    _add_all(thread.meter, "update", members, iterables)


@method_of(Set)
def union(members: Set, thread: Thread, /, *iterables: Value) -> Set:
    tables.charge_entries(thread.meter, len(members))
    return _add_all(thread.meter, "union", new_set(members), iterables)


@method_of(Set)
def intersection(members: Set, thread: Thread, other: Collection, /) -> Set:
    return tables.intersection(thread.meter, members, other)


@method_of(Set)
def difference(members: Set, thread: Thread, other: Collection, /) -> Set:
    return tables.difference(thread.meter, members, other)


@method_of(Set)
def symmetric_difference(members: Set, thread: Thread, other: Collection, /) -> Set:
    return tables.symmetric_difference(thread.meter, members, other)


@method_of(Set)
def issubset(members: Set, thread: Thread, other: Collection, /) -> bool:
    return is_subset(thread.meter, members, new_set(tables.keys_of(thread.meter, other)))


@method_of(Set)
def issuperset(members: Set, thread: Thread, other: Collection, /) -> bool:
    return is_subset(thread.meter, new_set(tables.keys_of(thread.meter, other)), members)
