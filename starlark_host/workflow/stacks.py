"""Greenlets that are used again, because making one maps and unmaps memory for its frames.

A greenlet belongs to its thread, and one that is left parked is never collected. So each thread has
its own spares, and keeps them only while some greenlet of its own is in use.
"""

from threading import local
from typing import Any

from greenlet import getcurrent, greenlet

_MOST_SPARE = 256

FINISHED = object()
"""What switching to a greenlet returns once its job is over."""


class Stacks(local):
    def __init__(self) -> None:
        self._spare: list[greenlet] = []
        self._lent = 0

    def borrow(self) -> greenlet:
        """The first switch to it gives it its job: a list of a function and its argument."""
        self._lent += 1
        return self._spare.pop() if self._spare else greenlet(_serve)

    def give_back(self, stack: greenlet, *, is_idle: bool) -> None:
        """One that is not idle is unwound where it stands."""
        spare = self._spare
        self._lent -= 1
        if is_idle and len(spare) < _MOST_SPARE:
            spare.append(stack)
        else:
            _end(stack)
        while spare and not self._lent:
            _end(spare.pop())


stacks = Stacks()


def _serve(job: list[Any]) -> None:
    while True:
        job[0](job[1])
        job.clear()  # The first one is held for as long as the greenlet lives.
        job = getcurrent().parent.switch(FINISHED)  # type: ignore[union-attr]


def _end(stack: greenlet) -> None:
    if stack:
        stack.parent = getcurrent()
        stack.throw()
