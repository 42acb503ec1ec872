"""The errors of statecharts, and how they show users' text."""

import unicodedata
from collections.abc import Iterable
from itertools import islice

from cuebook.dsl.definition import Place
from cuebook.journal.errors import CuebookError, LimitExceeded

_EXCERPT_REACH = 80  # characters on either side of the caret
_LONGEST_QUOTE = 80
_MOST_CANDIDATES = 1000


class DslError(CuebookError):
    """Source that cannot be built. The place is `None` if no line is at fault, as in `guards=`."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place
        self.file = place.file if place else None
        self.line = place.line if place else None
        self.column = place.column if place else None
        self.excerpt = ""
        """The line at fault, and under it a caret."""

    def __str__(self) -> str:
        heading = f"{self.place}: {self.message}" if self.place else self.message
        return printable(heading) + (self.excerpt and f"\n{self.excerpt}")

    def point_into(self, source: str) -> None:
        """Fill in `excerpt` from the text of the file at fault."""
        if self.place is None:
            return
        line = source.split("\n")[self.place.line - 1].replace("\t", " ")
        at = self.place.column - 1
        before = printable(line[max(0, at - _EXCERPT_REACH) : at])
        after = printable(line[at : at + _EXCERPT_REACH])
        self.excerpt = f"    {before}{after}\n    {' ' * sum(map(_cells, before))}^"


class SourceTooLarge(DslError, LimitExceeded):
    """Source that is too long, nests too deeply or expands too far."""


class ContextError(CuebookError, ValueError):
    """A context does not fit the fields that its machine declares."""


class EventError(CuebookError, ValueError):
    """An event's data does not fit the fields that its declaration lists."""


class ResolveError(CuebookError):
    """A resolver has no machine of that name."""


def printable(text: str) -> str:
    """`text` with an escape for each character that a terminal would act on or hide."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quote(name: str) -> str:
    return repr(name) if len(name) <= _LONGEST_QUOTE else f"{name[:_LONGEST_QUOTE]!r}..."


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause to end a message with, if `name` looks like a misspelling of a known one."""
    from difflib import get_close_matches

    close = get_close_matches(name[:_LONGEST_QUOTE], islice(known, _MOST_CANDIDATES), n=1)
    return f"; did you mean {quote(close[0])}?" if close else ""


def too_deep(what: str, limit: int, place: Place | None) -> SourceTooLarge:
    return SourceTooLarge(f"{what} nest deeper than the nesting limit of {limit}", place)


def _cells(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1
