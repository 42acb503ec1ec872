"""Keeps Python's collector from walking a busy shard's work in flight, again and again.

By default it runs after every 700 new objects, which is a few dozen actors, and what it finds alive
counts towards a walk of the application's whole heap. So a busy shard raises that threshold, and
lets it run a few times a second. Any other threshold than Python's own is left alone.
"""

import gc
import os
import sys
from time import monotonic

_PYTHONS_THRESHOLD = 700 if sys.version_info < (3, 13) else 2000
_RAISED_THRESHOLD = 20_011  # An application's own choice is unlikely to be mistaken for it.
_RAISED_FOR_S = 0.25
_BUSY_WORK = 64


class _Prod:
    """Making any object prods Python to collect, in whichever generations it finds due."""


class Collecting:
    def __init__(self) -> None:
        self._raised_until: float | None = None

    def after_step(self, work: int) -> None:
        if self._raised_until is not None and monotonic() > self._raised_until:
            self.restore()
            _Prod()
        is_due = work >= _BUSY_WORK and self._raised_until is None
        if is_due and gc.get_threshold()[0] in (_PYTHONS_THRESHOLD, _RAISED_THRESHOLD):
            gc.set_threshold(_RAISED_THRESHOLD)
            self._raised_until = monotonic() + _RAISED_FOR_S

    def longest_nap_s(self, otherwise: float) -> float:
        return otherwise if self._raised_until is None else self._raised_until - monotonic()

    def restore(self) -> None:
        self._raised_until = None
        _put_back()


def _put_back() -> None:
    if gc.get_threshold()[0] == _RAISED_THRESHOLD:
        gc.set_threshold(_PYTHONS_THRESHOLD)


os.register_at_fork(after_in_child=_put_back)  # No shard runs there to do it.
