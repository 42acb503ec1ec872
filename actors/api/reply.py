"""The future that every waiting call is built on."""

import os
import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache, partial
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pykka

from cuebook.actors.api.errors import WaitTimeout, WouldDeadlock
from cuebook.actors.doorbell import Doorbell
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.interruptible import FOREVER_S, acquire
from cuebook.actors.kernel.shard_actor import this_thread

if TYPE_CHECKING:
    from asyncio import Future

T = TypeVar("T")

_NOTHING_SPECIAL = nullcontext()
_doorbell = lru_cache(maxsize=8)(Doorbell)


class _Raised(NamedTuple):
    error: Any


class Reply(pykka.Future[T]):
    """A pykka future that can also be awaited without blocking the event loop.

    The shard only stores the raw answer. `convert` runs on the thread that asks for it.
    """

    # Most replies need none of these, and making one is part of every call.
    _get_hook = None
    _timeout_s: float | None = None
    _deadline: float | None = None
    while_waiting: Callable[[], AbstractContextManager[None]] | None = None

    def __init__(
        self, convert: Callable[[Any], T] | None = None, timeout_s: float | None = None
    ) -> None:
        self._convert = convert
        self._process = os.getpid()
        self._outcomes: list[Any] = []  # The first one counts.
        self._wakers: list[Callable[[], object]] = []
        if timeout_s is not None:
            self._timeout_s, self._deadline = timeout_s, monotonic() + timeout_s

    def done(self) -> bool:
        return bool(self._outcomes)

    def set(self, value: Any = None) -> None:
        self._outcomes.append(value)
        if self._wakers:
            self._wake()

    def set_exception(self, exc_info: Any = None) -> None:
        self.set(_Raised((exc_info or sys.exc_info())[1]))

    def set_get_hook(self, func: Any) -> None:
        super().__init__()  # All that pykka's own state is for.
        super().set_get_hook(func)

    def when_done(self, waker: Callable[[], object]) -> None:
        """Call `waker` once, on whichever thread finishes the reply. It must not block or raise."""
        self._wakers.append(waker)
        if self._outcomes:
            self._wake()

    def get(self, *, timeout: float | None = None) -> T:
        if self._get_hook is not None:
            return super().get(timeout=timeout)
        if not self._outcomes:
            answered = Lock()
            answered.acquire()
            self.when_done(answered.release)
            left = self._time_left()
            impatient = timeout is not None and timeout < left
            with self._waiting():
                in_time = acquire(answered, (timeout or 0) if impatient else left)
            if not in_time and impatient:
                with suppress(ValueError):
                    self._wakers.remove(answered.release)
                raise _ran_out(timeout)
        return self._outcome()

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # slow to import, and already loaded if anything is awaiting

        if self._get_hook is not None:  # made by `map`, `join` and the like
            return (yield from asyncio.to_thread(self.get).__await__())
        if not self._outcomes:
            loop = asyncio.get_running_loop()
            wake = partial(_finish, answered := loop.create_future())
            with self._waiting():
                self.when_done(partial(_doorbell(loop).call_soon, wake))
                alarm = None if self._deadline is None else loop.call_later(self._time_left(), wake)
                try:
                    yield from answered
                finally:
                    if alarm is not None:
                        alarm.cancel()
        return self._outcome()

    __iter__ = __await__

    def _waiting(self) -> AbstractContextManager[None]:
        if os.getpid() != self._process:
            raise SystemClosed("this was asked before the process forked, so only the parent hears")
        if this_thread.runs_a_shard:
            raise WouldDeadlock("a log handler, clock or resolver cannot wait for the system")
        return _NOTHING_SPECIAL if self.while_waiting is None else self.while_waiting()

    def _time_left(self) -> float:
        if self._deadline is None:
            return FOREVER_S
        return min(max(self._deadline - monotonic(), 0), FOREVER_S)

    def _outcome(self) -> T:
        if not self._outcomes:
            self.set(_Raised(_ran_out(self._timeout_s)))
        if type(value := self._outcomes[0]) is _Raised:
            raise value.error
        return value if self._convert is None else self._convert(value)

    def _wake(self) -> None:
        while self._wakers:
            try:
                waker = self._wakers.pop()
            except IndexError:  # Another thread took it.
                return
            waker()


def _finish(future: "Future[None]") -> None:
    if not future.done():
        future.set_result(None)


def _ran_out(timeout_s: float | None) -> WaitTimeout:
    return WaitTimeout(f"no answer within {timeout_s:g} s; the work itself goes on")
