"""Ordered rows and per-actor histories, with commits that cost one append.

A synced LMDB commit pays for every page it touches, and a busy shard touches rows all over the
tree. So a commit appends a single *frame*, holding all its changes, to a log, and the same changes
are kept in memory, where reads find them first. When enough has gathered, a *fold* writes the net
result to the sorted rows and empties the log, in one transaction. Opening reads the log back.
A row that changes many times between folds is sorted into place only once.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from struct import Struct
from typing import Any, Protocol

from sortedcontainers import SortedList

from cuebook.journal.errors import StoreDamaged
from cuebook.journal.packing import pack, unpack
from cuebook.journal.stores.records import failed_checksum

Row = tuple[bytes, bytes]

DAMAGED = b"damaged"
"""This very object stands for a value that is lost, under a key that is sound."""

# A fold stalls the shard and opening reads the whole log, so both are kept small. A short log also
# uses the same pages again, and a commit that lengthens the file takes half as long again.
_FOLD_AT_ROWS = 8192
_FOLD_AT_FRAMES = 128
_FOLD_AT_BYTES = 4 << 20
_BULKY_BYTES = 768 << 10
_HISTORY_ROW_BYTES = 64 << 10

_FOLDED = b"\0folded"  # the number of the last frame that the rows include
_history_key = Struct(">cQQ").pack  # b"h", actor, the position just past the row's last entry


class Backend(Protocol):
    """Durable storage. Each write is atomic, and synced when it returns; else `StoreError`."""

    def get(self, key: bytes) -> bytes | None: ...

    def rows(self, low: bytes, high: bytes, limit: int) -> list[Row]:
        """The first rows with `low <= key < high`. A value may be `DAMAGED`."""

    def frames(self, after: int) -> list[tuple[int, bytes]]: ...

    def append_frame(self, number: int, frame: bytes) -> None: ...

    def fold(self, puts: Mapping[bytes, bytes], deletes: Sequence[bytes]) -> None:
        """Delete, then put, and empty the log."""

    def release(self) -> None:
        """Reads see one moment, until this or a write."""

    def close(self) -> None: ...


class Store:
    """One thread at a time uses it, and reads see its own uncommitted writes.

    Keys that start with `\\0` or `h` are the store's own.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        try:
            self.rollback()
        except BaseException:
            backend.close()
            raise

    def _forget(self, folded: int) -> None:
        self._folded: int = folded
        self._last_frame: int = folded
        self._log_bytes: int = 0
        # Changes since the fold, with None for a deletion. Keys are only ever added.
        self._rows: dict[bytes, bytes | None] = {}
        self._sorted_keys: SortedList[bytes] = SortedList()  # brought up to date by each scan
        self._tails: dict[int, list[bytes]] = {}  # by actor: its entries since the fold
        self._tail_starts: dict[int, int] = {}  # and the position of the first
        self._uncommitted_rows: dict[bytes, bytes | None] = {}
        self._uncommitted_entries: list[int | bytes | None] = []  # actor, position, entry, actor...

    def get(self, key: bytes) -> bytes | None:
        if key in self._rows:
            return self._rows[key]
        return self.backend.get(key)

    def put(self, key: bytes, value: bytes) -> None:
        self._rows[key] = self._uncommitted_rows[key] = value

    def delete(self, key: bytes) -> None:
        self._rows[key] = self._uncommitted_rows[key] = None

    def scan(self, prefix: bytes, limit: int, after: bytes | None = None) -> list[Row]:
        """The first `limit` rows under `prefix` whose keys sort after `after`."""
        return _intact(self.salvage(prefix, limit, after))

    def salvage(self, prefix: bytes, limit: int, after: bytes | None = None) -> list[Row]:
        """As `scan`, for a caller that can make use of a key whose value is `DAMAGED`."""
        low, high = prefix if after is None else after + b"\0", prefix + b"\xff" * 512
        if unsorted := len(self._rows) - len(self._sorted_keys):
            self._sorted_keys.update(islice(reversed(self._rows), unsorted))
        found: list[Row] = []
        page = limit
        while len(found) < limit and low < high:
            folded = self.backend.rows(low, high, page)
            end = folded[-1][0] + b"\0" if len(folded) == page else high
            merged: dict[bytes, bytes | None] = dict(folded)
            wanted = limit - len(found)
            for key in self._sorted_keys.irange(low, end, inclusive=(True, False)):
                merged[key] = value = self._rows[key]
                wanted -= value is not None
                if not wanted:
                    break
            found += sorted((key, value) for key, value in merged.items() if value is not None)
            low, page = end, page * 2
        return found[:limit]

    def append(self, actor: int, position: int, entry: bytes) -> None:
        """Add to an actor's history. Positions count up from zero without gaps."""
        self._uncommitted_entries += actor, position, entry
        if (tail := self._tails.get(actor)) is None:
            self._tails[actor] = [entry]
            self._tail_starts[actor] = position
        else:
            tail.append(entry)

    def history(self, actor: int, position: int) -> Sequence[bytes]:
        """Some entries from `position` on. It is empty only at the end of the history."""
        if actor in self._tails and (index := position - self._tail_starts[actor]) >= 0:
            return self._tails[actor][index : index + 1024]
        low, high = _history_key(b"h", actor, position + 1), _history_key(b"h", actor + 1, 0)
        for key, row in _intact(self.backend.rows(low, high, 1)):
            if key not in self._rows:
                entries: tuple[bytes, ...] = unpack(row)
                first = int.from_bytes(key[-8:]) - len(entries)
                if first > position:
                    raise StoreDamaged(f"messages {position} to {first - 1} are missing")
                return entries[position - first :]
        return ()

    def drop_history(self, actor: int, limit: int) -> bool:
        """Delete up to `limit` rows of a history, and say whether that was all of it."""
        self._uncommitted_entries += actor, 0, None
        self._tails.pop(actor, None)
        rows = self.salvage(_history_key(b"h", actor, 0)[:9], limit)
        for key, _ in rows:
            self.delete(key)
        return len(rows) < limit

    def commit(self) -> bool:
        """Make every write durable, and say whether there was any. If it raises, `rollback`."""
        self.backend.release()
        if not self._uncommitted_rows and not self._uncommitted_entries:
            return False
        if (
            len(self._rows) + len(self._tails) > _FOLD_AT_ROWS
            or self._last_frame - self._folded >= _FOLD_AT_FRAMES
            or self._is_bulky()
            or self._log_bytes + len(frame := self._frame()) > _FOLD_AT_BYTES
        ):
            self._fold()
            return True
        self.backend.append_frame(self._last_frame + 1, frame)
        self._last_frame += 1
        self._log_bytes += len(frame)
        self._uncommitted_rows, self._uncommitted_entries = {}, []
        return True

    def empty_log(self) -> None:
        """Commit, and fold. Damage to a row harms one actor, and damage to a frame all of them."""
        self.commit()
        if self._last_frame > self._folded:
            self._fold()

    def rollback(self) -> None:
        """Forget uncommitted writes."""
        self._forget(folded=-1)
        with self.reading():
            pass

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For a reader beside the owner: see the latest commit, and only that, inside the block.

        Keep the block short, since the owner's file grows for as long as it is open.
        """
        try:
            folded = int.from_bytes(self.backend.get(_FOLDED) or b"")
            if folded != self._folded:
                self._forget(folded)
            for number, frame in self.backend.frames(self._last_frame):
                self._apply(number, frame)
            yield
        finally:
            self.backend.release()

    def close(self) -> None:
        """Uncommitted writes are lost."""
        self.backend.close()

    def _is_bulky(self) -> bool:
        """Then writing it twice, to the log and to the rows, would cost more than a fold."""
        entries: Any = filter(None, self._uncommitted_entries[2::3])
        return sum(map(len, entries)) > _BULKY_BYTES

    def _frame(self) -> bytes:
        return pack((self._uncommitted_rows, self._uncommitted_entries))

    def _apply(self, number: int, frame: bytes) -> None:
        rows, entries = unpack(frame)
        self._rows.update(rows)
        for actor, position, entry in zip(entries[::3], entries[1::3], entries[2::3], strict=True):
            if entry is None:
                self._tails.pop(actor, None)
            else:
                self.append(actor, position, entry)
        self._uncommitted_entries.clear()
        self._last_frame = number
        self._log_bytes += len(frame)

    def _fold(self) -> None:
        puts: dict[bytes, Any] = self._rows.copy()
        deletes = [key for key, value in puts.items() if value is None]
        for key in deletes:
            del puts[key]
        for actor, entries in self._tails.items():
            end = self._tail_starts[actor]
            for chunk in _chunks(entries):
                end += len(chunk)
                puts[_history_key(b"h", actor, end)] = pack(chunk)
        puts[_FOLDED] = (self._last_frame + 1).to_bytes(8)
        self.backend.fold(puts, deletes)
        self._forget(self._last_frame + 1)


def _intact(rows: list[Row]) -> list[Row]:
    for key, value in rows:
        if value is DAMAGED:
            raise StoreDamaged(f"the store is damaged: {failed_checksum(key)}")
    return rows


def _chunks(entries: list[bytes]) -> list[list[bytes]]:
    chunks: list[list[bytes]] = []
    room = 0
    for entry in entries:
        if room <= 0:
            chunks.append([])
            room = _HISTORY_ROW_BYTES
        chunks[-1].append(entry)
        room -= len(entry)
    return chunks
