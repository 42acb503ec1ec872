"""Where flights wait for a worker, or for room under a module's cap."""

from collections import Counter, OrderedDict, deque
from threading import Lock

from cuebook.actors.kernel.ports import Flight


class FairQueue:
    """Trees take turns, so that a huge fan-out does not put everyone else behind it."""

    def __init__(self) -> None:
        self._by_root: OrderedDict[int, deque[Flight]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._by_root)

    def put(self, flight: Flight) -> None:
        if (queue := self._by_root.get(flight.root)) is None:
            self._by_root[flight.root] = queue = deque()
        queue.append(flight)

    def take(self, root: int | None = None) -> Flight | None:
        if root is None:
            root = next(iter(self._by_root), None)
        if root is None or (queue := self._by_root.pop(root, None)) is None:
            return None
        flight = queue.popleft()
        if queue:
            self._by_root[root] = queue
        return flight


class Gate:
    """A module's cap on running actions.

    An action that waits for another tree lends its slot to that tree alone. So the cap holds, and
    an action that waits for a workflow that needs the same module does not deadlock.
    """

    def __init__(self, slots: int) -> None:
        self._lock = Lock()
        self._free: Counter[int | None] = Counter({None: slots})  # lent slots are under a root
        self._slot_of: dict[Flight, int | None] = {}
        self._waiting = FairQueue()

    def enter(self, flight: Flight) -> bool:
        """Say whether it may run now. If not, `leave` or `lend` will return it."""
        with self._lock:
            for slot in (flight.root, None):
                if self._free[slot] > 0:
                    self._adjust(slot, -1)
                    self._slot_of[flight] = slot
                    return True
            self._waiting.put(flight)
            return False

    def leave(self, flight: Flight) -> Flight | None:
        with self._lock:
            return self._offer(self._slot_of.pop(flight))

    def lend(self, root: int) -> Flight | None:
        with self._lock:
            return self._offer(root)

    def take_back(self, root: int) -> None:
        with self._lock:
            self._adjust(root, -1)

    def _offer(self, slot: int | None) -> Flight | None:
        if self._free[slot] >= 0 and (flight := self._waiting.take(slot)) is not None:
            self._slot_of[flight] = slot
            return flight
        self._adjust(slot, 1)
        return None

    def _adjust(self, slot: int | None, change: int) -> None:
        self._free[slot] += change
        if not self._free[slot]:
            del self._free[slot]
