"""Formatting and parsing times by Go's layouts.

A layout shows how one reference time, `Mon Jan 2 15:04:05 MST 2006` at offset `-0700`, would look.
Each part of it that is recognised is a field, and all else is literal text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.calendar import CivilTime, Zone, civil_time, unix_ns_of
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.times import HOUR, MINUTE, SECOND, Time

RFC_3339 = "2006-01-02T15:04:05Z07:00"

_FIELD = re.compile(
    r"January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm"
    r"|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0++|9++)(?![0-9])"
)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# For each numeric field: what it holds, how it is written, and what may be read for it.
_NUMBERS = {
    "2006": ("year", "04", "[0-9]{4}"),
    "06": ("short_year", "02", "[0-9]{2}"),
    "1": ("month", "", "[0-9]{1,2}"),
    "01": ("month", "02", "[0-9]{2}"),
    "2": ("day", "", "[0-9]{1,2}"),
    "_2": ("day", "2", " ?[0-9]{1,2}"),
    "02": ("day", "02", "[0-9]{2}"),
    "__2": ("day_of_year", "3", " {0,2}[0-9]{1,3}"),
    "002": ("day_of_year", "03", "[0-9]{3}"),
    "15": ("hour", "02", "[0-9]{1,2}"),
    "3": ("hour_of_12", "", "[0-9]{1,2}"),
    "03": ("hour_of_12", "02", "[0-9]{2}"),
    "4": ("minute", "", "[0-9]{1,2}"),
    "04": ("minute", "02", "[0-9]{2}"),
    "5": ("second", "", "[0-9]{1,2}"),
    "05": ("second", "02", "[0-9]{2}"),
}
_RANGES = {
    "month": range(1, 13),
    "day": range(1, 32),
    "day_of_year": range(1, 367),
    "hour": range(24),
    "hour_of_12": range(13),
    "minute": range(60),
    "second": range(60),
}
_FRACTION = "[.,][0-9]+"
_ZONE_NAME = "UTC|GMT(?:[-+][0-9]{1,2})?|ChST|MeST|WITA|[A-Z]{3,4}T|[A-Z]{3}|[-+][0-9]{2}"


def _parts(layout: str) -> Iterator[tuple[str, str]]:
    """Each literal text and the field after it. The last field is empty."""
    done = 0
    for match in _FIELD.finditer(layout):
        yield layout[done : match.start()], match[0]
        done = match.end()
    yield layout[done:], ""


def format_time(time: Time, layout: str) -> str:
    at = civil_time(time.unix_ns, time.zone)
    return "".join(text + _write(at, field) if field else text for text, field in _parts(layout))


def _write(at: CivilTime, field: str) -> str:
    if field in _NUMBERS:
        name, style, _ = _NUMBERS[field]
        derived = {"short_year": max(at.year, 0) % 100, "hour_of_12": at.hour % 12 or 12}
        number = derived[name] if name in derived else getattr(at, name)
        return "-" * (number < 0) + format(abs(number), style)
    if field.startswith(("Jan", "Mon")):
        name = _MONTHS[at.month - 1] if field[0] == "J" else _WEEKDAYS[at.weekday]
        return name if len(field) > 3 else name[:3]
    if field in ("PM", "pm"):
        return field if at.hour >= 12 else {"PM": "AM", "pm": "am"}[field]
    if field == "MST":
        return at.zone_name or at.offset_text()
    if field[0] in ".,":
        fraction = field[0] + f"{at.nanosecond:09}"[: len(field) - 1]
        return fraction if field[1] == "0" else fraction.rstrip("0").rstrip(".,")
    if field[0] == "Z" and not at.offset_seconds:
        return "Z"
    return at.offset_text(":" * (":" in field), len(field.replace(":", "")) // 2)


@dataclass
class _Reading:
    """A text being parsed, and the fields found in it so far."""

    text: str
    layout: str
    at: int = 0

    def __post_init__(self) -> None:
        self.found: dict[str, int] = {}
        self.zone_name = ""

    def error(self, problem: str) -> StarlarkError:
        return StarlarkError(
            f"parse_time: parsing time {brief(self.text)} as {brief(self.layout)}: {problem}"
        )

    def take(self, pattern: str, wanted: str) -> str:
        match = re.compile(pattern).match(self.text, self.at)
        if match is None:
            raise self.error(f"cannot parse {brief(self.text[self.at :])} as {brief(wanted)}")
        self.at = match.end()
        return match[0]

    def literal(self, text: str) -> None:
        for piece in re.findall(" +|[^ ]+", text):
            if piece[0] == " ":
                self.take(r" +|\Z", text)
            elif self.text.startswith(piece, self.at):
                self.at += len(piece)
            else:
                self.take("(?!)", text)

    def field(self, field: str, following: str) -> None:
        if field in _NUMBERS:
            name, _, pattern = _NUMBERS[field]
            number = self.found[name] = int(self.take(pattern, field))
            if number not in _RANGES.get(name, [number]):
                raise self.error(f"{name.partition('_')[0]} out of range")
            if name == "second" and not following.startswith((".", ",")):
                self._fraction(self.take(f"(?:{_FRACTION})?", field))
        elif field.startswith(("Jan", "Mon")):
            full = _MONTHS if field[0] == "J" else _WEEKDAYS
            names = [(name if len(field) > 3 else name[:3]).lower() for name in full]
            index = names.index(self.take(f"(?ai:{'|'.join(names)})", field).lower())
            self.found["month" if field[0] == "J" else "weekday"] = index + 1
        elif field in ("PM", "pm"):
            self.found["pm"] = self.take("[AP]M" if field == "PM" else "[ap]m", field) == field
        elif field == "MST":
            self.zone_name = self.take(_ZONE_NAME, field)
        elif field[0] in ".,":
            exact = f"[.,][0-9]{{{min(len(field) - 1, 9)}}}"
            self._fraction(self.take(exact if field[1] == "0" else f"(?:{_FRACTION})?", field))
        else:
            digits = re.sub("[0-9]", "[0-9]", field[1:])
            self._offset(self.take(f"{'Z|' * (field[0] == 'Z')}[-+]{digits}", field))

    def _fraction(self, text: str) -> None:
        self.found["nanosecond"] = int(text[1:10].ljust(9, "0"))

    def _offset(self, text: str) -> None:
        if text == "Z":
            self.zone_name = "UTC"
            return
        digits = text[1:].replace(":", "").ljust(6, "0")
        hours, minutes, seconds = (int(digits[start : start + 2]) for start in (0, 2, 4))
        if hours > 23 or minutes > 59 or seconds > 59:
            raise self.error("time zone offset out of range")
        self.found["offset"] = (3600 * hours + 60 * minutes + seconds) * int(text[0] + "1")

    def wall_clock(self) -> tuple[int, int, int, int]:
        """The year, month, day and nanoseconds into the day."""
        found = self.found
        year = found.get("year", 0)
        if "short_year" in found:
            year = found["short_year"] + (1900 if found["short_year"] >= 69 else 2000)
        month, day = found.get("month", 1), found.get("day", 1)
        days = (1, found["day_of_year"]) if "day_of_year" in found else (month, day)
        date = civil_time(unix_ns_of(year, *days, 0, "UTC"), "UTC")
        if (year, found.get("month", date.month), found.get("day", date.day)) != date[:3]:
            raise self.error("day out of range")
        hour = found.get("hour", found.get("hour_of_12", 0))
        if "pm" in found and hour <= 12:
            hour = hour % 12 + 12 * found["pm"]
        clock = hour * HOUR + found.get("minute", 0) * MINUTE + found.get("second", 0) * SECOND
        return year, date.month, date.day, clock + found.get("nanosecond", 0)


def parse_time(text: str, layout: str, location: Zone) -> Time:
    """`location` is the zone of a text that gives none, and explains a name such as `CEST`."""
    reading = _Reading(text, layout)
    parts = list(_parts(layout))
    for (literal, field), (_, following) in zip(parts, [*parts[1:], ("", "")], strict=True):
        reading.literal(literal)
        if field:
            reading.field(field, following)
    if reading.at < len(text):
        raise reading.error(f"extra text: {brief(text[reading.at :])}")
    wall_clock, name = reading.wall_clock(), reading.zone_name
    offset = reading.found.get("offset")
    if offset is None and name:
        offset = _offset_named(name, wall_clock[0], location)
    if offset is None:
        return Time(unix_ns_of(*wall_clock, location), location)
    unix_ns = unix_ns_of(*wall_clock, offset)
    is_local = name != "UTC" and civil_time(unix_ns, location).offset_seconds == offset
    return Time(unix_ns, location if is_local else offset or "UTC")


def _offset_named(name: str, year: int, location: Zone) -> int:
    """As in Go, a name that `location` does not use is taken for UTC."""
    for month in (1, 7):
        at = civil_time(unix_ns_of(year, month, 1, 0, "UTC"), location)
        if at.zone_name == name:
            return at.offset_seconds
    hours = re.fullmatch("(?:GMT)?([-+](?:[01]?[0-9]|2[0-3]))", name)
    return 3600 * int(hours[1]) if hours else 0
