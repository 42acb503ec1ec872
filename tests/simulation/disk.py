"""A disk that fails when told to, under a store that says what each commit made durable."""

from collections import Counter
from enum import Enum

from cuebook.actors.kernel.tables import HEADS
from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.stores import MemoryBackend, Store

Fault = Enum("Fault", ["WRITE_ERROR", "ERROR_AFTER", "CRASH_BEFORE", "CRASH_AFTER"])

UNREADABLE = "the simulated disk cannot read histories"


class Crash(BaseException):
    """The process dies here, so no handler in the kernel runs."""


class WriteError(StoreError):
    pass


class Disk(MemoryBackend):
    """`on_commit` gets the `changes` of each commit, at the moment that it becomes durable."""

    def __init__(self, on_commit):
        super().__init__()
        self._on_commit = on_commit
        self.commits = 0
        self.changes = []
        """Not yet durable: `(actor, position, entry)`, with no entry for a purge."""
        self.next_fault = lambda: None
        """Asked at each commit."""
        self.reads_histories = True
        self.replays = Counter()
        """By actor: how often its history has been read from the start."""

    def append_frame(self, number, frame):
        self._commit(super().append_frame, number, frame)

    def fold(self, puts, deletes):
        self._commit(super().fold, puts, deletes)

    def _commit(self, write, *what):
        fault = self.next_fault()
        if fault is Fault.WRITE_ERROR:
            raise WriteError("the simulated disk is full")
        if fault is Fault.CRASH_BEFORE:
            raise Crash
        write(*what)
        self.commits += 1
        changes, self.changes = self.changes, []
        self._on_commit(changes)
        if fault is Fault.ERROR_AFTER:
            raise WriteError("the simulated disk wrote, and said that it had not")
        if fault is Fault.CRASH_AFTER:
            raise Crash


class WatchedStore(Store):
    def append(self, actor, position, entry):
        self.backend.changes.append((actor, position, entry))
        super().append(actor, position, entry)

    def delete(self, key):
        if key.startswith(HEADS):
            self.backend.changes.append((int.from_bytes(key[1:]), None, None))
        super().delete(key)

    def history(self, actor, position):
        if not self.backend.reads_histories:
            raise StoreDamaged(UNREADABLE)
        self.backend.replays[actor] += not position
        return super().history(actor, position)

    def rollback(self):
        try:
            super().rollback()
        finally:  # Reading the log back appends its entries again.
            self.backend.changes.clear()
