"""Durable timers. They are rows sorted by time, and memory holds only when to look next."""

from typing import TYPE_CHECKING, Final

from cuebook.actors.kernel.mail import Alarm
from cuebook.actors.kernel.tables import Timer, timer_key

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard

# The kernel's own timers, beside the behaviour's ops.
DEADLINE: Final = -1
GRACE: Final = -2


class Timers:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self.next_due: int | None = 0
        """No timer is due before this. Disarming leaves it early, which costs one idle look."""
        self.lag_ns = 0
        """How late the last timer was fired."""

    def arm(self, due: int, actor: int, op: int) -> None:
        self._shard.store.put(timer_key(due, actor, op), b"")
        if self.next_due is None or due < self.next_due:
            self.next_due = due

    def disarm(self, due: int, actor: int, op: int) -> None:
        self._shard.store.delete(timer_key(due, actor, op))

    def is_armed(self, timer: Timer) -> bool:
        return self._shard.store.get(timer_key(*timer)) is not None

    def fire(self, timer: Timer) -> None:
        self.disarm(*timer)
        self._shard.post.send_to(timer.actor, Alarm(timer.op, timer.due))

    def fire_due(self, now: int, limit: int) -> None:
        page = 4  # Usually few are due, so read little until that proves wrong.
        while limit > 0 and self.next_due is not None and self.next_due <= now:
            # From there, so as not to pass over all that have been fired since the last fold.
            timers = self._shard.tables.timers(page, Timer(self.next_due, 0, 0))
            for timer in timers:
                self.next_due = timer.due
                if timer.due > now:
                    return
                self.lag_ns = now - timer.due
                self.fire(timer)
            if len(timers) < page:
                self.next_due = None
            limit -= page
            page = min(page * 8, limit)
