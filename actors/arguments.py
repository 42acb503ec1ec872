"""Checks on what callers pass in."""

import math
import os
from datetime import timedelta
from pathlib import Path

from cuebook.journal.errors import CuebookError

Duration = float | timedelta
"""Seconds, or a `timedelta`."""

_LONGEST_NS = 1 << 62


class BadArgument(CuebookError, ValueError, TypeError):
    """A call was wrong, and changed nothing."""


def bad_argument(name: str, got: object, want: str) -> BadArgument:
    plain = got is None or type(got) in (bool, float) or (type(got) is str and len(got) <= 60)
    small = type(got) is int and got.bit_length() <= 64
    shown = repr(got) if plain or small else type(got).__name__
    return BadArgument(f"for parameter {name}: got {shown}, want {want}")


def nanoseconds(duration: object, name: str) -> int:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, bool) or not isinstance(duration, int | float) or math.isnan(duration):
        raise bad_argument(name, duration, "seconds or a timedelta")
    return round(min(max(duration * 1e9, -_LONGEST_NS), _LONGEST_NS))


def directory_from(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not (name := os.fspath(path)) or "\0" in name:
        raise bad_argument("path", path, "the path of a directory")
    return Path(path).absolute()
