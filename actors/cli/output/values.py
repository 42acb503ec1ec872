"""Stored values and times, as JSON and as short text. A secret is `<sensitive>` in both."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from cuebook.journal.values import Channel

SHORT = 160
_WIDEST_DECIMAL_BITS = 14_000  # Python refuses to write more digits, as that takes quadratic time.
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def jsonable(value: Any) -> Any:
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if value.bit_length() <= _WIDEST_DECIMAL_BITS else hex(value)
        case float():
            return value if math.isfinite(value) else str(value)
        case list() | tuple():
            return [jsonable(item) for item in value]
        case set() | frozenset():
            return sorted(map(jsonable, value), key=json.dumps)
        case Mapping():
            return _object(value)
        case bytes():
            return {"base64": b64encode(value).decode()}
        case date():
            return value.isoformat()
        case timedelta():
            return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        case Channel():
            return {"channel": value.name}
    return str(value)


def value_text(value: object, most: int | None = SHORT) -> str:
    return shortened(json.dumps(jsonable(value), ensure_ascii=False), most)


def shortened(text: str, most: int | None = SHORT) -> str:
    return text if most is None or len(text) <= most else text[: most - 3] + "..."


def time_text(time: datetime, timespec: str = "seconds") -> str:
    return time.isoformat(timespec=timespec).replace("+00:00", "Z")


def duration_text(seconds: float) -> str:
    """To about three figures: `12ms`, `4.2s`, `3h 20m`."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g}ms"
    if seconds < 60:
        return f"{seconds:.3g}s"
    at = next(index for index, (_, size) in enumerate(_UNITS) if seconds >= size)
    (unit, size), (lesser_unit, lesser_size) = _UNITS[at : at + 2]
    whole, rest = divmod(int(seconds), size)
    return f"{whole}{unit}" + (
        f" {rest // lesser_size}{lesser_unit}" if rest >= lesser_size else ""
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def _object(mapping: Mapping[Any, Any]) -> Any:
    """A list of pairs if two keys, such as `1` and `"1"`, would read alike."""
    built = {
        key if isinstance(key, str) else value_text(key, None): jsonable(item)
        for key, item in mapping.items()
    }
    return built if len(built) == len(mapping) else jsonable(list(mapping.items()))
