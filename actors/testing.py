"""For testing your own workflows and charts without waiting."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from weakref import WeakSet

from cuebook.actors.api.info import as_datetime
from cuebook.actors.api.owner import Owner
from cuebook.actors.api.reply import Reply
from cuebook.actors.arguments import Duration, bad_argument, nanoseconds
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.requests import AwaitIdle

__all__ = ["ManualClock"]

_DEFAULT_START = datetime(2030, 1, 1, tzinfo=UTC)


class ManualClock:
    """Time that moves only by `advance`. Give it to one system after another to test restarts.

    `start` is an aware `datetime` or Unix seconds.
    """

    def __init__(self, start: datetime | float = _DEFAULT_START) -> None:
        if isinstance(start, datetime):
            if start.utcoffset() is None:
                raise bad_argument("start", str(start), "a datetime with a time zone")
            start = start.timestamp()
        self._ns = round(start * 1e6) * 1000
        self._owners: WeakSet[Owner] = WeakSet()

    def now(self) -> datetime:
        return as_datetime(self._ns)

    def time_ns(self) -> int:
        return self._ns

    def __call__(self) -> float:
        return self._ns / 1e9

    def attach(self, owner: Owner) -> None:
        self._owners.add(owner)

    def advance(self, seconds: Duration, wait: bool = True) -> None:
        """Finish pending work, then fire each timer in the span at its own time, likewise.

        With `wait=False` the clock jumps and nothing is waited for. Use that when an action is
        meant to be still running. A negative span sets the clock back.
        """
        end = self._ns + nanoseconds(seconds, "seconds")
        while wait and (due := self._settle()) is not None and due <= end:
            self._ns = max(self._ns, due)
        self._ns = end
        if wait:
            self._settle()
        else:
            self._prod()

    def _settle(self) -> int | None:
        """Wait until every system is idle, and say when the next timer is due."""
        dues = []
        for reply in self._prod():
            with suppress(SystemClosed):
                dues.append(reply.get())
        return min((due for due in dues if due is not None), default=None)

    def _prod(self) -> list[Reply[Any]]:
        replies = []
        for owner in list(self._owners):
            with suppress(SystemClosed):
                owner.submit(AwaitIdle(actions_too=True), 0, reply := Reply[Any]())
                replies.append(reply)
        return replies
