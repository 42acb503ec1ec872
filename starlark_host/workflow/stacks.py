"""Greenlets that are used again, because making one maps and unmaps memory for its frames.

A greenlet belongs to its thread, and one that is left parked is never collected. So each thread has
its own spares, and keeps them only while some greenlet of its own is in use.
"""

from collections.abc import Callable
from threading import local

from greenlet import getcurrent, greenlet

_MOST_SPARE = 256

Job = Callable[[], None]
FINISHED = object()
"""What switching to a greenlet returns once its job is over."""


class Stacks(local):
    def __init__(self) -> None:
        self._spare: list[greenlet] = []
        self._lent = 0

    def borrow(self) -> greenlet:
        """The first switch to it must give it a `Job`, in a list that it will empty."""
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


def _serve(jobs: list[Job]) -> None:
    while True:
        jobs.pop()()
        jobs = getcurrent().parent.switch(FINISHED)  # type: ignore[union-attr]


def _end(stack: greenlet) -> None:
    if stack:
        stack.parent = getcurrent()
        stack.throw()
