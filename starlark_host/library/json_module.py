"""The `json` module."""

import json
import re
from collections.abc import Iterable
from math import isfinite, isinf
from typing import Any, NoReturn

from cuebook.starlark_host.errors import StarlarkError, past_limit, shorten
from cuebook.starlark_host.language.attributes import (
    UNIVERSE,
    Namespace,
    attribute_names,
    get_attribute,
)
from cuebook.starlark_host.language.builtin import builtin
from cuebook.starlark_host.language.census import (
    CONTAINER_BYTES,
    ENTRY_BYTES,
    NUMBER_BYTES,
    SLOT_BYTES,
    TEXT_BYTES,
    text_bytes,
)
from cuebook.starlark_host.language.iteration import iterate
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.numbers import float_text, int_from_digits, int_text
from cuebook.starlark_host.language.printing import TextBuilder, brief
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.times import Duration
from cuebook.starlark_host.language.values import (
    ITERABLE,
    MISSING,
    Dict,
    Value,
    new_dict,
    new_list,
    refusal,
    type_name,
)

_CONSTANTS = {None: "null", True: "true", False: "false"}
_NEEDS_ESCAPE = re.compile('["\\\\\x00-\x1f\u2028\u2029\ud800-\udfff]')
_ESCAPES = {
    '"': '\\"',
    "\\": "\\\\",
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
    "\b": "\\b",
    "\f": "\\f",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_BRACKETS = re.compile(r"[\[\]{}]")
_TOKENS = re.compile(rf'{_STRING}|\[\s*\]|\{{\s*\}}|[\[\]{{}},:]|[^\s"\[\]{{}},:]+')
_PIECE = 4096


def _escape(match: re.Match[str]) -> str:
    char = match[0]
    return _ESCAPES.get(char) or ("\\ufffd" if char >= "\ud800" else f"\\u{ord(char):04x}")


class _Encoder(TextBuilder):
    __slots__ = ("_containers", "_keys")

    def __init__(self, meter: Meter) -> None:
        super().__init__(meter)
        # The way down to the value being written.
        self._containers: list[int] = []
        self._keys: list[str | int] = []

    def write(self, value: Value) -> None:
        self.meter.charge(3)
        kind = type(value)
        if kind is str:
            self._string(value)
        elif kind is int:
            self.add(int_text(self.meter, value))
        elif value is None or kind is bool:
            self.add(_CONSTANTS[value])
        elif kind is float:
            if not isfinite(value):
                self._refuse(f"cannot encode non-finite float {float_text(value)}")
            self.add(float_text(value))
        elif kind is Dict:
            self._object(value)
        elif isinstance(value, ITERABLE):
            self._container(value, "[]", enumerate(iterate(value)))
        elif kind is Duration:  # by its attributes, as in starlark-go
            self.meter.charge(20)
            self._object(new_dict({n: get_attribute(value, n) for n in attribute_names(value)}))
        else:
            self._refuse(f"cannot encode {type_name(value)} as JSON", value)

    def _string(self, text: str) -> None:
        if len(text) <= SHORT and not _NEEDS_ESCAPE.search(text):
            self.add(f'"{text}"')
            return
        self.add('"')
        for start in range(0, len(text), _PIECE):
            piece, count = _NEEDS_ESCAPE.subn(_escape, text[start : start + _PIECE])
            self.meter.charge(len(piece) // SCANNED_PER_STEP + count)
            self.add(piece)
        self.add('"')

    def _object(self, entries: Dict) -> None:
        self.meter.charge(len(entries) * len(entries).bit_length() // 8)
        pairs = entries.pairs()
        for key, _ in pairs:
            if type(key) is not str:
                self._refuse(f"dict has {type_name(key)} key, want string")
        self._container(entries, "{}", sorted(pairs))

    def _container(
        self, container: Value, brackets: str, items: Iterable[tuple[Any, Value]]
    ) -> None:
        if id(container) in self._containers:
            self._refuse("cycle in JSON structure")
        _check_depth(self.meter, "json.encode", len(self._containers) + 1)
        self.meter.charge(3)
        self._containers.append(id(container))
        separator = ""
        self.add(brackets[0])
        for key, item in items:
            self.add(separator)
            separator = ","
            if type(key) is str:
                self._string(key)
                self.add(":")
            self._keys.append(key)
            self.write(item)
            self._keys.pop()
        self._containers.pop()
        self.add(brackets[1])

    def _refuse(self, problem: str, culprit: Value = None) -> NoReturn:
        path = "".join(f"[{brief(key, 40)}]" for key in self._keys)
        raise refusal(f"json.encode: {f'at {shorten(path)}: ' if path else ''}{problem}", culprit)


def _check_depth(meter: Meter, name: str, depth: int) -> None:
    if depth > meter.limits.nesting:
        raise past_limit(f"{name}: the value is nested too deeply", "nesting", meter.limits.nesting)


@builtin
def encode(thread: Thread, x: Value, /) -> str:
    encoder = _Encoder(thread.meter)
    encoder.write(x)
    return encoder.text()


class _Invalid(Exception):
    """The text is not JSON."""


def _parse(meter: Meter, name: str, text: str, *, numbers: bool = True) -> Any:
    """Python's values for `text`, once they are paid for and known not to be too deep."""
    meter.allocate(2 * text_bytes(text))
    meter.charge(10 + len(text) // SCANNED_PER_STEP + text.count('"') // 4)
    outline, strings = _STRINGS.subn("", text)
    containers, entries = outline.count("[") + outline.count("{"), outline.count(":")
    values = outline.count(",") + containers
    meter.charge(2 * values + 4 * containers)
    meter.allocate(
        text_bytes(text)
        + strings * TEXT_BYTES
        + values * (SLOT_BYTES + NUMBER_BYTES)
        + entries * ENTRY_BYTES
        + containers * 2 * CONTAINER_BYTES
    )
    depth = 0
    for bracket in _BRACKETS.finditer(outline) if containers > meter.limits.nesting else ():
        depth += 1 if bracket[0] in "[{" else -1
        _check_depth(meter, name, depth)

    def parse_int(digits: str) -> int:
        number = int_from_digits(meter, digits.lstrip("-"), 10)
        return -number if digits[0] == "-" else number

    try:
        return json.loads(
            text,
            parse_int=parse_int if numbers else str,
            parse_float=_parse_float if numbers else str,
            parse_constant=_refuse_constant,
        )
    except json.JSONDecodeError as error:
        raise _Invalid(_describe(text, error.pos)) from None


def _describe(text: str, offset: int) -> str:
    if text[offset : offset + 1] == "," and text[offset + 1 :].lstrip()[:1] in ("]", "}"):
        # Some versions of Python blame a trailing comma, and others what follows it.
        offset = len(text) - len(text[offset + 1 :].lstrip())
    if offset >= len(text):
        return f"at offset {offset}, unexpected end of the text"
    return f"at offset {offset}, invalid JSON: {brief(text[offset : offset + 20])}"


def _parse_float(text: str) -> float:
    if isinf(number := float(text)):
        raise _Invalid(f"invalid number: {shorten(text)}")
    return number


def _refuse_constant(text: str) -> NoReturn:
    raise _Invalid(f"invalid JSON: {text}")


def _to_starlark(value: Any) -> Value:
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if kind is list:
        return new_list(map(_to_starlark, value))
    if kind is dict:
        return new_dict(
            zip(map(_to_starlark, value), map(_to_starlark, value.values()), strict=True)
        )
    return value


@builtin
def decode(thread: Thread, x: str, default: Value = MISSING) -> Value:
    try:
        return _to_starlark(_parse(thread.meter, "json.decode", x))
    except _Invalid as invalid:
        if default is MISSING:
            raise StarlarkError(f"json.decode: {invalid}") from None
        return default


@builtin
def indent(thread: Thread, text: str, /, *, prefix: str = "", indent: str = "\t") -> str:
    return _indent(thread, text, prefix, indent)


def _indent(thread: Thread, text: str, prefix: str, indent: str) -> str:
    try:
        _parse(thread.meter, "json.indent", text, numbers=False)
    except _Invalid as invalid:
        raise StarlarkError(f"json.indent: {invalid}") from None
    out, depth = TextBuilder(thread.meter), 0

    def new_line() -> None:
        for piece in ("\n", prefix, *[indent] * depth):
            out.add(piece)
        thread.meter.charge(depth)

    for match in _TOKENS.finditer(text):
        thread.meter.charge(3)
        token = match[0]
        if token in ("]", "}"):
            depth -= 1
            new_line()
        is_empty = len(token) > 1 and token[0] in "[{"
        out.add(token[0] + token[-1] if is_empty else ": " if token == ":" else token)
        if token in ("[", "{", ","):
            depth += token != ","
            new_line()
    out.add(text[len(text.rstrip()) :])
    return out.text()


@builtin
def encode_indent(thread: Thread, x: Value, /, *, prefix: str = "", indent: str = "\t") -> str:
    return _indent(thread, encode.code(thread, x), prefix, indent)


UNIVERSE["json"] = Namespace("json", {f.name: f for f in (decode, encode, encode_indent, indent)})
