"""Keeps a shard quick beside a thread that computes in Python.

A call gives up the GIL about six times, mostly inside LMDB, and each time such a thread keeps it
for Python's whole switch interval of 5 ms. So when a shard finds itself waiting like that, it
shortens the interval for a while. It leaves alone an interval that the application has chosen.
"""

import sys
from math import isclose
from time import monotonic, sleep

_PYTHONS_INTERVAL_S = 0.005
_SHORT_INTERVAL_S = 0.000213  # An application's own choice is unlikely to be mistaken for it.
_SHORTENED_FOR_S = 2.0
# A step that mostly works would gain nothing, and lose by more switches.
_WAIT_PER_WORK = 3


class Switching:
    def __init__(self) -> None:
        self._shortened_until: float | None = None

    def after_step(self, took_s: float, worked_s: float) -> None:
        waited_s = took_s - worked_s
        if self._shortened_until is not None:
            if monotonic() > self._shortened_until:
                self.restore()
        elif waited_s > max(_PYTHONS_INTERVAL_S, worked_s * _WAIT_PER_WORK) and _is_contended():
            sys.setswitchinterval(_SHORT_INTERVAL_S)
            self._shortened_until = monotonic() + _SHORTENED_FOR_S

    def restore(self) -> None:
        if self._shortened_until is not None and _interval_is(_SHORT_INTERVAL_S):
            sys.setswitchinterval(_PYTHONS_INTERVAL_S)
        self._shortened_until = None


def _interval_is(seconds: float) -> bool:
    return isclose(sys.getswitchinterval(), seconds, abs_tol=2e-6)


def _is_contended() -> bool:
    """Tells such a thread from a slow disk: letting go of the GIL loses it for a whole interval."""
    if not _interval_is(_PYTHONS_INTERVAL_S):
        return False
    began = monotonic()
    sleep(0.0001)
    return monotonic() - began > _PYTHONS_INTERVAL_S
