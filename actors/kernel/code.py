"""Pinned code in the store."""

from cuebook.actors.kernel.ports import Linker, Pinned
from cuebook.actors.kernel.tables import BLOBS, Tables
from cuebook.journal.behaviour import Program
from cuebook.journal.effects import StartChild

_MOST_REMEMBERED = 4096


class Code:
    def __init__(self, tables: Tables, linker: Linker) -> None:
        self._tables = tables
        self.linker = linker
        self._stored: set[bytes] = set()

    def program(self, code: bytes) -> Program:
        return self.linker.program(code, self._tables.blob)

    def link(self, catalogue: bytes, child: StartChild) -> Pinned:
        return self.linker.link(catalogue, child, self._tables.blob)

    def keep(self, pinned: Pinned) -> Program:
        """Load the code, and then store what the store lacks of it."""
        program = self.linker.program(
            pinned.code, lambda digest: pinned.blobs.get(digest) or self._tables.blob(digest)
        )
        if pinned.code not in self._stored or pinned.catalogue not in self._stored:
            if len(self._stored) >= _MOST_REMEMBERED:
                self._stored.clear()
            for digest in sorted(pinned.blobs.keys() - self._stored):
                if self._tables.store.get(BLOBS + digest) is None:
                    self._tables.store.put(BLOBS + digest, pinned.blobs[digest])
                self._stored.add(digest)
        return program
