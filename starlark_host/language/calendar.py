"""Between instants and wall clocks, for any year.

Python's dates stop at the years 1 and 9999. The calendar repeats every 400 years, so a date beyond
them is moved inside by whole cycles, and moved back afterwards.
"""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from cuebook.starlark_host.errors import StarlarkError, shorten

Zone: TypeAlias = str | int
"""An IANA name, or seconds east of UTC."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_CYCLE_YEARS = 400
_CYCLE_SECONDS = 146_097 * 86_400
# The cycles, counted from 1970, that lie well inside Python's range.
_FIRST_CYCLE, _LAST_CYCLE = -4, 18


class CivilTime(NamedTuple):
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    nanosecond: int
    weekday: int
    """Monday is 0."""
    day_of_year: int
    offset_seconds: int
    zone_name: str
    """Such as `CEST`. Empty for a bare offset."""

    def offset_text(self, separator: str = "", fields: int = 2) -> str:
        """The first `fields` of hours, minutes and seconds east of UTC, such as `+0530`."""
        size = abs(self.offset_seconds)
        parts = (size // 3600, size // 60 % 60, size % 60)[:fields]
        sign = "-" if self.offset_seconds < 0 else "+"
        return sign + separator.join(f"{part:02}" for part in parts)


@cache
def zone_names() -> frozenset[str]:
    """The zones of the tzdata package. The machine's own files may differ, and hold `localtime`."""
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())


@lru_cache(maxsize=1024)
def _rules(zone: Zone) -> tzinfo:
    from importlib.resources import files

    if zone == "UTC":
        return UTC
    if isinstance(zone, int):
        return timezone(zone * _SECOND, "" if zone else "UTC")
    if zone not in zone_names():
        raise StarlarkError(f"unknown time zone {shorten(zone)}")
    with files("tzdata").joinpath(f"zoneinfo/{zone}").open("rb") as file:
        return ZoneInfo.from_file(file, zone)


def _cycles_outside(seconds: int) -> int:
    cycle = seconds // _CYCLE_SECONDS
    return cycle - min(max(cycle, _FIRST_CYCLE), _LAST_CYCLE)


def civil_time(unix_ns: int, zone: Zone) -> CivilTime:
    seconds, nanosecond = divmod(unix_ns, 10**9)
    cycles = _cycles_outside(seconds)
    local = (_EPOCH + (seconds - cycles * _CYCLE_SECONDS) * _SECOND).astimezone(_rules(zone))
    year, month, day, hour, minute, second, weekday, day_of_year, _ = local.timetuple()
    offset = (local.utcoffset() or timedelta()) // _SECOND
    date = year + cycles * _CYCLE_YEARS, month, day
    clock = hour, minute, second, nanosecond
    return CivilTime(*date, *clock, weekday, day_of_year, offset, local.tzname() or "")


def unix_ns_of(year: int, month: int, day: int, ns_into_day: int, zone: Zone) -> int:
    """The instant of a wall-clock time. Fields out of range carry over: month 13 is January."""
    years, month = divmod(month - 1, 12)
    cycles, year = divmod(year + years - 2000, _CYCLE_YEARS)
    first = (datetime(2000 + year, month + 1, 1, tzinfo=UTC) - _EPOCH) // _SECOND
    wall_ns = (first + cycles * _CYCLE_SECONDS + (day - 1) * 86_400) * 10**9 + ns_into_day
    # The offset depends on the instant sought, so guess from the wall time, then correct once.
    guess_ns = wall_ns - civil_time(wall_ns, zone).offset_seconds * 10**9
    return wall_ns - civil_time(guess_ns, zone).offset_seconds * 10**9
