"""The `time` module, and the members of times and durations.

There is no local zone, as replay may happen elsewhere: `""` and `"Local"` both mean UTC.
"""

import re
from collections.abc import Callable

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.attributes import UNIVERSE, Namespace, add_attributes, method_of
from cuebook.starlark_host.language.builtin import builtin
from cuebook.starlark_host.language.calendar import civil_time, unix_ns_of, zone_names
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.times import (
    HOUR,
    MICROSECOND,
    MILLISECOND,
    MINUTE,
    SECOND,
    Duration,
    Time,
    checked_duration,
    truncated_quotient,
)
from cuebook.starlark_host.library.builtins import check_int64
from cuebook.starlark_host.library.time_layouts import RFC_3339, format_time, parse_time

_UNITS = {
    "ns": 1,
    **dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], MICROSECOND),
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_DURATION_TERM = re.compile(r"(?=\.?[0-9])0*([0-9]{0,20})(?:\.([0-9]{0,20})[0-9]*+)?([^0-9.]*+)")
_UTC_NAMES = ("", "UTC", "Local")
_CALENDAR_STEPS = 40


def _is_zone(name: str) -> bool:
    return name in _UTC_NAMES or name in zone_names()


def _zone(function: str, name: str) -> str:
    if not _is_zone(name):
        raise StarlarkError(f"{function}: unknown time zone {brief(name)}")
    return "UTC" if name in _UTC_NAMES else name


@builtin
def now(thread: Thread, /) -> Time:
    meter = thread.meter
    if meter.now is None:
        raise StarlarkError("time.now: there is no clock at the top level; call it within main")
    meter.charge(3)
    return Time(meter.now())


@builtin
def from_timestamp(thread: Thread, sec: int, nsec: int = 0, /) -> Time:
    thread.meter.charge(4)
    check_int64("from_timestamp", sec, nsec)
    return Time(sec * SECOND + nsec)


@builtin
def is_valid_timezone(thread: Thread, name: str, /) -> bool:
    return _is_zone(name)


@builtin
def parse_duration(thread: Thread, d: str | Duration, /) -> Duration:
    if isinstance(d, Duration):
        return d
    thread.meter.charge(5 + 2 * len(d))
    terms = d[1:] if d.startswith(("+", "-")) else d
    ns = done = 0
    while terms != "0" and (done < len(terms) or not terms):
        term = _DURATION_TERM.match(terms, done)
        if term is None or term[3] not in _UNITS:
            units = "ns, us, ms, s, m or h"
            raise StarlarkError(f"parse_duration: invalid duration {brief(d)}; units are {units}")
        whole, fraction, unit = term.groups("")
        ns += int(f"0{whole}{fraction}") * _UNITS[unit] // 10 ** len(fraction)
        done = term.end()
    return checked_duration(-ns if d.startswith("-") else ns)


@builtin
def parse_time_(thread: Thread, x: str, format: str = RFC_3339, location: str = "UTC") -> Time:
    thread.meter.charge(4 * _CALENDAR_STEPS + 8 * len(format) + len(x))
    return parse_time(x, format, _zone("parse_time", location))


@builtin
def time(
    thread: Thread,
    *,
    year: int = 0,
    month: int = 0,
    day: int = 0,
    hour: int = 0,
    minute: int = 0,
    second: int = 0,
    nanosecond: int = 0,
    location: str = "UTC",
) -> Time:
    thread.meter.charge(2 * _CALENDAR_STEPS)
    check_int64("time", year, month, day, hour, minute, second, nanosecond)
    zone = _zone("time", location)
    clock = hour * HOUR + minute * MINUTE + second * SECOND + nanosecond
    return Time(unix_ns_of(year, month, day, clock, zone), zone)


@method_of(Time)
def in_location(moment: Time, thread: Thread, location: str, /) -> Time:
    thread.meter.charge(3)
    return Time(moment.unix_ns, _zone("in_location", location))


@method_of(Time)
def format_(moment: Time, thread: Thread, layout: str, /) -> str:
    thread.meter.charge(_CALENDAR_STEPS + 4 * len(layout))
    return format_time(moment, layout)


def _civil_field(name: str) -> Callable[[Time], int]:
    return lambda moment: getattr(civil_time(moment.unix_ns, moment.zone), name)


_CIVIL_FIELDS = ("year", "month", "day", "hour", "minute", "second", "nanosecond")
add_attributes(Time, {name: _civil_field(name) for name in _CIVIL_FIELDS})
add_attributes(Time, {"unix": lambda t: t.unix_ns // SECOND, "unix_nano": lambda t: t.unix_ns})
add_attributes(
    Duration,
    {
        "hours": lambda d: d.ns / HOUR,
        "minutes": lambda d: d.ns / MINUTE,
        "seconds": lambda d: d.ns / SECOND,
        "milliseconds": lambda d: truncated_quotient(d.ns, MILLISECOND),
        "microseconds": lambda d: truncated_quotient(d.ns, MICROSECOND),
        "nanoseconds": lambda d: d.ns,
    },
)

_FUNCTIONS = (from_timestamp, is_valid_timezone, now, parse_duration, parse_time_, time)
UNIVERSE["time"] = Namespace(
    "time",
    {
        **{function.name: function for function in _FUNCTIONS},
        "nanosecond": Duration(1),
        "microsecond": Duration(MICROSECOND),
        "millisecond": Duration(MILLISECOND),
        "second": Duration(SECOND),
        "minute": Duration(MINUTE),
        "hour": Duration(HOUR),
    },
)
