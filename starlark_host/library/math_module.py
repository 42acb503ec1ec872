"""The `math` module. Results follow IEEE 754 where Python would raise: `math.sqrt(-1)` is NaN."""

import math
from collections.abc import Callable

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.attributes import UNIVERSE, Namespace
from cuebook.starlark_host.language.builtin import Builtin, builtin
from cuebook.starlark_host.language.numbers import to_float, to_int
from cuebook.starlark_host.language.thread import Thread

Number = int | float


def _is_odd(number: float) -> bool:
    return math.isfinite(number) and number % 2 == 1


def _pow(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError) as error:
        if x and isinstance(error, ValueError):
            return math.nan
        return math.copysign(math.inf, x) if _is_odd(y) else math.inf


def _atanh(x: float) -> float:
    return x * math.inf if abs(x) == 1 else math.atanh(x)


def _gamma(x: float) -> float:
    return math.gamma(x) if x else math.copysign(math.inf, x)


def _round(x: float) -> float:
    """Halves go away from zero."""
    fraction, whole = math.modf(x)
    return whole + math.copysign(1, x) if abs(fraction) >= 0.5 else whole


def _natural_log(x: float) -> float:
    return math.nan if x < 0 else math.log(x) if x else -math.inf


def _of_one(name: str, function: Callable[[float], float]) -> Builtin:
    def apply(thread: Thread, x: Number, /) -> float:
        thread.meter.charge(1)
        x = to_float(x)
        try:
            return function(x)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf if name == "cosh" else math.copysign(math.inf, x)

    return Builtin(name, apply)


def _of_two(name: str, function: Callable[[float, float], float]) -> Builtin:
    def apply(thread: Thread, x: Number, y: Number, /) -> float:
        thread.meter.charge(1)
        try:
            return function(to_float(x), to_float(y))
        except ValueError:
            return math.nan

    return Builtin(name, apply)


@builtin
def ceil(thread: Thread, x: Number, /) -> int:
    return x if isinstance(x, int) else to_int(x) + (x > to_int(x))


@builtin
def floor(thread: Thread, x: Number, /) -> int:
    return x if isinstance(x, int) else to_int(x) - (x < to_int(x))


@builtin
def log(thread: Thread, x: Number, base: Number = math.e, /) -> float:
    thread.meter.charge(2)
    if base == 1:
        raise StarlarkError("log: division by zero")
    return _natural_log(to_float(x)) / _natural_log(to_float(base))


_AS_IN_PYTHON = (
    "acos acosh asin asinh atan cos cosh degrees exp fabs radians sin sinh sqrt tan tanh"
)
_FUNCTIONS = [
    ceil,
    floor,
    log,
    *(_of_one(name, getattr(math, name)) for name in _AS_IN_PYTHON.split()),
    _of_one("atanh", _atanh),
    _of_one("gamma", _gamma),
    _of_one("round", _round),
    _of_two("atan2", math.atan2),
    _of_two("copysign", math.copysign),
    _of_two("hypot", math.hypot),
    _of_two("mod", math.fmod),
    _of_two("pow", _pow),
    _of_two("remainder", math.remainder),
]
UNIVERSE["math"] = Namespace("math", {f.name: f for f in _FUNCTIONS} | {"e": math.e, "pi": math.pi})
