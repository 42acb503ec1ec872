"""`format % values`."""

import re
from functools import lru_cache
from math import isfinite

from cuebook.starlark_host.language.errors import StarlarkError
from cuebook.starlark_host.language.indexing import get_index
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, Meter
from cuebook.starlark_host.language.numbers import (
    charge_linear,
    float_text,
    int_text,
    to_float,
    to_int,
)
from cuebook.starlark_host.language.printing import (
    TextBuilder,
    character,
    print_as_in_python,
    quote,
    to_repr,
    to_str,
)
from cuebook.starlark_host.language.values import Dict, Value, refusal, type_name

_CONVERSION = re.compile(r"%(?:\(([^)]*)(\))?)?(.?)", re.DOTALL)
_SHARED_WITH_PYTHON = re.compile(r"(?:[^%]|%[%srdioxXeEf])*+")
_LONGEST_CACHED = 256


@lru_cache(maxsize=1024)
def _for_python(format: str) -> tuple[str, tuple[int, ...]] | None:
    """The same format with `%s` for each `%r`, and which values those take, if Python can do it."""
    if not _SHARED_WITH_PYTHON.fullmatch(format):
        return None
    verbs = [match[3] for match in _CONVERSION.finditer(format) if match[3] != "%"]
    template = _CONVERSION.sub(lambda match: match[0].replace("r", "s"), format)
    return template, tuple(index for index, verb in enumerate(verbs) if verb == "r")


def _spelt_out(
    meter: Meter, values: tuple[Value, ...], to_quote: tuple[int, ...]
) -> tuple[Value, ...]:
    """With strings quoted where wanted, and bools as text, which Python cannot take for numbers."""
    meter.fuel -= 1
    spelt = list(values)
    for index, value in enumerate(values):
        if type(value) is bool:
            spelt[index] = str(value)
        elif index in to_quote and type(value) is str:
            spelt[index] = quote(meter, value)
    return tuple(spelt)


def interpolate(meter: Meter, format: str, operand: Value) -> str:
    values = operand if type(operand) is tuple else (operand,)
    if len(format) <= _LONGEST_CACHED and (shared := _for_python(format)):
        template, to_quote = shared
        try:
            if not to_quote and print_as_in_python(meter, values):
                return template % values
            if print_as_in_python(meter, values, bools=True):
                return template % _spelt_out(meter, values, to_quote)
        except TypeError:  # left for the general way to handle, or to explain
            pass
    return _interpolate(meter, format, operand, values)


def _interpolate(meter: Meter, format: str, operand: Value, values: tuple[Value, ...]) -> str:
    meter.charge(4 + len(format) // CHARS_PER_STEP)
    text = TextBuilder(meter)
    used = done = 0
    for match in _CONVERSION.finditer(format):
        meter.charge(4)
        text.add(format[done : match.start()])
        done = match.end()
        key, closed, verb = match.groups()
        if key is not None and not closed:
            raise StarlarkError("incomplete format key")
        if not verb:
            raise StarlarkError("incomplete format: it ends with %")
        if verb == "%":
            text.add("%")
            continue
        if key is not None:
            if type(operand) is not Dict:
                raise StarlarkError(f"format requires a dict, not {type_name(operand)}")
            value = get_index(meter, operand, key)
        elif used < len(values):
            value = values[used]
        else:
            raise StarlarkError("not enough arguments for format string")
        used += 1
        text.add(_convert(meter, verb, value))
    if used < len(values) and type(operand) is not Dict:
        raise refusal("too many arguments for format string", *values)
    text.add(format[done:])
    return text.text()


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
