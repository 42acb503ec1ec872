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
    to_repr,
    to_str,
)
from cuebook.starlark_host.language.values import Dict, Value, refusal, type_name

_CONVERSION = re.compile(r"%(?:\(([^)]*)(\))?)?(.?)", re.DOTALL)
_SHARED_WITH_PYTHON = re.compile(r"(?:[^%]|%[%sdioxX])*+")
_LONGEST_CACHED = 256


@lru_cache(maxsize=1024)
def _is_shared_with_python(format: str) -> bool:
    return _SHARED_WITH_PYTHON.fullmatch(format) is not None


def interpolate(meter: Meter, format: str, operand: Value) -> str:
    values = operand if type(operand) is tuple else (operand,)
    if (
        len(format) <= _LONGEST_CACHED
        and _is_shared_with_python(format)
        and print_as_in_python(meter, values)
    ):
        try:
            return format % values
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
