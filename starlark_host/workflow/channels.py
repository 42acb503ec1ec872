"""Channels, and the values that have been sent to them and not yet taken."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cuebook.journal import values
from cuebook.journal.codec import Packed
from cuebook.journal.errors import CuebookError
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.limits import Limits, over_limit
from cuebook.journal.packing import Mutable, pack, unpack
from cuebook.starlark_host.language import HostValue, attribute, decode_value, starlark_dialect
from cuebook.starlark_host.workflow.futures import OPEN

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.waits import Wait

_MADE_PREFIX = f"{RESERVED_PREFIX}channel-"


@dataclass(frozen=True, slots=True, repr=False)
class Channel(HostValue):
    """Only a name, so that one which is empty and dropped costs its run nothing."""

    id: str

    type_name = "channel"

    def __repr__(self) -> str:
        return f"<channel {self.id}>"

    @attribute
    def name(self) -> str:
        return self.id

    def stored(self) -> values.Channel:
        return values.Channel(self.id)


WITH_CHANNELS = starlark_dialect(Channel)


def channels_in(*packed: Packed) -> list[str]:
    """The names of the channels that these values hold."""
    names: dict[str, None] = {}
    dialect = starlark_dialect(lambda name: Channel(names.setdefault(name) or name))
    for value in packed:
        decode_value(value, None, dialect)
    return list(names)


class Inboxes(Mutable):
    """One run's channels. Those that it makes are numbered on from the previous run's."""

    _limits: Limits
    _first: int = 1
    _next: int = 1
    _passed: set[str] = set()
    _queues: dict[str, deque[tuple[int, Packed]]] = {}  # never empty; with each `order`
    waiters: "dict[str, dict[Wait, None]]" = {}
    count: int = 0
    size: int = 0

    def make(self) -> Channel:
        self._next += 1
        return Channel(f"{_MADE_PREFIX}{self._next - 1}")

    def admit(self, name: str) -> None:
        """Open a channel that the run was passed."""
        self._passed.add(name)

    def check(self, name: str, value: Packed) -> None:
        """Raise a `CuebookError` if this value must be refused."""
        number = name.removeprefix(_MADE_PREFIX)
        made = number != name and number.isdecimal() and self._first <= int(number) < self._next
        if not made and name not in self._passed:
            raise CuebookError(f"the workflow's current run has no channel {name}")
        most_values, most_bytes = self._limits.held_mail, self._limits.memory_bytes
        if self.count >= most_values:
            raise over_limit(
                "the number of unread values", self.count + 1, "held_mail", most_values
            )
        if (size := self.size + len(value)) > most_bytes:
            raise over_limit("the size of the unread values", size, "memory_bytes", most_bytes)
        decode_value(value)  # A value that Starlark has no type for is the sender's mistake.

    def put(self, name: str, value: Packed, order: int) -> None:
        self._queues.setdefault(name, deque()).append((order, value))
        self.count += 1
        self.size += len(value)
        for wait in self.waiters.get(name, ()):
            wait.on_value(name)

    def take(self, name: str) -> Packed | None:
        if (queue := self._queues.get(name)) is None:
            return None
        _, value = queue.popleft()
        if not queue:
            del self._queues[name]
        self.count -= 1
        self.size -= len(value)
        return value

    def unread(self, name: str) -> int:
        return len(self._queues.get(name, ()))

    def unread_counts(self) -> dict[str, int]:
        return {name: len(queue) for name, queue in self._queues.items()}

    def order(self, name: str) -> int:
        """When its next value came."""
        return self._queues[name][0][0] if name in self._queues else OPEN

    def watch(self, name: str, wait: "Wait") -> None:
        self.waiters.setdefault(name, {})[wait] = None

    def unwatch(self, name: str, wait: "Wait") -> None:
        waiters = self.waiters[name]
        del waiters[wait]
        if not waiters:
            del self.waiters[name]

    def hand_on(self, names: list[str]) -> Packed:
        """What the next run needs: the numbering, and these channels' values in their order."""
        kept = [(*sent, name) for name in names for sent in self._queues.get(name, ())]
        return pack((self._next, [(name, value) for _, value, name in sorted(kept)]))

    def take_over(self, carry: Packed) -> int:
        """The inverse of `hand_on`. Gives the last `order` used."""
        self._next, kept = unpack(carry)
        self._first = self._next
        for order, (name, value) in enumerate(kept, 1):
            self.put(name, value, order)
        return len(kept)
