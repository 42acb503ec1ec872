"""Deferred events, in arrival order.

An event that regions hold is kept by their parent too, as *lent* to them. If one of them takes it,
the parent drops its copy; once they have all ended, the copy is the parent's to take. So leftovers
reach the parent once, however the regions end.

Settling asks for the oldest event that matches. To keep a long queue from being tried again and
again, each kind remembers how far it has been tried in vain, and under what conditions.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sortedcontainers import SortedDict

from cuebook.dsl.chart.data import Event
from cuebook.journal.packing import Mutable

_UNUSED: Any = OrderedDict()
"""Most executions never hold an event, so they share this until they do. It stays empty.

msgspec would copy a plain dict for each of them.
"""


class Held(NamedTuple):
    arrival: int
    event: Event
    holders: set[int]
    """The ops of the regions that it is lent to."""


class HeldEvents(Mutable):
    _arrivals: int = 0
    _by_id: dict[str, Held] = _UNUSED
    _free: "dict[str, SortedDict[int, Held]]" = _UNUSED  # by kind, then arrival
    _lent: dict[int, dict[str, Held]] = _UNUSED  # by holder, then id
    _tried: dict[str, tuple[object, int]] = _UNUSED  # by kind: conditions, next arrival
    free_count: int = 0
    size: int = 0
    """Bytes of data."""

    def __iter__(self) -> Iterator[Held]:
        return iter(sorted(self._by_id.values(), key=lambda held: held.arrival))

    @property
    def count(self) -> int:
        return len(self._by_id)

    @property
    def has_lent(self) -> bool:
        return bool(self._lent)

    @property
    def free_kinds(self) -> Iterable[str]:
        return self._free

    def add(self, event: Event, holders: Iterable[int] = ()) -> None:
        if not self._arrivals:
            self._by_id, self._free, self._lent, self._tried = {}, {}, {}, {}
        self._arrivals += 1
        self._put(Held(self._arrivals, event, set(holders)))

    def put_back(self, held: Held) -> None:
        self._tried.clear()
        self._put(held)

    def remove(self, event_id: str) -> Held | None:
        if (held := self._by_id.pop(event_id, None)) is None:
            return None
        self.size -= len(held.event.packed)
        for holder in held.holders:
            del self._lent[holder][event_id]
        if not held.holders:
            queue = self._free[held.event.kind]
            del queue[held.arrival]
            self.free_count -= 1
            if not queue:
                del self._free[held.event.kind]
        return held

    def release(self, holder: int) -> bool:
        """A region has ended. Say whether that freed any event."""
        if holder not in self._lent:
            return False
        before = self.free_count
        for held in self._lent.pop(holder).values():
            held.holders.discard(holder)
            if not held.holders:
                self._tried.pop(held.event.kind, None)
                self._make_free(held)
        return self.free_count > before

    def oldest(self, kind: str, conditions: object, matches: Callable[[Event], Any]) -> Held | None:
        """`conditions` stands for all that `matches` depends on, besides the event."""
        queue = self._free[kind]
        tried_under, first = self._tried.get(kind, (None, 0))
        for arrival in queue.irange(first if tried_under == conditions else 0):
            if matches(queue[arrival].event):
                self._tried[kind] = conditions, arrival
                return queue[arrival]
        self._tried[kind] = conditions, self._arrivals + 1
        return None

    def dump(self) -> list[tuple[object, ...]]:
        return [
            (event.id, event.kind, event.packed, event.from_parent, sorted(holders))
            for _, event, holders in self
        ]

    def restore(self, rows: Iterable[Any]) -> None:
        for event_id, kind, data, from_parent, holders in rows:
            self.add(Event(data, id=event_id, kind=kind, from_parent=from_parent), holders)

    def _put(self, held: Held) -> None:
        self.remove(held.event.id)  # A resent event can be lent a second time.
        self._by_id[held.event.id] = held
        self.size += len(held.event.packed)
        for holder in held.holders:
            self._lent.setdefault(holder, {})[held.event.id] = held
        if not held.holders:
            self._make_free(held)

    def _make_free(self, held: Held) -> None:
        if held.event.kind not in self._free:
            self._free[held.event.kind] = SortedDict()
        self._free[held.event.kind][held.arrival] = held
        self.free_count += 1
