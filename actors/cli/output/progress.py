"""A progress bar on stderr, for a person who is watching."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def with_progress(items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items

    from rich.console import Console  # slow to import
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)
