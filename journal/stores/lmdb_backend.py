"""The durable backend: one LMDB directory, with a checksum on every record and both syncs on."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from zlib import crc32

import lmdb

from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.stores.ownership import OwnerLock, private_opener
from cuebook.journal.stores.store import Row

FORMAT = 1

_FORMAT_KEY = b"\0format"
_DATA_FILE = "data.mdb"
_FIRST_MAP_BYTES = 64 << 20
_DAMAGE = (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, lmdb.BadTxnError)


class LmdbBackend:
    """Owns the directory, creating a store if there is none; or, with `owner=False`, only reads."""

    def __init__(self, path: Path, *, owner: bool = True) -> None:
        self.path = path
        self.on_damaged_row: Callable[[bytes], None] | None = None
        """If set, a scan gives it the key of each row that fails its checksum, and goes on."""
        self._reader: lmdb.Transaction[bytes] | None = None
        with ExitStack() as cleanup:
            try:
                self._open(cleanup, owner)
            except (OSError, lmdb.Error) as error:
                raise self._explain(error, "open") from None
            self._cleanup = cleanup.pop_all()

    def get(self, key: bytes) -> bytes | None:
        try:
            record = self._read().get(key, db=self._rows)
        except lmdb.Error as error:
            raise self._explain(error, "read") from None
        return None if record is None else self._checked(key, record)

    def rows(self, low: bytes, high: bytes, limit: int) -> list[Row]:
        return self._range(self._rows, low, high, limit)

    def frames(self, after: int) -> list[tuple[int, bytes]]:
        records = self._range(self._log, (after + 1).to_bytes(8), b"\xff" * 9, -1)
        return [(int.from_bytes(key), frame) for key, frame in records]

    def append_frame(self, number: int, frame: bytes) -> None:
        def write(transaction: lmdb.Transaction) -> None:
            key = number.to_bytes(8)
            if not transaction.put(key, _with_checksum(key, frame), append=True, db=self._log):
                raise StoreDamaged(f"{self.path} is damaged: the log is ahead of commit {number}")

        self._write(write)

    def fold(self, puts: Sequence[Row], deletes: Sequence[bytes]) -> None:
        def write(transaction: lmdb.Transaction) -> None:
            transaction.drop(self._log, delete=False)
            for key in deletes:
                transaction.delete(key, db=self._rows)
            records = [(key, _with_checksum(key, value)) for key, value in puts]
            transaction.cursor(self._rows).putmulti(records)

        self._write(write)
        self._env.reader_check()  # a killed reader would pin old pages for ever

    def release(self) -> None:
        if self._reader is not None:
            self._reader.abort()
            self._reader = None

    def close(self) -> None:
        self.release()
        self._cleanup.close()

    def copy_to(self, directory: Path) -> None:
        """Write the latest commit, whole and synced, into an empty directory."""
        try:
            with open(directory / _DATA_FILE, "xb", opener=private_opener) as copy:
                self._env.copyfd(copy.fileno(), compact=True, txn=self._read())
                os.fsync(copy.fileno())
        except (OSError, lmdb.Error) as error:
            raise self._explain(error, "copy") from None
        finally:
            self.release()

    def page_problems(self) -> list[str]:
        """Walk the file's own structure, without trusting it as LMDB would."""
        from lmdb.verify import VerifyError, verify

        try:
            self._read()  # While it is open, a live owner reuses no page that the walk will reach.
            # A file that grows just as a walk begins looks short to it, so a fault must show twice.
            return verify(path := str(self.path)) and verify(path)  # type: ignore[no-untyped-call,no-any-return]
        except (VerifyError, lmdb.Error) as error:
            return [str(error)]
        finally:
            self.release()

    def _open(self, cleanup: ExitStack, owner: bool) -> None:
        data = self.path / _DATA_FILE
        if self.path.exists() and not self.path.is_dir():
            raise StoreError(f"{self.path} is a file, and a store is a directory")
        if owner:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = OwnerLock(self.path)
            cleanup.callback(lock.release)
        if not data.exists():
            if (self.path / "lock.mdb").exists():
                raise StoreDamaged(f"{self.path} is damaged: {_DATA_FILE} is missing")
            if not owner:
                raise StoreError(f"there is no cuebook store at {self.path}")
            _create(data)
            lock.sync_directory()
        if data.stat().st_size == 0:
            raise StoreDamaged(f"{self.path} is damaged: {_DATA_FILE} is empty")
        self._env = cleanup.enter_context(_environment(self.path, readonly=not owner))
        self._refuse_if_truncated(data)
        try:
            self._rows = self._env.open_db(b"rows", create=False)
            self._log = self._env.open_db(b"log", create=False)
        except (lmdb.NotFoundError, lmdb.IncompatibleError):
            raise StoreError(f"{self.path} is an LMDB directory, but no cuebook store") from None
        self._check_format()
        if owner:
            self._env.reader_check()
            lock.sign()

    def _refuse_if_truncated(self, data: Path) -> None:
        # Reading past the end is a SIGBUS. A healthy file is short too if its last pages are free.
        used_bytes = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
        if data.stat().st_size < used_bytes and (problems := self.page_problems()):
            raise StoreDamaged(f"{self.path} is damaged: {_DATA_FILE} is cut short: {problems[0]}")

    def _check_format(self) -> None:
        stored = self.get(_FORMAT_KEY)
        self.release()
        if stored is None:
            raise StoreDamaged(f"{self.path} is damaged: it has no format number")
        if (found := int.from_bytes(stored)) != FORMAT:
            raise StoreError(
                f"{self.path} has format {found}, and this cuebook reads {FORMAT}: upgrade it"
            )

    def _read(self) -> "lmdb.Transaction[bytes]":
        while self._reader is None:
            try:
                self._reader = self._env.begin()
            except lmdb.MapResizedError:
                self._env.set_mapsize(0)  # adopt the size that the owner grew it to
        return self._reader

    def _range(self, table: "lmdb._Database", low: bytes, high: bytes, limit: int) -> list[Row]:
        found: list[Row] = []
        try:
            cursor = self._read().cursor(table)
            more = cursor.set_range(low)
            while more and (key := cursor.key()) < high:
                try:
                    found.append((key, self._checked(key, cursor.value())))
                except StoreDamaged:
                    if self.on_damaged_row is None or table is not self._rows:
                        raise
                    self.on_damaged_row(key)
                more = len(found) != limit and cursor.next()
        except lmdb.Error as error:
            raise self._explain(error, "read") from None
        return found

    def _write(self, write: Callable[[lmdb.Transaction], None]) -> None:
        self.release()
        try:
            while True:
                try:
                    with self._env.begin(write=True) as transaction:
                        write(transaction)
                    return
                except lmdb.MapFullError:
                    self._env.set_mapsize(self._env.info()["map_size"] * 2)
        except lmdb.Error as error:
            raise self._explain(error, "write to") from None

    def _checked(self, key: bytes, record: bytes) -> bytes:
        value = record[4:]
        if record[:4] != _checksum(key, value):
            raise StoreDamaged(f"{self.path} is damaged: record {key.hex()} fails its checksum")
        return value

    def _explain(self, error: Exception, verb: str) -> StoreError:
        if isinstance(error, _DAMAGE):
            return StoreDamaged(f"{self.path} is damaged: {error}")
        return StoreError(f"cannot {verb} the store at {self.path}: {error}")


def _checksum(key: bytes, value: bytes) -> bytes:
    return crc32(value, crc32(key)).to_bytes(4)


def _with_checksum(key: bytes, value: bytes) -> bytes:
    return _checksum(key, value) + value


def _environment(path: Path, *, readonly: bool = False, draft: bool = False) -> lmdb.Environment:
    return lmdb.open(
        str(path),
        map_size=_FIRST_MAP_BYTES,
        max_dbs=2,
        mode=0o600,
        readonly=readonly,
        subdir=not draft,
        lock=not draft,
        # The package bundles two on-disk formats, and its default may change.
        lib_version=0,
    )


def _create(data: Path) -> None:
    """Build the file aside, so that a crash never leaves half a store under the real name."""
    draft = data.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with _environment(draft, draft=True) as env, env.begin(write=True) as transaction:
        env.open_db(b"log", transaction)
        record = _with_checksum(_FORMAT_KEY, FORMAT.to_bytes(4))
        transaction.put(_FORMAT_KEY, record, db=env.open_db(b"rows", transaction))
    draft.rename(data)
