"""Values as text: `str` and `repr`."""

import re
from collections.abc import Iterable
from contextlib import suppress

from cuebook.journal.limits import Limits
from cuebook.starlark_host.errors import StarlarkError, past_limit, shorten
from cuebook.starlark_host.language.census import text_bytes
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.numbers import float_text, int_text
from cuebook.starlark_host.language.sensitive import SensitiveString
from cuebook.starlark_host.language.values import (
    WORD_BITS,
    Dict,
    HostValue,
    List,
    Set,
    Value,
    refusal,
)

_NOT_PLAIN = re.compile(r"[^ !#-\[\]-~]")
_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', (rf"\{c}" for c in 'abfnrtv\\"'), strict=True))
_SCALARS = frozenset([str, int, float, bool, type(None)])
_MOST_PRINTED_AT_ONCE = 16
_BRIEF_LIMITS = Limits(steps=2_000, memory_bytes=1 << 62, nesting=20)


class TextBuilder:
    """Collects pieces of text, paying for the whole each time that it doubles."""

    __slots__ = ("_paid", "_size", "meter", "pieces")

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.pieces: list[str] = []
        self._size = 0
        self._paid = SHORT

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        self._size += len(piece) if piece.isascii() else 4 * len(piece)
        if self._size > self._paid:
            self.meter.allocate(self._size)
            self._paid = 2 * self._size

    def text(self) -> str:
        if self._size > SHORT:
            self.meter.allocate(self._size)
        return "".join(self.pieces)


def character(code: int) -> str:
    """The string of one code point. A surrogate, which is no character, gives U+FFFD."""
    if not 0 <= code <= 0x10FFFF:
        raise StarlarkError(f"Unicode code point {brief(code)} out of range")
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)


def _escape(match: re.Match[str]) -> str:
    char = match[0]
    code = ord(char)
    if char in _ESCAPES:
        return _ESCAPES[char]
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # the latter stand for bytes that are not UTF-8
        return f"\\x{code & 0xFF:02x}"
    if char.isprintable():
        return char
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _needs_no_escape(text: str) -> bool:
    return text.isascii() and text.isprintable() and '"' not in text and "\\" not in text


def quote(meter: Meter, text: str) -> str:
    if len(text) > SHORT:
        meter.allocate(text_bytes(text))
        meter.charge(len(text) // SCANNED_PER_STEP)
    if _needs_no_escape(text):
        return f'"{text}"'
    quoted = TextBuilder(meter)
    for start in range(0, len(text), 1024):
        piece, count = _NOT_PLAIN.subn(_escape, text[start : start + 1024])
        meter.charge(2 * count)
        quoted.add(piece)
    return f'"{quoted.text()}"'


def short_str(value: Value) -> str | None:
    """`str(value)` if it is so short and simple that one step pays for it."""
    kind = type(value)
    if kind is str:
        return value if len(value) <= SHORT else None
    if kind is int:
        return f"{value}" if value.bit_length() <= WORD_BITS else None
    if kind is bool or value is None or (kind is float and -1e6 < value < 1e6):
        return f"{value}"
    return None


def short_repr(value: Value) -> str | None:
    """The same for `repr(value)`."""
    if type(value) is not str:
        return short_str(value)
    return f'"{value}"' if len(value) <= SHORT and _needs_no_escape(value) else None


def _flat_repr(meter: Meter, value: Value) -> str | None:
    """For a list or dict of a few such values."""
    kind = type(value)
    if (kind is not List and kind is not Dict) or len(value) > _MOST_PRINTED_AT_ONCE:
        return None
    texts = []
    for item in value:
        text = short_repr(item)
        if kind is Dict and text is not None:
            entry = short_repr(value[item])
            text = entry and f"{text}: {entry}"
        if text is None:
            return None
        texts.append(text)
    meter.charge(3 + 3 * len(texts))
    return f"[{', '.join(texts)}]" if kind is List else f"{{{', '.join(texts)}}}"


def to_str(meter: Meter, value: Value, *, formatting: bool = False) -> str:
    """Starlark's `str`. With `formatting`, a sensitive string anywhere inside is an error."""
    kind = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is int:
        return int_text(meter, value)
    if isinstance(value, HostValue) and kind is not SensitiveString:
        meter.charge(10)
        return str(value)
    return to_repr(meter, value, formatting=formatting)


def to_repr(meter: Meter, value: Value, *, formatting: bool = False) -> str:
    """Starlark's `repr`. With `formatting`, a sensitive string anywhere inside is an error."""
    if type(value) in _SCALARS:
        meter.charge(4)
        return _scalar_text(meter, value)
    meter.charge(3)
    if (text := _flat_repr(meter, value)) is not None:
        return text
    printer = _Printer(meter, formatting)
    printer.write(value)
    return printer.text()


def _scalar_text(meter: Meter, value: str | int | float | None) -> str:
    if type(value) is str:
        return quote(meter, value)
    if type(value) is int:
        return int_text(meter, value)
    return float_text(value) if type(value) is float else repr(value)


def brief(value: Value, length: int = 200) -> str:
    """The start of a value's `repr`, for messages and debuggers. It is quick, and free."""
    printer = _Printer(Meter(_BRIEF_LIMITS), formatting=False, clip=length)
    with suppress(StarlarkError):
        printer.write(value)
        return shorten("".join(printer.pieces), length)
    return shorten("".join(printer.pieces) + "...", length)


class _Printer(TextBuilder):
    __slots__ = ("_clip", "_formatting", "_path")

    def __init__(self, meter: Meter, formatting: bool, clip: int | None = None) -> None:
        super().__init__(meter)
        self._formatting = formatting
        self._clip = clip
        self._path: list[int] = []  # the containers being written, to notice a cycle

    def write(self, value: Value) -> None:
        self.meter.charge(3)
        kind = type(value)
        if kind is List:
            self._container(value, "[", value, "]")
        elif kind is tuple:
            self._container(value, "(", value, ",)" if len(value) == 1 else ")")
        elif kind is Dict:
            self._container(value, "{", value.pairs(), "}")
        elif kind is Set:
            self._container(value, "set([", value.elements(), "])")
        else:
            self.add(self._scalar(value))

    def _scalar(self, value: Value) -> str:
        kind = type(value)
        if kind in _SCALARS:
            return _scalar_text(self.meter, value[: self._clip] if kind is str else value)
        if kind is bytes:
            self.meter.allocate(len(value[: self._clip]))
            return "b" + quote(self.meter, value[: self._clip].decode(errors="surrogateescape"))
        if kind is range:
            bounds = [value.start, value.stop, value.step]
            shown = bounds if value.step != 1 else bounds[:2] if value.start else bounds[1:2]
            return f"range({', '.join(map(str, shown))})"
        if kind is SensitiveString and self._formatting:
            raise refusal("cannot format a sensitive_string", value)
        if isinstance(value, HostValue):
            self.meter.charge(10)
        return repr(value)

    def _container(
        self, container: Value, opener: str, items: Iterable[Value], closer: str
    ) -> None:
        self.add(opener)
        if id(container) in self._path and type(container) is not tuple:
            self.add("...")
        else:
            nesting = self.meter.limits.nesting
            if len(self._path) >= nesting:
                raise past_limit("the value is nested too deeply to print", "nesting", nesting)
            self._path.append(id(container))
            for index, item in enumerate(items):
                if index:
                    self.add(", ")
                if type(container) is Dict:
                    self.write(item[0])
                    self.add(": ")
                    self.write(item[1])
                else:
                    self.write(item)
            self._path.pop()
        self.add(closer)
