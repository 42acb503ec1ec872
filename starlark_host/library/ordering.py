"""`sorted`, `min` and `max`."""

from collections.abc import Sequence

from cuebook.starlark_host.language.attributes import universal
from cuebook.starlark_host.language.calls import entry
from cuebook.starlark_host.language.comparison import compare
from cuebook.starlark_host.language.errors import StarlarkError
from cuebook.starlark_host.language.iteration import charge_slots, elements, iterate
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    MISSING,
    WORD_BITS,
    Callable,
    Collection,
    List,
    Value,
    new_list,
)

# Python sorts a run of this many in a few milliseconds, and the host can end a turn between runs.
_RUN = 1 << 14
_SMALL = 1 << WORD_BITS


def _items_and_keys(
    thread: Thread, name: str, iterable: Value, key: Callable
) -> tuple[Sequence[Value], Sequence[Value]]:
    items = tuple(elements(thread.meter, iterable, name))
    if key is MISSING:
        return items, items
    keys, code = new_list(), entry(key, 1)
    thread.scratch.append((iterable, items, keys))
    try:
        # Looping over `iterable` too locks it against the key function.
        for item, _ in zip(items, iterate(iterable), strict=False):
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
        return all(abs(key) < _SMALL for key in keys)  # which NaN is not
    if kinds == {tuple} and columns_too and len(set(map(len, keys))) == 1 and len(keys[0]) <= 4:
        columns = ([key[index] for key in keys] for index in range(len(keys[0])))
        return all(_python_agrees(meter, column, columns_too=False) for column in columns)
    return False


def _sort_by_python(meter: Meter, indices: range, keys: Sequence[Value]) -> list[int]:
    order: list[int] = []
    for start in range(0, len(indices), _RUN):
        run = indices[start : start + _RUN]
        meter.charge(len(run) * len(run).bit_length() // 8)
        order += sorted(run, key=keys.__getitem__)
    if len(order) > _RUN:
        meter.charge(len(order) * (len(order) // _RUN).bit_length() // 8)
        order.sort(key=keys.__getitem__)
    return order


def _merge_sort(meter: Meter, indices: range, keys: Sequence[Value]) -> list[int]:
    """Python's sort will not do: its comparisons, and so the steps, vary with the version."""
    if len(indices) < 2:
        return list(indices)
    middle = len(indices) // 2
    left, right = (_merge_sort(meter, half, keys) for half in (indices[:middle], indices[middle:]))
    merged, taken = [], 0
    for index in left:
        meter.charge(2)
        while taken < len(right) and compare(meter, keys[right[taken]], keys[index]) < 0:
            meter.charge(2)
            merged.append(right[taken])
            taken += 1
        merged.append(index)
    return merged + right[taken:]


@universal
def sorted_(
    thread: Thread, iterable: Collection, key: Callable = MISSING, reverse: bool = False
) -> List:
    meter = thread.meter
    items, keys = _items_and_keys(thread, "sorted", iterable, key)
    meter.charge(6)
    charge_slots(meter, 6 * len(items))
    # Reversing both before and after keeps equal elements in their order.
    direction = -1 if reverse else 1
    sort = _sort_by_python if _python_agrees(meter, keys) else _merge_sort
    order = sort(meter, range(len(keys))[::direction], keys)
    return new_list(map(items.__getitem__, order[::direction]))


def _extreme(thread: Thread, name: str, args: tuple[Value, ...], key: Callable) -> Value:
    if not args:
        raise StarlarkError(f"{name}: needs at least one positional argument")
    if key is MISSING and len(args) == 2:
        first, second = args
        if type(first) is type(second) is int and first.bit_length() <= WORD_BITS:
            return first if (first > second) is (name == "max") else second
    meter = thread.meter
    iterable = args[0] if len(args) == 1 else args
    items, keys = _items_and_keys(thread, name, iterable, key)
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
