"""The builtin functions that are neither conversions nor about order."""

from typing import NoReturn

from cuebook.starlark_host.errors import StarlarkError, shorten
from cuebook.starlark_host.language import attributes
from cuebook.starlark_host.language.attributes import universal
from cuebook.starlark_host.language.census import CONTAINER_BYTES, NUMBER_BYTES, SLOT_BYTES
from cuebook.starlark_host.language.iteration import elements, iterate
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, Meter
from cuebook.starlark_host.language.numbers import charge_linear
from cuebook.starlark_host.language.printing import TextBuilder, brief, to_str
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    ITERABLE,
    MISSING,
    SIZED,
    WORD_BITS,
    Collection,
    Elements,
    List,
    Value,
    new_list,
    type_name,
    wrong_argument,
)
from cuebook.starlark_host.library.conversions import decode_text

_INT64 = range(-(1 << 63), 1 << 63)
_LONGEST_FAILURE = 10_000


@universal
def len_(thread: Thread, x: Value, /) -> int:
    if type(x) in SIZED or (isinstance(x, Elements) and x.indexable()):
        return len(x)
    raise wrong_argument("len", "x", x, "a value with a length")


@universal
def type_(thread: Thread, x: Value, /) -> str:
    return type_name(x)


@universal
def abs_(thread: Thread, x: int | float, /) -> Value:
    if isinstance(x, int) and x.bit_length() > WORD_BITS:
        charge_linear(thread.meter, x.bit_length())
    return abs(x)


def check_int64(function: str, *numbers: int) -> None:
    for number in numbers:
        if not _INT64.start <= number < _INT64.stop:
            raise StarlarkError(f"{function}: {brief(number)} out of range for a 64-bit int")


@universal
def range_(thread: Thread, start_or_stop: int, stop: int = MISSING, step: int = 1, /) -> range:
    if stop is MISSING and start_or_stop.bit_length() <= WORD_BITS:
        return range(start_or_stop)
    start, stop = (0, start_or_stop) if stop is MISSING else (start_or_stop, stop)
    if not step:
        raise StarlarkError("range: the step must not be zero")
    thread.meter.charge(1)
    if start.bit_length() + stop.bit_length() + step.bit_length() > WORD_BITS:
        check_int64("range", start, stop, step)
        if (stop - start) // step >= _INT64.stop - 1:
            raise StarlarkError("range: too many elements")
    return range(start, stop, step)


def _any_is(meter: Meter, iterable: Collection, truth: bool) -> bool:
    for index, item in enumerate(iterate(iterable)):
        if not index % 4:
            meter.charge(2)
        if bool(item) is truth:
            return True
    return False


@universal
def any_(thread: Thread, x: Collection, /) -> bool:
    return _any_is(thread.meter, x, True)


@universal
def all_(thread: Thread, x: Collection, /) -> bool:
    return not _any_is(thread.meter, x, False)


def charge_rows(meter: Meter, count: int, width: int) -> None:
    """Pay for a list of `count` new tuples."""
    meter.allocate(count * (CONTAINER_BYTES + SLOT_BYTES * (1 + width) + NUMBER_BYTES))
    meter.charge(2 + count * (2 + width) // 6)


@universal
def enumerate_(thread: Thread, x: Collection, start: int = 0, /) -> List:
    check_int64("enumerate", start)
    charge_rows(thread.meter, len(x), 2)
    return new_list(enumerate(elements(thread.meter, x), start))


@universal
def zip_(thread: Thread, /, *iterables: Value) -> List:
    for index, iterable in enumerate(iterables, 1):
        if not isinstance(iterable, ITERABLE):
            raise wrong_argument("zip", str(index), iterable, "iterable")
    charge_rows(thread.meter, min(map(len, iterables), default=0), len(iterables))
    thread.meter.charge(len(iterables))
    return new_list(zip(*map(iterate, iterables), strict=False))


@universal
def reversed_(thread: Thread, x: Collection, /) -> List:
    return new_list(reversed(elements(thread.meter, x)))


@universal
def hash_(thread: Thread, x: str | bytes, /) -> int:
    thread.meter.charge(len(x) * 16 // SCANNED_PER_STEP)
    if isinstance(x, bytes):  # FNV-1a
        code = 0x811C9DC5
        for byte in x:
            code = (code ^ byte) * 0x01000193 & 0xFFFFFFFF
        return code
    code = 0  # Java's String.hashCode, over code points
    for char in x:
        code = (31 * code + ord(char)) & 0xFFFFFFFF
    return code - (code >> 31 << 32)


@universal
def dir_(thread: Thread, x: Value, /) -> List:
    names = attributes.attribute_names(x)
    thread.meter.charge(4 + len(names) // 2)
    return new_list(names)


@universal
def getattr_(thread: Thread, x: Value, name: str, default: Value = MISSING, /) -> Value:
    thread.meter.charge(2)
    if default is MISSING:
        return attributes.get_attribute(x, name)
    found = attributes.find_attribute(x, name)
    return default if found is MISSING else found


@universal
def hasattr_(thread: Thread, x: Value, name: str, /) -> bool:
    thread.meter.charge(2)
    return attributes.find_attribute(x, name) is not MISSING


def _line(meter: Meter, values: tuple[Value, ...], separator: str) -> str:
    meter.charge(4 + len(values))
    line = TextBuilder(meter)
    for index, value in enumerate(values):
        if index:
            line.add(separator)
        line.add(to_str(meter, value))
    return line.text()


@universal
def print_(thread: Thread, /, *args: Value, sep: str = " ") -> None:
    meter = thread.meter
    texts = tuple(decode_text(meter, arg) if type(arg) is bytes else arg for arg in args)
    line = _line(meter, texts, sep)
    if meter.on_print is not None:
        meter.on_print(line)


@universal
def fail(thread: Thread, /, *args: Value, sep: str = " ") -> NoReturn:
    raise StarlarkError(f"fail: {shorten(_line(thread.meter, args, sep), _LONGEST_FAILURE)}")
