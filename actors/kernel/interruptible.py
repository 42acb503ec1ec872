"""A wait that Ctrl-C always ends.

Python runs a signal's handler on the main thread, once that is awake. A signal does not wake it
if it lands on another thread, or just before the wait begins. So the main thread waits in slices.
"""

from threading import Lock, get_ident, main_thread
from time import monotonic

FOREVER_S = 1e9
_SLICE_S = 0.1


def acquire(lock: Lock, within_s: float = FOREVER_S) -> bool:
    if get_ident() == main_thread().ident:
        deadline = monotonic() + within_s
        while within_s > _SLICE_S:
            if lock.acquire(timeout=_SLICE_S):
                return True
            within_s = deadline - monotonic()
    return lock.acquire(timeout=max(within_s, 0))
