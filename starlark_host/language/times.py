"""Times and durations, to the nanosecond, and their operators. The library adds their members."""

from dataclasses import dataclass, field
from typing import Final

from cuebook.journal.values import Instant, Span
from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.calendar import Zone, civil_time
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.values import HostValue, Value

MICROSECOND: Final = 1_000
MILLISECOND: Final = 1_000_000
SECOND: Final = 1_000_000_000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE

_INT64 = range(-(1 << 63), 1 << 63)


def truncated_quotient(dividend: int, divisor: int) -> int:
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def decimal_fraction(numerator: int, digits: int) -> str:
    """`.25` for 250 thousandths, and nothing for none."""
    return f".{numerator:0{digits}}".rstrip("0").rstrip(".")


@dataclass(frozen=True, slots=True, repr=False)
class Duration(HostValue):
    """`time.duration`."""

    ns: int

    type_name = "time.duration"

    def __bool__(self) -> bool:
        return self.ns != 0

    def __repr__(self) -> str:
        sign, ns = "-" * (self.ns < 0), abs(self.ns)
        if ns < SECOND:
            for unit, digits in (("ms", 6), ("µs", 3), ("ns", 0)):
                whole, rest = divmod(ns, 10**digits)
                if whole:
                    return f"{sign}{whole}{decimal_fraction(rest, digits)}{unit}"
        hours = f"{ns // HOUR}h" if ns >= HOUR else ""
        minutes = f"{ns // MINUTE % 60}m" if ns >= MINUTE else ""
        return f"{sign}{hours}{minutes}{ns // SECOND % 60}{decimal_fraction(ns % SECOND, 9)}s"

    def rank(self) -> int:
        return self.ns

    def stored(self) -> Span:
        return Span(self.ns)

    def unary(self, operator: str) -> Value:
        if operator == "~":
            return NotImplemented
        return checked_duration(-self.ns) if operator == "-" else self

    def binary(self, meter: Meter, operator: str, other: Value, reflected: bool) -> Value:
        meter.charge(3)
        kind = type(other)
        if operator == "*" and kind is int:
            return checked_duration(self.ns * other)
        if reflected:
            return NotImplemented
        if kind is Duration and operator in ("+", "-"):
            return checked_duration(self.ns + other.ns if operator == "+" else self.ns - other.ns)
        if (operator == "/" and kind in (int, float)) or (kind is Duration and "/" in operator):
            return self._divide(operator, other)
        return NotImplemented

    def _divide(self, operator: str, divisor: "Duration | int | float") -> Value:
        if not divisor:
            raise StarlarkError("time.duration division by zero")
        if isinstance(divisor, int):
            return checked_duration(truncated_quotient(self.ns, divisor))
        if isinstance(divisor, float):
            return checked_duration(self.ns / divisor)
        return self.ns / divisor.ns if operator == "/" else truncated_quotient(self.ns, divisor.ns)


def checked_duration(ns: int | float) -> Duration:
    if not _INT64.start <= ns < _INT64.stop:
        raise StarlarkError("time.duration out of range: the longest is about 292 years")
    return Duration(int(ns))


@dataclass(frozen=True, slots=True, repr=False)
class Time(HostValue):
    """`time.time`. Two are equal if they are the same instant, whatever their zones."""

    unix_ns: int
    zone: Zone = field(default="UTC", compare=False)

    type_name = "time.time"

    def __bool__(self) -> bool:
        return self.unix_ns != ZERO_TIME_NS

    def __repr__(self) -> str:
        at = civil_time(self.unix_ns, self.zone)
        date = f"{'-' * (at.year < 0)}{abs(at.year):04}-{at.month:02}-{at.day:02}"
        clock = f"{at.hour:02}:{at.minute:02}:{at.second:02}{decimal_fraction(at.nanosecond, 9)}"
        return f"{date} {clock} {at.offset_text()} {at.zone_name or at.offset_text()}"

    def rank(self) -> int:
        return self.unix_ns

    def stored(self) -> Instant:
        return Instant(self.unix_ns, self.zone)

    def binary(self, meter: Meter, operator: str, other: Value, reflected: bool) -> Value:
        meter.charge(3)
        if type(other) is Duration and operator == "+":
            return Time(self.unix_ns + other.ns, self.zone)
        if operator != "-" or reflected:
            return NotImplemented
        if type(other) is Duration:
            return Time(self.unix_ns - other.ns, self.zone)
        if type(other) is Time:  # saturates, as in Go, so that comparing with the zero time works
            return Duration(min(max(self.unix_ns - other.unix_ns, _INT64[0]), _INT64[-1]))
        return NotImplemented


ZERO_TIME_NS: Final = -62_135_596_800 * SECOND
"""The start of the year 1, which is the one time that is false."""
