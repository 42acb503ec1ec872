"""One owner per store. LMDB itself would let a second process write."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

from cuebook.journal.errors import StoreBusy

OWNER_FILE = "owner"


class OwnerLock:
    """A lock on the directory itself, which the system drops when the process dies."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise StoreBusy(f"{directory} is in use by {self._owner()}") from None
        _held.add(self)

    def sign(self) -> None:
        """Leave a name for the next process that finds the store busy, if the disk has room."""
        path = self._directory / OWNER_FILE
        with suppress(OSError), open(path, "wb", opener=private_opener) as file:
            file.write(os.fsencode(f"process {os.getpid()} ({Path(sys.argv[0]).name})"))

    def release(self) -> None:
        if self in _held:
            _held.remove(self)
            os.close(self._descriptor)

    def _owner(self) -> str:
        try:
            return os.fsdecode((self._directory / OWNER_FILE).read_bytes()) or "another owner"
        except OSError:
            return "another owner"


def private_opener(path: str, flags: int) -> int:
    """For `open(..., opener=)`: a new file is its user's alone."""
    return os.open(path, flags, 0o600)


def sync_directory(directory: Path) -> None:
    """Make the names in it durable."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _release_in_forked_child() -> None:
    # A child that kept the descriptor would keep the store busy after the owner had died.
    for lock in list(_held):
        lock.release()


_held: set[OwnerLock] = set()
os.register_at_fork(after_in_child=_release_in_forked_child)
