"""`string.format`. Fields name arguments and nothing inside them, unlike in Python."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cuebook.starlark_host.language.attributes import method_of
from cuebook.starlark_host.language.errors import StarlarkError, did_you_mean, shorten
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT
from cuebook.starlark_host.language.printing import TextBuilder, print_as_in_python, to_repr, to_str
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import Value

_BRACES = re.compile(r"\{\{|\}\}|\{([^}]*)\}|[{}]")
_POSITION = re.compile(r"0*([0-9]{1,18})")
_SHARED_WITH_PYTHON = re.compile(r"(?:[^{}]|\{\{|\}\}|\{(?:[0-9]{0,3}|[A-Za-z_]\w*)\})*+")
_LONGEST_CACHED = 256


class _Field(NamedTuple):
    argument: int | str
    as_repr: bool


@lru_cache(maxsize=1024)
def _is_shared_with_python(template: str) -> bool:
    """Whether each field is only a name or a position, so that Python can reach nothing by it."""
    return _SHARED_WITH_PYTHON.fullmatch(template) is not None


def _pieces(template: str) -> Iterator[str | _Field]:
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
        name, as_repr = _parse_field(match[1])
        position = _POSITION.fullmatch(name)
        numbered = numbered or position is not None
        automatic += not name
        if numbered and automatic:
            raise StarlarkError("format: cannot mix automatic and manual field numbering")
        yield _Field(int(position[1]) if position else name or automatic - 1, as_repr)
    yield template[done:]


def _parse_field(field: str) -> tuple[str, bool]:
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
    return name, conversion == "r"


def _argument(wanted: int | str, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    if isinstance(wanted, int):
        if wanted >= len(args):
            raise StarlarkError(f"format: index {wanted} out of range for {len(args)} arguments")
        return args[wanted]
    if wanted not in kwargs:
        hint = did_you_mean(wanted, kwargs)
        if "." in wanted or "[" in wanted:
            hint = "; a field cannot take an attribute or element"
        raise StarlarkError(f"format: keyword {shorten(wanted)} not found{hint}")
    return kwargs[wanted]


@method_of(str)
def format_(template: str, thread: Thread, /, *args: Value, **kwargs: Value) -> str:
    meter = thread.meter
    if (
        len(template) <= _LONGEST_CACHED
        and _is_shared_with_python(template)
        and print_as_in_python(meter, (*args, *kwargs.values()) if kwargs else args, bools=True)
    ):
        try:
            result = template.format(*args, **kwargs)
        except (LookupError, ValueError):  # left for the general way to explain
            pass
        else:
            if len(result) > SHORT:  # fields can repeat
                meter.allocate(len(result))
            return result
    meter.charge(4 + len(template) // SCANNED_PER_STEP)
    text = TextBuilder(meter)
    for piece in _pieces(template):
        meter.charge(3)
        if isinstance(piece, _Field):
            value = _argument(piece.argument, args, kwargs)
            piece = (to_repr if piece.as_repr else to_str)(meter, value, formatting=True)
        text.add(piece)
    return text.text()
