"""The builtins that make a value of one type from another."""

import re
from math import isinf

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.attributes import universal
from cuebook.starlark_host.language.census import text_bytes
from cuebook.starlark_host.language.iteration import elements
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, SCANNED_PER_STEP, Meter
from cuebook.starlark_host.language.numbers import int_from_digits, to_float, to_int
from cuebook.starlark_host.language.printing import brief, character, to_repr, to_str
from cuebook.starlark_host.language.tables import keys_of
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    MISSING,
    WORD_BITS,
    Collection,
    List,
    Set,
    Value,
    new_list,
    new_set,
    refusal,
    type_name,
)

_INT = re.compile(r"([-+]?)([0-9a-zA-Z]+)")
_WORD_DIGITS = 18
_BASES = {"0b": 2, "0o": 8, "0x": 16}
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_DECIMAL_FLOAT = re.compile(r"[-+]?(?:[0-9_]++\.?[0-9_]*+|\.[0-9_]++)(?:e[-+]?[0-9_]++)?")
_HEX_FLOAT = re.compile(r"[-+]?0x(?:[0-9a-f]++\.?[0-9a-f]*+|\.[0-9a-f]++)p[-+]?[0-9]++")
_NAMED_FLOAT = re.compile(r"[-+]?(?:inf|infinity|nan)")
_SURROGATES = dict.fromkeys(range(0xD800, 0xE000), "\ufffd")


@universal
def bool_(thread: Thread, x: Value = False, /) -> bool:
    return bool(x)


@universal
def int_(thread: Thread, x: str | int | float | bool, base: int = MISSING) -> int:
    if isinstance(x, str):
        if base is MISSING and len(x) <= _WORD_DIGITS and x.isascii() and x.isdigit():
            return int(x)
        return _parse_int(thread.meter, x, 10 if base is MISSING else base)
    if base is not MISSING:
        raise StarlarkError("int: can't convert non-string with explicit base")
    return to_int(x)


def _parse_int(meter: Meter, text: str, base: int) -> int:
    if base != 0 and not 2 <= base <= 36:
        raise StarlarkError("int: base must be 0, or from 2 to 36")
    meter.charge(4 + len(text) // SCANNED_PER_STEP)
    match = _INT.fullmatch(text)
    digits, radix = match[2].lower() if match else "", base
    if len(digits) > 2 and digits[:2] in _BASES and base in (0, _BASES[digits[:2]]):
        digits, radix = digits[2:], _BASES[digits[:2]]
    elif base == 0:  # a leading zero would be ambiguous
        radix = 1 if digits.startswith("0") else 10
    if not digits or digits.strip(_DIGITS[:radix]):
        raise StarlarkError(f"int: invalid literal with base {base}: {brief(text)}")
    number = int_from_digits(meter, digits, max(radix, 2))
    return -number if text.startswith("-") else number


@universal
def float_(thread: Thread, x: str | int | float | bool = 0.0, /) -> float:
    if not isinstance(x, str):
        return to_float(x)
    thread.meter.charge(4 + len(x) // SCANNED_PER_STEP)
    text = x.lower() if x.isascii() else ""
    try:
        if _NAMED_FLOAT.fullmatch(text):
            return float(text)
        if _HEX_FLOAT.fullmatch(text):
            return float.fromhex(text)
        if not isinf(number := float(text if _DECIMAL_FLOAT.fullmatch(text) else "")):
            return number
    except ValueError:
        raise StarlarkError(f"float: invalid literal: {brief(x)}") from None
    except OverflowError:
        pass
    raise StarlarkError("float: floating-point number too large")


def decode_text(meter: Meter, data: bytes) -> str:
    """UTF-8 as a string, with U+FFFD for each byte that is not."""
    meter.allocate(len(data) if data.isascii() else 4 * len(data))
    meter.charge(len(data) // CHARS_PER_STEP)
    try:
        return data.decode()
    except UnicodeDecodeError:
        meter.charge(len(data) // 2)
        return data.decode(errors="surrogateescape").translate(_SURROGATES)


def encode_text(meter: Meter, text: str) -> bytes:
    """A string as UTF-8, with U+FFFD for each lone surrogate that came from Python."""
    meter.allocate(text_bytes(text))
    meter.charge(len(text) // CHARS_PER_STEP)
    try:
        return text.encode()
    except UnicodeEncodeError:
        meter.charge(len(text) // 2)
        return text.translate(_SURROGATES).encode()


@universal
def str_(thread: Thread, x: Value, /) -> str:
    if type(x) is int and x.bit_length() <= WORD_BITS:
        return str(x)
    return decode_text(thread.meter, x) if type(x) is bytes else to_str(thread.meter, x)


@universal
def repr_(thread: Thread, x: Value, /) -> str:
    return to_repr(thread.meter, x)


@universal
def bytes_(thread: Thread, x: str | bytes | Collection, /) -> bytes:
    if isinstance(x, bytes):
        return x
    if isinstance(x, str):
        return encode_text(thread.meter, x)
    items = elements(thread.meter, x)
    thread.meter.charge(len(items) // 2)
    for index, item in enumerate(items):
        if type(item) is not int or not 0 <= item < 256:
            found = brief(item) if type(item) is int else type_name(item)
            raise refusal(f"bytes: at index {index}: got {found}, want an int from 0 to 255", item)
    return bytes(items)


@universal
def chr_(thread: Thread, code: int, /) -> str:
    return character(code)


@universal
def ord_(thread: Thread, x: str | bytes, /) -> int:
    if len(x) != 1:
        raise StarlarkError(f"ord: got {type_name(x)} of length {len(x)}, want 1")
    return ord(x)


@universal
def list_(thread: Thread, x: Collection = (), /) -> List:
    return new_list(elements(thread.meter, x))


@universal
def tuple_(thread: Thread, x: Collection = (), /) -> tuple[Value, ...]:
    return tuple(elements(thread.meter, x))


@universal
def set_(thread: Thread, x: Collection = (), /) -> Set:
    return new_set(keys_of(thread.meter, x))
