"""LMDB's data file, looked at with plain reads.

LMDB maps the file and trusts it. A missing page is a SIGBUS, and one wrong bit in a header can make
it open the last commit but one. Plain reads can only fail, so these checks come first.
"""

import os
from pathlib import Path
from struct import Struct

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


class DataFile:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._descriptor = os.open(directory / DATA_FILE, os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size

    def check_unharmed(self) -> None:
        """Raise if it has been deleted or cut since the last look. LMDB only makes it longer."""
        now = os.fstat(self._descriptor)
        if now.st_size < self.size or not now.st_nlink:
            harm = "cut short" if now.st_nlink else "deleted or replaced"
            raise damage(self._directory, f"{DATA_FILE} was {harm} while it was open")
        self.size = now.st_size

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

    def _stamp(self, page_at: int, page_bytes: int) -> int:
        """-1 if the page holds none."""
        page = self._read(page_at, page_bytes) if page_at < self.size else b""
        stamp = value_of(STAMP_KEY, page.rpartition(STAMP_KEY)[2][:_STAMP_BYTES])
        return int.from_bytes(stamp) if stamp else -1

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)


def damage(directory: Path, what: str) -> StoreDamaged:
    return StoreDamaged(f"{directory} is damaged: {what}")
