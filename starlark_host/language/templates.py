"""The templates of `%` and `.format`.

Each syntax is parsed into the same pieces. A short template is parsed once, and where its values
are short too, their texts are joined with none of the accounting that long text needs.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, NamedTuple, TypeAlias

from cuebook.starlark_host.errors import StarlarkError, shorten
from cuebook.starlark_host.language.meter import SHORT, Meter
from cuebook.starlark_host.language.printing import short_repr, short_str
from cuebook.starlark_host.language.values import WORD_BITS, Value

_CONVERSION = re.compile(r"%(?:\(([^)]*)(\))?)?(.?)", re.DOTALL)
_BRACES = re.compile(r"\{\{|\}\}|\{([^}]*)\}|[{}]")
_POSITION = re.compile(r"0*([0-9]{1,18})")
_LONGEST_CACHED = 256
_MOST_CACHED = 1024
_FREE_PIECES = 8

ShortText = Callable[[Value], str | None]


class Field(NamedTuple):
    argument: int | str
    """A position or a name."""
    verb: str
    """The letter that `%` has for the conversion."""


Piece: TypeAlias = str | Field


def percent_pieces(format: str) -> Iterator[Piece]:
    used = done = 0
    for match in _CONVERSION.finditer(format):
        yield format[done : match.start()]
        done = match.end()
        key, closed, verb = match.groups()
        if key is not None and not closed:
            raise StarlarkError("incomplete format key")
        if not verb:
            raise StarlarkError("incomplete format: it ends with %")
        yield "%" if verb == "%" else Field(used if key is None else key, verb)
        used += verb != "%"
    yield format[done:]


def brace_pieces(template: str) -> Iterator[Piece]:
    done = automatic = 0
    numbered = False
    for match in _BRACES.finditer(template):
        yield template[done : match.start()]
        done = match.end()
        if match[1] is None:
            if len(match[0]) == 1:
                raise StarlarkError(f"format: unmatched '{match[0]}'")
            yield match[0][0]
            continue
        name, verb = _parse_field(match[1])
        position = _POSITION.fullmatch(name)
        numbered = numbered or position is not None
        automatic += not name
        if numbered and automatic:
            raise StarlarkError("format: cannot mix automatic and manual field numbering")
        yield Field(int(position[1]) if position else name or automatic - 1, verb)
    yield template[done:]


def _parse_field(field: str) -> tuple[str, str]:
    if "{" in field:
        raise StarlarkError("format: nested replacement fields are not supported")
    name, bang, conversion = field.partition("!")
    if bang:
        conversion, _, spec = conversion.partition(":")
    else:
        name, _, spec = name.partition(":")
    if spec:
        raise StarlarkError(f"format: format specs such as :{shorten(spec)} are not supported")
    if bang and conversion not in ("r", "s"):
        raise StarlarkError(f"format: unknown conversion !{shorten(conversion)}")
    return name, conversion or "s"


def _short_decimal(value: Value) -> str | None:
    return f"{value}" if type(value) is int and value.bit_length() <= WORD_BITS else None


def _short_number(verb: str, kinds: tuple[type, ...]) -> ShortText:
    def text(value: Value) -> str | None:
        return f"{value:{verb}}" if type(value) in kinds and -1e15 < value < 1e15 else None

    return text


_SHORT_TEXTS: dict[str, ShortText] = {
    "s": short_str,
    "r": short_repr,
    **dict.fromkeys("di", _short_decimal),
    **{verb: _short_number(verb, (int,)) for verb in "oxX"},
    **{verb: _short_number(verb, (int, float)) for verb in "eEf"},
}
DECIMAL = short_str, short_repr, _short_decimal
"""The conversions that give a small int's plain digits."""


@dataclass(slots=True)
class Template:
    pieces: Sequence[Piece]
    head: str
    fields: Sequence[tuple[int | str, ShortText, str]]
    """Each field's argument, its conversion, and the text that follows it."""
    steps: int
    """What a filling costs. It covers parsing too, as steps must not depend on what is cached."""

    def arguments(self) -> list[int | str]:
        return [argument for argument, _, _ in self.fields]

    def fill_short(
        self, meter: Meter, values: Sequence[Value] | Mapping[int | str, Value]
    ) -> str | None:
        """The whole text, unless a value is missing, long, or of no simple type."""
        text = self.head
        try:
            for argument, short_text, tail in self.fields:
                piece = short_text(values[argument])  # type: ignore[index]
                if piece is None:
                    return None
                text = f"{text}{piece}{tail}"
        except (LookupError, TypeError):
            return None
        meter.fuel -= self.steps  # which the next statement checks
        if len(text) > SHORT:
            meter.allocate(len(text))
        return text


def _prepared(parsed: Iterable[Piece]) -> Template | None:
    pieces = tuple(parsed)
    fields = [piece for piece in pieces if isinstance(piece, Field)]
    if not all(field.verb in _SHORT_TEXTS for field in fields):
        return None
    between = [""]
    for piece in pieces:
        if isinstance(piece, Field):
            between.append("")
        else:
            between[-1] += piece
    head, *tails = between
    conversions = [_SHORT_TEXTS[field.verb] for field in fields]
    arguments = [field.argument for field in fields]
    steps = max(len(fields), len(pieces) - _FREE_PIECES)
    return Template(pieces, head, tuple(zip(arguments, conversions, tails, strict=True)), steps)


class _Templates(dict[str, Template | None]):
    """Parses a short template when first asked for it.

    A long one gives `None`, and so does a faulty one, as a field before the fault must fail first.
    """

    def __init__(self, parse: Callable[[str], Iterator[Piece]]) -> None:
        self._parse = parse

    def __missing__(self, text: str) -> Template | None:
        if len(text) > _LONGEST_CACHED:
            return None
        if len(self) >= _MOST_CACHED:
            self.clear()
        template = None
        with suppress(StarlarkError):
            template = _prepared(self._parse(text))
        self[text] = template
        return template


PERCENT_TEMPLATES: Final = _Templates(percent_pieces)
BRACE_TEMPLATES: Final = _Templates(brace_pieces)
