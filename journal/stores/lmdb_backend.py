"""The durable backend: one LMDB directory, with both syncs on, whose bytes are not trusted.

Each commit leaves its number in a stamp, which the log must reach, so that an older state cannot
pass for the latest.
"""

import os
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import lmdb

from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.stores.checked_cursor import AFTER_EVERY_KEY, CheckedCursor
from cuebook.journal.stores.data_file import DATA_FILE, STAMP_KEY, DataFile, damage
from cuebook.journal.stores.ownership import OWNER_FILE, OwnerLock, private_opener, sync_directory
from cuebook.journal.stores.records import failed_checksum, to_record, to_records, value_of
from cuebook.journal.stores.store import DAMAGED, Row

FORMAT = 2

_FORMAT_KEY = b"cuebook format"
_LOCK_FILE = "lock.mdb"
_LOCK_FILE_BYTES = 8192
_FIRST_MAP_BYTES = 64 << 20
# Opening must not cost more as the store grows, but up to here checking all of it is quick.
_WALKED_AT_OPENING_BYTES = 2 << 20
_DAMAGE = (
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.NotFoundError,
    lmdb.PageNotFoundError,
)


class LmdbBackend:
    """Owns the directory, creating a store if there is none; or, with `owner=False`, only reads."""

    def __init__(self, path: Path, *, owner: bool = True) -> None:
        self.path = path
        self.on_damaged_row: Callable[[bytes], None] | None = None
        """If set, a scan gives it the key of each row that fails its checksum, and goes on."""
        self._owner = owner
        self._reader: lmdb.Transaction[bytes] | None = None
        self._must_reopen = False
        self._index_is_damaged = False
        # By a key's first byte: two keys with none between them. New keys tend to fall together.
        self._gaps: dict[int, tuple[bytes, bytes]] = {}
        with ExitStack() as cleanup:
            try:
                self._open(cleanup)
            except (OSError, lmdb.Error) as error:
                raise self._explain(error, "open") from None
            self._cleanup = cleanup.pop_all()

    def get(self, key: bytes) -> bytes | None:
        if (gap := self._gaps.get(key[0])) is not None and gap[0] < key < gap[1]:
            return None
        if (record := self._find(key)) is None:
            return None
        if (value := value_of(key, record)) is None:
            raise damage(self.path, failed_checksum(key))
        return value

    def rows(self, low: bytes, high: bytes, limit: int) -> list[Row]:
        try:
            return self._cursor().rows(low, high, limit, self.on_damaged_row)
        except (OSError, lmdb.Error, StoreDamaged) as error:
            raise self._failed_search(error) from None

    def frames(self, after: int) -> list[tuple[int, bytes]]:
        try:
            rows = self._cursor(log=True).rows((after + 1).to_bytes(8), AFTER_EVERY_KEY, -1)
            latest = self._stamp(self._read())
        except (OSError, lmdb.Error) as error:
            raise self._explain(error, "read") from None
        frames = [(int.from_bytes(key), frame) for key, frame in rows]
        for number, frame in frames:
            if frame is DAMAGED:
                raise damage(self.path, f"commit {number} in the log fails its checksum")
        if len(frames) != latest - after:  # They are in order, and none is later than `latest`.
            raise damage(self.path, f"the log lacks some of the commits {after + 1} to {latest}")
        return frames

    def append_frame(self, number: int, frame: bytes) -> None:
        def write(transaction: "lmdb.Transaction[bytes]") -> None:
            key = number.to_bytes(8)
            if not transaction.put(key, to_record(key, frame), append=True, db=self._log):
                raise damage(self.path, f"the log is ahead of commit {number}")
            _put_number(transaction, STAMP_KEY, number)

        self._write(write)

    def fold(self, puts: Mapping[bytes, bytes], deletes: Sequence[bytes]) -> None:
        keys = sorted(puts)
        values = list(map(puts.__getitem__, keys))

        def write(transaction: "lmdb.Transaction[bytes]") -> None:
            transaction.drop(self._log, delete=False)
            cursor = transaction.cursor(self._rows)
            _delete_those_present(cursor, sorted(deletes))
            cursor.putmulti(zip(keys, to_records(keys, values), strict=True))
            _put_number(transaction, STAMP_KEY, self._stamp(transaction) + 1)
            self._env.reader_check()  # A killed reader would pin old pages for ever.

        if self._index_is_damaged:  # A row that is written at the damage would hide it.
            for key in (*deletes, *keys):
                self._find(key)
        self._gaps.clear()
        self._write(write)
        self._pad()

    def release(self) -> None:
        if self._reader is not None:
            self._reader.abort()
            self._reader = None
            if not self._owner:
                self._gaps.clear()

    def close(self) -> None:
        self.release()
        self._cleanup.close()

    def copy_to(self, directory: Path) -> None:
        """Write the latest commit, whole and synced, into an empty directory."""
        try:
            with open(directory / DATA_FILE, "xb", opener=private_opener) as copy:
                transaction = self._read()
                self._env.copyfd(copy.fileno(), compact=True, txn=transaction)
                os.fsync(copy.fileno())
        except (OSError, lmdb.Error) as error:
            raise self._explain(error, "copy") from None
        finally:
            self.release()

    def page_problems(self) -> list[str]:
        """Walk the file's own structure, without trusting it as LMDB would."""
        try:
            self._read()
            return self._file.page_problems()
        except lmdb.Error as error:
            return [str(error)]
        finally:
            self.release()

    def _open(self, cleanup: ExitStack) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise StoreError(f"{self.path} is a file, and a store is a directory")
        if self._owner:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = OwnerLock(self.path)
            cleanup.callback(lock.release)
        if not (self.path / DATA_FILE).exists():
            if any((self.path / name).exists() for name in (_LOCK_FILE, OWNER_FILE)):
                raise damage(self.path, f"{DATA_FILE} is missing")
            if not self._owner:
                raise StoreError(f"there is no cuebook store at {self.path}")
            _create(self.path)
        self._file = DataFile(self.path)
        cleanup.callback(self._file.close)
        if self._file.size == 0:
            raise damage(self.path, f"{DATA_FILE} is empty")
        _reserve_lock_file(self.path / _LOCK_FILE)
        self._env = _environment(self.path, readonly=not self._owner)
        cleanup.callback(lambda: self._env.close())
        self._page_bytes = self._env.stat()["psize"]
        self._env.reader_check()
        if self._owner:
            # If a reader kept the lock file alive, a commit whose owner was killed just as it
            # ended stays hidden from reads until someone takes the write lock.
            self._begin(write=True).abort()
        self._check_pages()
        self._check_identity()
        self._open_tables()
        if self._owner:
            if self._is_small():
                self._cursor().check_every_key(partial(self._read().get, db=self._rows))
                self.release()
            self._pad()
            lock.sign()

    def _check_pages(self) -> None:
        # A healthy file is short too if its last pages are free, so only a walk can tell.
        short = self._missing_bytes() > 0
        if short and self._file.ends_inside_a_value(self._page_bytes):
            raise damage(self.path, f"{DATA_FILE} is cut short, in the middle of a record")
        if (short or self._is_small()) and (problems := self.page_problems()):
            fault = "is cut short" if short else "has a broken page"
            raise damage(self.path, f"{DATA_FILE} {fault}: {problems[0]}")

    def _is_small(self) -> bool:
        return self._file.size <= _WALKED_AT_OPENING_BYTES

    def _missing_bytes(self) -> int:
        used_bytes = (self._env.info()["last_pgno"] + 1) * self._page_bytes
        self._file.check_unharmed()
        return used_bytes - self._file.size

    def _pad(self) -> None:
        """LMDB does not write last pages that are free. Add them, to spare an opening its walk."""
        with suppress(OSError):
            if (missing := self._missing_bytes()) > 0:
                os.truncate(self.path / DATA_FILE, self._file.size + missing)

    def _check_identity(self) -> None:
        transaction = self._read()
        if transaction.get(_FORMAT_KEY) is None and transaction.get(STAMP_KEY) is None:
            raise StoreError(f"{self.path} is an LMDB directory, but no cuebook store")
        if (found := self._number(transaction, _FORMAT_KEY)) != FORMAT:
            advice = ": upgrade it" if found > FORMAT else ""
            raise StoreError(
                f"{self.path} has format {found}, and this cuebook reads {FORMAT}{advice}"
            )
        # Twice, since a live owner may be writing a header just now.
        if all(self._file.leads_to_an_older_commit(self._page_bytes) for _ in range(2)):
            raise damage(self.path, "its header leads to an older commit than the last")
        self.release()

    def _open_tables(self) -> None:
        self._rows = self._env.open_db(b"rows", create=False)
        self._log = self._env.open_db(b"log", create=False)

    def _begin(self, *, write: bool) -> "lmdb.Transaction[bytes]":
        self._file.check_unharmed()
        if self._must_reopen:
            self._env.close()
            self._env = _environment(self.path)
            self._open_tables()
            self._must_reopen = False
        while True:
            try:
                return self._env.begin(write=write)
            except lmdb.MapResizedError:
                self._env.set_mapsize(0)  # adopt the size that the owner grew it to
            except lmdb.ReadersFullError:
                if not self._env.reader_check():
                    raise

    def _read(self) -> "lmdb.Transaction[bytes]":
        if self._reader is None:
            self._reader = self._begin(write=False)
        return self._reader

    def _find(self, key: bytes) -> bytes | None:
        try:
            if (record := self._read().get(key, db=self._rows)) is None:
                self._gaps[key[0]] = self._cursor().gap_around(key)
        except (OSError, lmdb.Error, StoreDamaged) as error:
            raise self._failed_search(error) from None
        return record

    def _failed_search(self, cause: Exception) -> StoreError:
        error = cause if isinstance(cause, StoreDamaged) else self._explain(cause, "read")
        self._index_is_damaged |= isinstance(error, StoreDamaged)
        return error

    def _cursor(self, *, log: bool = False) -> CheckedCursor:
        transaction = self._read()  # first, since it may open the tables anew
        return CheckedCursor(transaction.cursor(self._log if log else self._rows), self.path)

    def _write(self, write: Callable[["lmdb.Transaction[bytes]"], None]) -> None:
        self.release()
        try:
            while True:
                try:
                    with self._begin(write=True) as transaction:
                        write(transaction)
                    break
                except lmdb.MapFullError:
                    self._env.set_mapsize(self._env.info()["map_size"] * 2)
            self._file.check_unharmed()
        except (OSError, lmdb.Error) as error:
            self._must_reopen = True  # After some failures LMDB refuses everything until then.
            raise self._explain(error, "write to") from None

    def _stamp(self, transaction: "lmdb.Transaction[bytes]") -> int:
        return self._number(transaction, STAMP_KEY)

    def _number(self, transaction: "lmdb.Transaction[bytes]", key: bytes) -> int:
        if (value := value_of(key, transaction.get(key) or b"")) is None:
            raise damage(self.path, f"the record '{key.decode()}' is missing or fails its checksum")
        return int.from_bytes(value)

    def _explain(self, error: Exception, verb: str) -> StoreError:
        if isinstance(error, lmdb.InvalidError | lmdb.VersionMismatchError):
            return StoreDamaged(f"{self.path} is damaged, or no cuebook store: {error}")
        if isinstance(error, _DAMAGE):
            return damage(self.path, str(error))
        hint = ""
        if "already open in this process" in str(error):
            hint = " (or it was when this process forked: connect to it, or start a new process)"
        elif _is_full(self.path):  # LMDB calls a write that filled the disk an I/O error.
            hint = " (the disk is full)"
        return StoreError(f"cannot {verb} the store at {self.path}: {error}{hint}")


def _delete_those_present(cursor: "lmdb.Cursor[bytes]", sorted_keys: list[bytes]) -> None:
    """Most were both put and deleted since the last fold, so one search can pass over many."""
    at = 0
    while at < len(sorted_keys) and cursor.set_range(key := sorted_keys[at]):
        if (found := cursor.key()) == key:
            cursor.delete()
        at = bisect_left(sorted_keys, found, at + 1)


def _put_number(transaction: "lmdb.Transaction[bytes]", key: bytes, number: int) -> None:
    transaction.put(key, to_record(key, number.to_bytes(8)))


def _is_full(path: Path) -> bool:
    with suppress(OSError):
        return os.statvfs(path).f_bavail == 0
    return False


def _environment(path: Path, *, readonly: bool = False, draft: bool = False) -> lmdb.Environment:
    return lmdb.open(
        str(path),
        map_size=_FIRST_MAP_BYTES,
        max_dbs=2,
        mode=0o600,
        create=draft,
        readonly=readonly,
        subdir=not draft,
        lock=not draft,
        # The package bundles two on-disk formats, and its default may change.
        lib_version=0,
    )


def _create(directory: Path) -> None:
    """Build the file aside, so that a crash never leaves half a store under the real name."""
    draft = (directory / DATA_FILE).with_suffix(".new")
    draft.unlink(missing_ok=True)
    with _environment(draft, draft=True) as env, env.begin(write=True) as transaction:
        env.open_db(b"log", transaction)
        env.open_db(b"rows", transaction)
        _put_number(transaction, _FORMAT_KEY, FORMAT)
        _put_number(transaction, STAMP_KEY, 0)
    draft.rename(directory / DATA_FILE)
    sync_directory(directory)
    with suppress(PermissionError):  # It may let us in, and not let us list it.
        sync_directory(directory.resolve().parent)


def _reserve_lock_file(path: Path) -> None:
    """LMDB would map a sparse file, and on a full disk touching that is a SIGBUS."""
    # Only a new one is opened, since closing it would drop this process's locks on it.
    if hasattr(os, "posix_fallocate") and not path.exists():
        with open(path, "ab", opener=private_opener) as file:
            try:
                os.posix_fallocate(file.fileno(), 0, _LOCK_FILE_BYTES)
            except OSError:
                path.unlink()
                raise
