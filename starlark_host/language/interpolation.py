"""`format % values`."""

from collections.abc import Iterable
from math import isfinite

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.indexing import get_index
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, Meter
from cuebook.starlark_host.language.numbers import (
    charge_linear,
    float_text,
    int_text,
    to_float,
    to_int,
)
from cuebook.starlark_host.language.printing import TextBuilder, character, to_repr, to_str
from cuebook.starlark_host.language.templates import PERCENT_TEMPLATES, Field, Piece, percent_pieces
from cuebook.starlark_host.language.values import Dict, Value, refusal, type_name


def interpolate(meter: Meter, format: str, operand: Value) -> str:
    values = operand if type(operand) is tuple else (operand,)
    template = PERCENT_TEMPLATES[format]
    if template is None:
        return _interpolate(meter, format, percent_pieces(format), operand, values)
    if len(values) == len(template.fields):
        text = template.fill_short(meter, values)
        if text is not None:
            return text
    return _interpolate(meter, format, template.pieces, operand, values)


def _interpolate(
    meter: Meter, format: str, pieces: Iterable[Piece], operand: Value, values: tuple[Value, ...]
) -> str:
    meter.charge(4 + len(format) // CHARS_PER_STEP)
    text = TextBuilder(meter)
    used = 0
    for piece in pieces:
        if isinstance(piece, Field):
            meter.charge(4)
            used += 1
            text.add(_convert(meter, piece.verb, _argument(meter, piece.argument, operand, values)))
        elif piece:
            meter.charge(1)
            text.add(piece)
    if used < len(values) and type(operand) is not Dict:
        raise refusal("too many arguments for format string", *values)
    return text.text()


def _argument(meter: Meter, wanted: int | str, operand: Value, values: tuple[Value, ...]) -> Value:
    if isinstance(wanted, str):
        if type(operand) is not Dict:
            raise StarlarkError(f"format requires a dict, not {type_name(operand)}")
        return get_index(meter, operand, wanted)
    if wanted >= len(values):
        raise StarlarkError("not enough arguments for format string")
    return values[wanted]


def _convert(meter: Meter, verb: str, value: Value) -> str:
    kind = type(value)
    if verb in "sr":
        return (to_str if verb == "s" else to_repr)(meter, value, formatting=True)
    if verb == "c":
        if kind is int or (kind is str and len(value) == 1):
            return character(value) if kind is int else str(value)
        raise refusal("%c format requires an int or a string of one character", value)
    if verb not in "dioxXeEfFgG":
        shown = verb if verb.isprintable() else ""
        raise StarlarkError(f"unknown conversion %{shown}; there are no widths or flags")
    if kind is not int and kind is not float:
        raise refusal(f"%{verb} format requires a number, not {type_name(value)}", value)
    if verb in "di":
        return int_text(meter, to_int(value))
    if verb in "oxX":
        charge_linear(meter, 4 * to_int(value).bit_length())
        return f"{to_int(value):{verb}}"
    number = to_float(value)
    if not isfinite(number) or verb == "g":
        return float_text(number)
    return float_text(number).upper() if verb == "G" else f"{number:{verb}}"
