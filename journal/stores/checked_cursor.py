"""Searching a table that may be damaged.

A checksum shows that a record which was found is right. That none was passed over takes more. A
damaged key or pointer misleads LMDB's search, and the search then ends beside the damage, so the
keys on both sides of whatever was read must be sound and in order.
"""

from collections.abc import Callable
from pathlib import Path

import lmdb

from cuebook.journal.stores.data_file import damage
from cuebook.journal.stores.records import failed_checksum, has_sound_key, value_of
from cuebook.journal.stores.store import DAMAGED, Row

AFTER_EVERY_KEY = b"\xff" * 512


class CheckedCursor:
    def __init__(self, cursor: "lmdb.Cursor[bytes]", directory: Path) -> None:
        self._cursor = cursor
        self._directory = directory

    def gap_around(self, absent: bytes) -> tuple[bytes, bytes]:
        """The keys on either side of one that LMDB did not find."""
        below, found = self._seek(absent)
        above = self._sound_key(*self._cursor.item()) if found else AFTER_EVERY_KEY
        self._check_order(absent, above)
        return below, above

    def rows(
        self, low: bytes, high: bytes, limit: int, report: Callable[[bytes], None] | None = None
    ) -> list[Row]:
        """With `report`, damaged rows go to that instead, and their keys may be wrong."""
        cursor, found = self._cursor, list[Row]()
        more = self._seek(low)[1] if report is None else cursor.set_range(low)
        while more:
            key, record = cursor.item()
            if key >= high and has_sound_key(key, record):
                break
            if (value := value_of(key, record)) is not None:
                self._check_order(found[-1][0] if found else low, key, or_equal=not found)
                found.append((key, value))
            elif report is not None:
                report(key)
            else:
                found.append((self._sound_key(key, record), DAMAGED))
            more = len(found) != limit and cursor.next()
        return found

    def check_every_key(self, search_from_root: Callable[[bytes], bytes | None]) -> None:
        """A row that is written beside a damaged key could hide it from later searches."""
        for key, record in self._cursor:
            if search_from_root(self._sound_key(key, record)) is None:
                raise damage(self._directory, f"its index does not lead to record {key.hex()}")

    def _seek(self, key: bytes) -> tuple[bytes, bool]:
        """Go to the first row from `key` on. Give the key before it, and whether there is one."""
        cursor = self._cursor
        if not (cursor.prev() if cursor.set_range(key) else cursor.last()):
            return b"", cursor.first()
        self._check_order(below := self._sound_key(*cursor.item()), key)
        return below, cursor.next()

    def _sound_key(self, key: bytes, record: bytes) -> bytes:
        if not has_sound_key(key, record):
            raise damage(self._directory, failed_checksum(key))
        return key

    def _check_order(self, earlier: bytes, later: bytes, *, or_equal: bool = False) -> None:
        if earlier > later or (earlier == later and not or_equal):
            raise damage(self._directory, f"the records near {later.hex()} are out of order")
