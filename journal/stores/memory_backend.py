"""A backend that lasts as long as the object does."""

from collections.abc import Mapping, Sequence
from itertools import islice

from sortedcontainers import SortedDict

from cuebook.journal.stores.store import Row


class MemoryBackend:
    """Closing keeps the data, so a new `Store` over the same backend is a restart."""

    def __init__(self) -> None:
        self._rows: SortedDict[bytes, bytes] = SortedDict()
        self._frames: list[tuple[int, bytes]] = []

    def get(self, key: bytes) -> bytes | None:
        return self._rows.get(key)

    def rows(self, low: bytes, high: bytes, limit: int) -> list[Row]:
        keys = self._rows.irange(low, high, inclusive=(True, False))
        return [(key, self._rows[key]) for key in islice(keys, limit)]

    def frames(self, after: int) -> list[tuple[int, bytes]]:
        return [(number, frame) for number, frame in self._frames if number > after]

    def append_frame(self, number: int, frame: bytes) -> None:
        self._frames.append((number, frame))

    def fold(self, puts: Mapping[bytes, bytes], deletes: Sequence[bytes]) -> None:
        for key in deletes:
            self._rows.pop(key, None)
        self._rows.update(puts)
        self._frames.clear()

    def release(self) -> None:
        pass

    def close(self) -> None:
        pass
