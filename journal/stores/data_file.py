"""LMDB's data file, looked at with plain reads.

LMDB maps the file and trusts it. A missing page is a SIGBUS, and one wrong bit in a header can make
it open the last commit but one. Plain reads can only fail, so these checks come first.
"""

import os
from pathlib import Path
from struct import Struct
from time import time_ns

from cuebook.journal.errors import StoreDamaged
from cuebook.journal.stores.records import to_record, value_of

DATA_FILE = "data.mdb"
STAMP_KEY = b"cuebook commit"
"""In LMDB's main table, whose one page every commit rewrites anyway: the commit's number."""

_STAMP_BYTES = len(to_record(STAMP_KEY, bytes(8)))
# The layout of LMDB 0.9.
_header = Struct("=128xQ8xQ")  # the main table's page, and the transaction that wrote it
_page_header = Struct("=Q2xHI")  # its own number, its kind, and how many pages a large value has
_LARGE_VALUE = 4
_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9


class DataFile:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        path = (directory / DATA_FILE).resolve()
        self._name, self._folder = path.name, os.open(path.parent, os.O_RDONLY)
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError:
            os.close(self._folder)
            raise
        self.size = os.lseek(self._descriptor, 0, os.SEEK_END)
        self._linked_as_of: int | None = None

    def check_unharmed(self) -> None:
        """Raise if it has been deleted or cut since the last look. LMDB only makes it longer."""
        size = os.lseek(self._descriptor, 0, os.SEEK_END)
        if (is_gone := self._is_unlinked()) or size < self.size:
            harm = "deleted, moved or replaced" if is_gone else "cut short"
            raise damage(self._directory, f"{DATA_FILE} was {harm} while it was open")
        self.size = size

    def leads_to_an_older_commit(self, page_bytes: int) -> bool:
        """Whether, of the two header pages, LMDB would pick the one with the older stamp."""
        headers = [_header.unpack(self._read(at, _header.size)) for at in (0, page_bytes)]
        roots = [root for root, _ in headers]
        stamps = [self._stamp(root * page_bytes, page_bytes) for root in roots]
        picked: int = max(transaction for _, transaction in headers) % 2
        return stamps[picked] < stamps[1 - picked] or len(set(roots)) == 1

    def ends_inside_a_value(self, page_bytes: int) -> bool:
        """`page_problems` misses this, since it reads only the first page of a large value."""
        pages = self.size // page_bytes
        for page in reversed(range(pages)):
            number, kind, count = _page_header.unpack(
                self._read(page * page_bytes, _page_header.size)
            )
            if number == page:
                return bool(kind == _LARGE_VALUE and page + count > pages)
        return False

    def page_problems(self) -> list[str]:
        """Walk every page. Keep a read transaction open, or a live owner may reuse some."""
        from lmdb.verify import VerifyError, verify

        try:
            # A file that grows just as a walk begins looks short to it, so a fault must show twice.
            return verify(path := str(self._directory)) and verify(path)  # type: ignore[no-untyped-call,no-any-return]
        except VerifyError as error:
            return [str(error)]

    def close(self) -> None:
        os.close(self._descriptor)
        os.close(self._folder)

    def _is_unlinked(self) -> bool:
        """Whether its name leads elsewhere. The file is asked only if its directory has changed.

        Once a file's times have been read, Linux updates them on the next write, which makes a
        commit a fifth slower.
        """
        changed = os.fstat(self._folder).st_ctime_ns
        if changed == self._linked_as_of:
            return False
        # A second change within one tick of the file system's clock would not show.
        tick_ns = _FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS
        is_settled = time_ns() - changed > tick_ns
        try:
            named = os.stat(self._name, dir_fd=self._folder)
        except FileNotFoundError:
            return True
        if not os.path.samestat(named, os.fstat(self._descriptor)):
            return True
        self._linked_as_of = changed if is_settled else None
        return False

    def _stamp(self, page_at: int, page_bytes: int) -> int:
        """-1 if the page holds none."""
        page = self._read(page_at, page_bytes) if page_at < self.size else b""
        stamp = value_of(STAMP_KEY, page.rpartition(STAMP_KEY)[2][:_STAMP_BYTES])
        return int.from_bytes(stamp) if stamp else -1

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)


def damage(directory: Path, what: str) -> StoreDamaged:
    return StoreDamaged(f"{directory} is damaged: {what}")
