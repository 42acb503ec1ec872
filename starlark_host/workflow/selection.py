"""`select`: waiting for the first of many futures and channels.

A loop over N futures selects N times, mostly on the previous list less its winner, and perhaps
with more at the end. So one object serves all of a fiber's selects, stays subscribed between them,
and remembers the list. If the next one begins with it, only the rest is looked at; any other list
is taken in afresh. Which way was taken never shows in the result or in the steps charged.
"""

from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import filterfalse

from cuebook.starlark_host.language import Value, wrong_argument
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import OPEN, Future
from cuebook.starlark_host.workflow.waits import Awaitable, Wait


def wait_for_any(fiber: Fiber, items: Iterable[Value], due: int | None) -> int | None:
    if fiber.selector is None:
        fiber.selector = AnyOf(fiber, [], None)
    return fiber.selector.run(list(items), due)


class AnyOf(Wait):
    items: list[Awaitable]
    _watched: set[Future] = set()  # open and subscribed to, whether or not still listed
    _listed: set[Awaitable] = set()
    _channels: dict[Channel, None] = {}
    _settled: list[tuple[int, Future]] = []  # a heap, by `order`

    def forget_list(self) -> None:
        """Safe between two selects: the next is only slower."""
        self.items, self._listed, self._channels, self._settled = [], set(), {}, []

    def close(self) -> None:
        self.forget_list()
        while self._watched:
            self._watched.pop().forget_waiter(self)

    def run(self, items: list[Value], due: int | None) -> int | None:
        self._take_in(items)
        self.due, in_time = due, True
        while (first := self._first()) is None:
            if not in_time:
                return None
            in_time = self._park_watching_channels()
        return self._strike_off(first)

    def on_settled(self, future: Future) -> None:
        self._watched.remove(future)
        if future in self._listed:
            heappush(self._settled, (future.order, future))
            if self.fiber.wait is self:
                self.fiber.wake()

    def on_value(self, channel: str) -> None:
        self.fiber.wake()

    def _several(self) -> str:
        return f"the first of {len(self.items)} futures or channels"

    def _take_in(self, items: list[Value]) -> None:
        has_repeats = len(self._listed) != len(self.items)
        fresh = items[len(self.items) :]
        self.items += fresh
        if has_repeats or self.items != items:
            self.forget_list()
            self.items = fresh = items
        if not {Future, Channel}.issuperset(map(type, fresh)):
            stray = next(item for item in fresh if type(item) not in (Future, Channel))
            raise wrong_argument("select", "items", stray, "futures or channels in it")
        self._listed.update(fresh)
        for item in filterfalse(self._watched.__contains__, fresh):
            if isinstance(item, Channel):
                self._channels[item] = None
                continue
            item.owner.unwaited.pop(item, None)
            if item.order == OPEN:
                self._watched.add(item)
                item.waiters += (self,)
            else:
                heappush(self._settled, (item.order, item))

    def _first(self) -> Awaitable | None:
        inboxes = self.fiber.scheduler.inboxes
        ready: dict[int, Awaitable] = dict(self._settled[:1])
        ready |= {inboxes.order(each.id): each for each in self._channels}
        ready.pop(OPEN, None)
        return ready[min(ready)] if ready else None

    def _park_watching_channels(self) -> bool:
        inboxes, names = self.fiber.scheduler.inboxes, [each.id for each in self._channels]
        for name in names:
            inboxes.watch(name, self)
        try:
            return self._park()
        finally:
            for name in names:
                inboxes.unwatch(name, self)

    def _strike_off(self, winner: Awaitable) -> int:
        index = self.items.index(winner)
        del self.items[index]
        self._listed.remove(winner)
        if isinstance(winner, Channel):
            del self._channels[winner]
        else:
            heappop(self._settled)
        return index
