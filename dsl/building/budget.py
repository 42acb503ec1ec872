"""Bounds the work of one build, since ten short fragments can stand for billions of states."""

import sys
from dataclasses import replace

from cuebook.dsl.definition import Place
from cuebook.dsl.errors import SourceTooLarge, too_deep
from cuebook.journal.codec import encode
from cuebook.journal.limits import Limits

_GROWTH = 4


class Budget:
    """Counts roughly the characters that the source would have if it were written out in full."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._left = _GROWTH * limits.source_bytes
        self._roomy = replace(limits, value_bytes=sys.maxsize)

    def spend(self, size: int, place: Place | None) -> None:
        self._left -= size
        if self._left < 0:
            raise SourceTooLarge(
                "with its imports, fragments and guards written out, the source is over "
                f"{_GROWTH} times the source_bytes limit of {self.limits.source_bytes:,}",
                place,
            )

    def spend_on_value(self, value: object, place: Place) -> None:
        self.spend(len(encode(value, limits=self._roomy)), place)

    def spend_on_path(self, path: str, place: Place) -> None:
        """A path repeats its ancestors' names, but is cheap to copy."""
        self.spend(len(path) // 16, place)

    def check_depth(self, depth: int, what: str, place: Place | None) -> None:
        if depth > self.limits.nesting:
            raise too_deep(what, self.limits.nesting, place)
