"""Keeps Python's collector from walking a busy shard's work in flight, again and again.

By default it runs after every 700 new objects, which is a dozen actors, and what it finds alive
counts towards a walk of the application's whole heap. So a busy shard raises that threshold, for
so short a while that little garbage can gather. It leaves alone one that the application chose.
"""

import gc
from time import monotonic

_PYTHONS_THRESHOLDS = (700, 2000)  # before 3.13, and since
_RAISED_THRESHOLD = 20_011  # An application's own choice is unlikely to be mistaken for it.
_RAISED_FOR_S = 0.25
_BUSY_WORK = 64


class _Prod:
    """Making any object prods Python to collect, in whichever generations it finds due."""


class Collecting:
    def __init__(self) -> None:
        self._raised_from: int | None = None
        self._raised_until = 0.0

    def after_step(self, work: int) -> None:
        if self._raised_from is not None and monotonic() > self._raised_until:
            self.restore()
            _Prod()
        if work >= _BUSY_WORK and (threshold := gc.get_threshold()[0]) in _PYTHONS_THRESHOLDS:
            self._raised_from, self._raised_until = threshold, monotonic() + _RAISED_FOR_S
            gc.set_threshold(_RAISED_THRESHOLD)

    def longest_nap_s(self, otherwise: float) -> float:
        return otherwise if self._raised_from is None else self._raised_until - monotonic()

    def restore(self) -> None:
        if self._raised_from is not None and gc.get_threshold()[0] == _RAISED_THRESHOLD:
            gc.set_threshold(self._raised_from)
        self._raised_from = None
