"""`sorted`, `min` and `max`."""

from collections.abc import Sequence
from operator import itemgetter

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.attributes import universal
from cuebook.starlark_host.language.calls import entry
from cuebook.starlark_host.language.comparison import compare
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
_FEW = 8


def _items_and_keys(
    thread: Thread, name: str, iterable: Value, key: Callable
) -> tuple[Sequence[Value], Sequence[Value]]:
    meter = thread.meter
    items = tuple(elements(meter, iterable, name))
    if key is MISSING:
        return items, items
    keys, code = new_list(), entry(key, 1)
    thread.scratch.append((iterable, items, keys))
    try:
        for item in iterate(iterable):  # which locks it against the key function
            meter.fuel -= 1
            if meter.fuel < 0:
                meter.refuel()
            keys.append(code(thread, item))
    finally:
        thread.scratch.pop()
    return items, keys


def _are_plain(values: Sequence[Value]) -> bool:
    """Whether they are all fairly short strings, or all small ints and floats other than NaN."""
    are_strings = bool(values) and type(values[0]) is str
    for value in values:
        if are_strings:
            if type(value) is not str or len(value) > 8 * SHORT:
                return False
        elif type(value) is int:
            if value.bit_length() > WORD_BITS:
                return False
        elif type(value) is not float or value != value:
            return False
    return True


def _python_agrees(meter: Meter, keys: Sequence[Value]) -> bool:
    """Whether Python orders these as Starlark does, and in a short time for each pair."""
    steps = 2 + 4 * len(keys) // SCANNED_PER_STEP
    meter.charge(steps)
    if not keys or type(keys[0]) is not tuple:
        return _are_plain(keys)
    if set(map(type, keys)) != {tuple} or len(keys[0]) > 4 or len(set(map(len, keys))) > 1:
        return False
    meter.charge(steps * len(keys[0]))
    return all(_are_plain([*map(itemgetter(index), keys)]) for index in range(len(keys[0])))


def _is_few_and_plain(iterable: Value) -> bool:
    kind = type(iterable)
    return (kind is tuple or kind is List) and 0 < len(iterable) <= _FEW and _are_plain(iterable)


def _charge_sort(meter: Meter, count: int, runs: int) -> None:
    meter.charge(count * runs.bit_length() // 8)


def _sort_by_python(meter: Meter, indices: range, keys: Sequence[Value]) -> list[int]:
    order: list[int] = []
    for start in range(0, len(indices), _RUN):
        run = indices[start : start + _RUN]
        _charge_sort(meter, len(run), len(run))
        order += sorted(run, key=keys.__getitem__)
    if len(order) > _RUN:
        _charge_sort(meter, len(order), len(order) // _RUN)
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
    if key is MISSING and _is_few_and_plain(iterable):
        few = new_list(iterable)
        meter.charge(2 + len(few))
        few.sort(reverse=reverse)
        return few
    items, keys = _items_and_keys(thread, "sorted", iterable, key)
    meter.charge(6)
    charge_slots(meter, 6 * len(items))
    agrees = _python_agrees(meter, keys)
    if agrees and key is MISSING and len(items) <= _RUN:
        _charge_sort(meter, len(items), len(items))
        return new_list(sorted(items, reverse=reverse))
    # Reversing both before and after keeps equal elements in their order.
    direction = -1 if reverse else 1
    order = (_sort_by_python if agrees else _merge_sort)(meter, range(len(keys))[::direction], keys)
    return new_list([items[index] for index in order[::direction]])


def _extreme(thread: Thread, name: str, args: tuple[Value, ...], key: Callable) -> Value:
    if not args:
        raise StarlarkError(f"{name}: needs at least one positional argument")
    if key is MISSING and len(args) == 2:
        first, second = args
        if type(first) is type(second) is int and first.bit_length() <= WORD_BITS:
            return first if (first > second) is (name == "max") else second
    iterable = args[0] if len(args) == 1 else args
    if key is MISSING and _is_few_and_plain(iterable):
        thread.meter.fuel -= len(iterable) // 2  # which the next statement checks
        return max(iterable) if name == "max" else min(iterable)
    meter = thread.meter
    items, keys = _items_and_keys(thread, name, iterable, key)
    if not items:
        raise StarlarkError(f"{name}: the sequence is empty")
    if len(keys) > _FEW and _python_agrees(meter, keys):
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
