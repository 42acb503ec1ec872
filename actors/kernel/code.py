"""Pinned code in the store, for as long as something uses it.

Each blob has a count of its users. An actor uses its code and its catalogue, and a catalogue uses
all that it lists. An actor that has moved on to newer code still uses the old, for its history.
"""

from collections import defaultdict
from contextlib import suppress

from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.ports import Linker, Pinned
from cuebook.actors.kernel.tables import BLOBS, FORMER_CODE, PARTS, USERS, Tables, one
from cuebook.journal.behaviour import Program
from cuebook.journal.effects import StartChild
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.packing import pack, unpack

_MOST_REMEMBERED = 4096


class Code:
    def __init__(self, tables: Tables, linker: Linker) -> None:
        self._tables = tables
        self._store = tables.store
        self.linker = linker
        self._stored: set[bytes] = set()
        # Since the last commit.
        self._new_users: defaultdict[bytes, int] = defaultdict(int)
        self._in_use: dict[bytes, Program] = {}

    def program(self, code: bytes) -> Program:
        if (program := self._in_use.get(code)) is None:
            program = self._in_use[code] = self.linker.program(code, self._tables.blob)
        return program

    def link(self, catalogue: bytes, child: StartChild) -> Pinned:
        return self.linker.link(catalogue, child, self._tables.blob)

    def keep(self, pinned: Pinned) -> Program:
        """Load the code, and then store what the store lacks of it."""
        if (program := self._in_use.get(pinned.code)) is None:
            program = self._in_use[pinned.code] = self.linker.program(
                pinned.code, lambda digest: pinned.blobs.get(digest) or self._tables.blob(digest)
            )
        self._add(pinned.code, pinned)
        if self._add(pinned.catalogue, pinned):
            parts = self.linker.parts(pinned.blobs[pinned.catalogue])
            self._store.put(PARTS + pinned.catalogue, pack(parts))
            for part in parts:
                self._new_users[part] += 1
                self._add(part, pinned)
        return program

    def hold(self, head: Head) -> None:
        self._new_users[head.code] += 1
        self._new_users[head.catalogue] += 1

    def release(self, *digests: bytes) -> None:
        for digest in digests:
            self._new_users[digest] -= 1

    def replace(self, head: Head, pinned: Pinned) -> None:
        """Move an actor on to code that has been kept."""
        former = one(FORMER_CODE, head.id) + head.code
        if pinned.code != head.code and self._store.get(former) is None:
            self._store.put(former, b"")
        else:
            self.release(head.code)
        self.release(head.catalogue)
        head.code, head.catalogue = pinned.code, pinned.catalogue
        self.hold(head)

    def save(self) -> None:
        self._in_use.clear()
        while self._new_users:
            digest, change = self._new_users.popitem()
            with suppress(StoreDamaged):  # Code whose users cannot be counted is kept for good.
                users = int.from_bytes(self._store.get(USERS + digest) or b"") + change
                if users <= 0:
                    self._delete(digest)
                elif change:
                    self._store.put(USERS + digest, users.to_bytes(8))

    def _add(self, digest: bytes, pinned: Pinned) -> bool:
        """Say whether the store lacked it, or had only a damaged copy."""
        if digest in self._stored:
            return False
        if len(self._stored) >= _MOST_REMEMBERED:
            self._stored.clear()
        self._stored.add(digest)
        try:
            if self._store.get(BLOBS + digest) is not None:
                return False
        except StoreDamaged:
            if digest not in pinned.blobs:
                raise
        self._store.put(BLOBS + digest, pinned.blobs[digest])
        return True

    def _delete(self, digest: bytes) -> None:
        if (parts := self._store.get(PARTS + digest)) is not None:
            self.release(*unpack(parts))
        for table in (BLOBS, PARTS, USERS):
            self._store.delete(table + digest)
        self._stored.discard(digest)
