"""The ways in which a fiber waits for futures and channels.

A wait subscribes to what it lacks and counts down, so each message costs O(1) and a gather over N
costs O(N) in all. Waiting takes nothing from a channel: values are taken only once the wait is
over, so a timeout, a failure or a cancellation loses none.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import filterfalse

from cuebook.journal import behaviour
from cuebook.starlark_host.language import Time
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.futures import OPEN, Future
from cuebook.starlark_host.workflow.scheduler import Fiber

Awaitable = Future | Channel


class Wait:
    """By itself, a wait for nothing but its timer."""

    __slots__ = ("due", "fiber", "items")

    def __init__(self, fiber: Fiber, items: Sequence[Awaitable], due: int | None) -> None:
        self.fiber = fiber
        self.items = items
        self.due = due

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


class AllOf(Wait):
    __slots__ = ("_ends_on_failure", "_failed", "_lacking", "_missing")

    def run(self, ends_on_failure: bool) -> None:
        self._ends_on_failure = ends_on_failure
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
        for item in self.items:
            if isinstance(item, Channel):
                lacking[item.id] = lacking.get(item.id, 0) + 1
                continue
            item.owner.unwaited.pop(item, None)
            if item.order != OPEN:
                self._failed |= self._ends_on_failure and item.failure is not None
            elif self not in item.waiters:
                item.waiters[self] = None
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
                if isinstance(item, Future):
                    item.waiters.pop(self, None)


class AnyOf(Wait):
    """A fiber's `select`s.

    A loop over N futures selects N times, on almost the same list. So one object serves them all
    and stays subscribed between calls, and Python code looks only at what is new or has settled.
    """

    __slots__ = ("_watched", "_winner")

    def __init__(self, fiber: Fiber) -> None:
        super().__init__(fiber, (), None)
        self._watched: set[Future] = set()
        self._winner: int | None = None

    def run(self, items: tuple[Awaitable, ...], due: int | None) -> int | None:
        self.items, self.due, self._winner = items, due, None
        inboxes, in_time = self.fiber.scheduler.inboxes, True
        try:
            while self._winner is None:
                first, channels = self._look()
                if first is not None or not in_time:
                    return None if first is None else items.index(first)
                for name in channels:
                    inboxes.watch(name, self)
                try:
                    in_time = self._park()
                finally:
                    for name in channels:
                        inboxes.unwatch(name, self)
            return self._winner
        finally:
            self.items = ()

    def on_settled(self, future: Future) -> None:
        self._watched.discard(future)
        if self.fiber.parked and self.fiber.wait is self:
            try:
                self._winner = self.items.index(future)
            except ValueError:
                self.forget_all_but(self.items)  # so that the search fails only once
            else:
                self.fiber.wake()

    def on_value(self, channel: str) -> None:
        self.fiber.wake()

    def forget_all_but(self, items: Collection[Awaitable]) -> None:
        for future in self._watched.difference(items):
            self._watched.remove(future)
            future.waiters.pop(self, None)

    def _several(self) -> str:
        return f"the first of {len(self.items)} futures or channels"

    def _look(self) -> tuple[Awaitable | None, dict[str, None]]:
        """The item that was ready first, and the channels. Subscribes to the open futures."""
        inboxes = self.fiber.scheduler.inboxes
        first, first_order, channels = None, OPEN, dict[str, None]()
        for item in filterfalse(self._watched.__contains__, self.items):
            if isinstance(item, Channel):
                channels[item.id] = None
                order = inboxes.order(item.id)
            else:
                item.owner.unwaited.pop(item, None)
                if (order := item.order) == OPEN:
                    self._watched.add(item)
                    item.waiters[self] = None
            if order != OPEN and (first is None or order < first_order):
                first, first_order = item, order
        return first, channels


def sleep_until(fiber: Fiber, due: int) -> None:
    if due > fiber.scheduler.now:
        fiber.park(Wait(fiber, (), due), due)


def wait_for_all(
    fiber: Fiber, items: Sequence[Awaitable], due: int | None, *, ends_on_failure: bool
) -> None:
    AllOf(fiber, items, due).run(ends_on_failure)


def wait_for_any(fiber: Fiber, items: tuple[Awaitable, ...], due: int | None) -> int | None:
    if fiber.selector is None:
        fiber.selector = AnyOf(fiber)
    return fiber.selector.run(items, due)


def joint_promise(fibers: Collection[Fiber]) -> behaviour.Wait:
    """No fiber wakes before this much has resolved."""
    waits = (fiber.wait.promise() for fiber in fibers if fiber.wait is not None)
    promises = [promise for promise in waits if promise.ops]
    return behaviour.Wait(
        {op for promise in promises for op in promise.ops},
        min((promise.needed for promise in promises), default=1),
        any(promise.ends_on_failure for promise in promises),
    )
