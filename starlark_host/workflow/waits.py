"""The ways in which a fiber waits for futures and channels.

A wait subscribes to what it lacks and counts down, so each message costs O(1) and a gather over N
costs O(N) in all. Waiting takes nothing from a channel: values are taken only once the wait is
over, so a timeout, a failure or a cancellation loses none.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from cuebook.journal import behaviour
from cuebook.journal.packing import Mutable, often_set
from cuebook.starlark_host.language import Time
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import OPEN, Future

Awaitable = Future | Channel


class Wait(Mutable):
    """By itself, a wait for nothing but its timer."""

    fiber: Fiber
    items: Sequence[Awaitable]
    due: int | None

    def on_settled(self, future: Future) -> None:
        """A future that it subscribed to has its outcome."""

    def on_value(self, channel: str) -> None:
        """A channel that it watches has one more value."""

    def promise(self) -> behaviour.Wait:
        """The fewest results that can end it."""
        return behaviour.Wait(self._open_ops(), 1, False)

    def describe(self) -> str:
        """It stays the same while results come in, as the kernel may journal those unseen."""
        until = "" if self.due is None else f" until {Time(self.due - self.due % 10**9)!r}"
        return self._subject() + until

    def _subject(self) -> str:
        if len(self.items) != 1:
            return self._several()
        (item,) = self.items
        return item.name if isinstance(item, Future) else f"channel {item.id}"

    def _several(self) -> str:
        return "a sleep"

    def _open_ops(self) -> set[int]:
        return {f.op for f in self.items if isinstance(f, Future) and f.op and f.order == OPEN}

    def _park(self) -> bool:
        """False if the time is up."""
        due, fiber = self.due, self.fiber
        return (due is None or due > fiber.scheduler.now) and fiber.park(self, due)


class ForOne(Wait):
    """A wait for a single future."""

    def on_settled(self, future: Future) -> None:
        self.fiber.wake()


@often_set
class AllOf(Wait):
    _ends_on_failure: bool
    _failed: bool = False
    _lacking: dict[str, int] = {}
    _missing: int = 0

    def run(self) -> None:
        again = True
        while again:
            self._subscribe()
            try:
                waited = self._missing > 0 and not self._failed and self._park()
            finally:
                self._unsubscribe()
            # Another fiber may have taken a channel's value before this one's turn came.
            again = waited and bool(self._lacking)

    def on_settled(self, future: Future) -> None:
        self._missing -= 1
        if not self._missing or (self._ends_on_failure and future.failure is not None):
            self.fiber.wake()

    def on_value(self, channel: str) -> None:
        if self._lacking[channel] > 0:
            self._lacking[channel] -= 1
            self._missing -= 1
            if not self._missing:
                self.fiber.wake()

    def promise(self) -> behaviour.Wait:
        ops = self._open_ops()
        return behaviour.Wait(ops, len(ops), self._ends_on_failure)

    def _several(self) -> str:
        kinds = Counter(2 if isinstance(i, Channel) else int(not i.key) for i in self.items)
        nouns = ("child", "children"), ("action", "actions"), ("channel", "channels")
        return " and ".join(f"{n} {nouns[kind][n > 1]}" for kind, n in sorted(kinds.items()))

    def _subscribe(self) -> None:
        missing, self._failed = 0, False
        lacking: dict[str, int] = {}
        alone = (self,)  # Futures with no other waiter all share this.
        for item in self.items:
            if isinstance(item, Channel):
                lacking[item.id] = lacking.get(item.id, 0) + 1
                continue
            item.owner.unwaited.pop(item, None)
            if item.order != OPEN:
                self._failed |= self._ends_on_failure and item.failure is not None
            elif self not in item.waiters:
                item.waiters += alone
                missing += 1
        inboxes = self.fiber.scheduler.inboxes
        for name, wanted in lacking.items():
            lacking[name] = max(wanted - inboxes.unread(name), 0)
            missing += lacking[name]
            inboxes.watch(name, self)
        self._missing, self._lacking = missing, lacking

    def _unsubscribe(self) -> None:
        for name in self._lacking:
            self.fiber.scheduler.inboxes.unwatch(name, self)
        if self._missing:
            for item in self.items:
                if isinstance(item, Future) and item.waiters:
                    item.forget_waiter(self)


def sleep_until(fiber: Fiber, due: int) -> None:
    if due > fiber.scheduler.now:
        fiber.park(Wait(fiber, (), due), due)


def wait_for(fiber: Fiber, future: Future, due: int | None) -> None:
    future.owner.unwaited.pop(future, None)
    if future.order == OPEN and (due is None or due > fiber.scheduler.now):
        future.waiters += (wait := ForOne(fiber, (future,), due),)
        try:
            fiber.park(wait, due)
        finally:
            if future.waiters:
                future.forget_waiter(wait)


def wait_for_all(
    fiber: Fiber, items: Sequence[Awaitable], due: int | None, *, ends_on_failure: bool
) -> None:
    AllOf(fiber, items, due, ends_on_failure).run()


def joint_promise(fibers: Collection[Fiber]) -> behaviour.Wait:
    """No fiber wakes before this much has resolved."""
    waits = (fiber.wait.promise() for fiber in fibers if fiber.wait is not None)
    promises = [promise for promise in waits if promise.ops]
    return behaviour.Wait(
        {op for promise in promises for op in promise.ops},
        min((promise.needed for promise in promises), default=1),
        any(promise.ends_on_failure for promise in promises),
    )
