"""`sorted`, `min` and `max`."""

from collections.abc import Sequence
from functools import cmp_to_key
from itertools import chain

from cuebook.starlark_host.language.attributes import universal
from cuebook.starlark_host.language.calls import entry
from cuebook.starlark_host.language.comparison import compare
from cuebook.starlark_host.language.errors import StarlarkError
from cuebook.starlark_host.language.iteration import charge_slots, elements, iterate
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.numbers import WORD
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    MISSING,
    Callable,
    Collection,
    List,
    Value,
    new_list,
)

# Python sorts a run of this many in a few milliseconds, and the host can end a turn between runs.
_RUN = 1 << 14


def _items_and_keys(thread: Thread, iterable: Value, key: Callable) -> tuple[List, List]:
    items = new_list(elements(thread.meter, iterable))
    if key is MISSING:
        return items, items
    charge_slots(thread.meter, len(items))
    keys, code = new_list(), entry(key, 1)
    thread.scratch.append((iterable, items, keys))
    try:
        for item in iterate(iterable):  # which locks it against the key function
            thread.meter.charge(1)
            keys.append(code(thread, item))
    finally:
        thread.scratch.pop()
    return items, keys


def _python_agrees(meter: Meter, keys: Sequence[Value], *, columns_too: bool = True) -> bool:
    """Whether Python orders these as Starlark does, and in a short time for each pair."""
    meter.charge(2 + 4 * len(keys) // SCANNED_PER_STEP)
    kinds = set(map(type, keys))
    if kinds == {str}:
        return max(map(len, keys)) <= 8 * SHORT
    if kinds <= {int, float}:
        return all(-WORD < key < WORD for key in keys)
    if kinds == {tuple} and columns_too and len(set(map(len, keys))) == 1 and len(keys[0]) <= 4:
        columns = ([key[index] for key in keys] for index in range(len(keys[0])))
        return all(_python_agrees(meter, column, columns_too=False) for column in columns)
    return False


@universal
def sorted_(
    thread: Thread, iterable: Collection, key: Callable = MISSING, reverse: bool = False
) -> List:
    meter = thread.meter
    items, keys = _items_and_keys(thread, iterable, key)
    charge_slots(meter, 6 * len(items))
    if not _python_agrees(meter, keys):

        def order(left: Value, right: Value) -> int:
            meter.charge(2)
            return compare(meter, left, right)

        keys = new_list(map(cmp_to_key(order), keys))
    runs = []
    for start in range(0, len(keys), _RUN):
        indices = range(start, min(start + _RUN, len(keys)))
        meter.charge(len(indices) * len(indices).bit_length() // 8)
        runs.append(sorted(indices, key=keys.__getitem__, reverse=reverse))
    meter.charge(len(keys) * (len(runs) - 1).bit_length() // 8)
    merged = (
        sorted(chain(*runs), key=keys.__getitem__, reverse=reverse) if runs[1:] else chain(*runs)
    )
    return new_list(map(items.__getitem__, merged))


def _extreme(thread: Thread, name: str, args: tuple[Value, ...], key: Callable) -> Value:
    if not args:
        raise StarlarkError(f"{name}: needs at least one positional argument")
    meter = thread.meter
    iterable = args[0] if len(args) == 1 else args
    if key is MISSING:
        items = keys = elements(meter, iterable, name)
    else:
        items, keys = _items_and_keys(thread, iterable, key)
    if not items:
        raise StarlarkError(f"{name}: the sequence is empty")
    if len(keys) > 8 and _python_agrees(meter, keys):
        return items[keys.index(max(keys) if name == "max" else min(keys))]
    operator, sign = (">", 1) if name == "max" else ("<", -1)
    best = 0
    for index in range(1, len(keys)):
        meter.charge(2)
        if compare(meter, keys[index], keys[best], operator) * sign > 0:
            best = index
    return items[best]


@universal
def min_(thread: Thread, /, *args: Value, key: Callable = MISSING) -> Value:
    return _extreme(thread, "min", args, key)


@universal
def max_(thread: Thread, /, *args: Value, key: Callable = MISSING) -> Value:
    return _extreme(thread, "max", args, key)
