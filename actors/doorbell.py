"""Calls into an event loop from other threads, with one wake-up for all that come together.

`call_soon_threadsafe` writes to a pipe each time, and so hands over the GIL each time.
"""

from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Doorbell:
    def __init__(self, loop: "AbstractEventLoop") -> None:
        self._loop = loop
        self._calls: deque[Callable[[], object]] = deque()
        self._is_ringing = False

    def call_soon(self, call: Callable[[], object]) -> None:
        """If the loop has closed, it is never made."""
        self._calls.append(call)
        if not self._is_ringing:
            self._ring()

    def _ring(self) -> None:
        self._is_ringing = True
        try:
            self._loop.call_soon_threadsafe(self._answer, context=Context())
        except RuntimeError:
            self._is_ringing = False
            self._calls.clear()

    def _answer(self) -> None:
        self._is_ringing = False
        try:
            while self._calls:
                self._calls.popleft()()
        except BaseException:  # A Ctrl-C must not strand the rest.
            self._ring()
            raise
