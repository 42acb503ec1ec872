"""Deleting ended trees. The root vanishes at once, and the rest goes a slice at a time."""

from typing import TYPE_CHECKING

from cuebook.actors.kernel import tables
from cuebook.actors.kernel.errors import PurgeRefused
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.tables import one
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.stores import DAMAGED

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard

ACTORS_PER_SLICE = 64
_ROWS_PER_SLICE = 256


def check_purgeable(rows: tables.Tables, head: Head) -> None:
    if head.parent:
        raise PurgeRefused(f"{head.key} is a child: purge the root of its tree")
    if not rows.tree_has_ended(head):
        raise PurgeRefused(f"{head.key} or one of its detached descendants has not ended")


class Purger:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._store = shard.store
        self.busy = bool(self._store.scan(tables.PURGING, 1))
        self.newcomers = 0
        """Actors started since the last slice. It grows by as many, so that purging keeps up."""

    def begin(self, root: "Resident") -> None:
        self._shard.tables.drop_root_id(root.head)
        self._store.put(one(tables.PURGING, root.head.id), b"")
        self._shard.retention.forget(root.head)
        self._delete_head(root)
        self.busy = True

    def work(self, now: int) -> None:
        limit, self.newcomers = ACTORS_PER_SLICE + self.newcomers, 0
        if not self.busy:  # so that those who wait for a purge get their answer in between
            self._shard.retention.work(now, limit)
        if self.busy:
            self._delete_slice(limit)
            self.busy = bool(self._store.scan(tables.PURGING, 1))

    def _delete_slice(self, limit: int) -> None:
        for key, _ in self._store.scan(tables.PURGING, limit):
            actor_id = int.from_bytes(key[1:])
            try:
                actor = self._shard.residents.get(actor_id)
            except StoreDamaged:  # It stays in the counts, and its code is kept.
                self._delete_single_rows(actor_id)
                actor = None
            if actor is not None:
                if actor.actor_inbox:
                    continue
                self._delete_head(actor)
            if not self._delete_rows(actor_id):
                return
            self._store.delete(key)

    def _delete_head(self, actor: "Resident") -> None:
        self._shard.tables.unlist(actor.head, self._shard.residents.counts)
        self._shard.residents.drop(actor)
        self._shard.code.release(actor.head.code, actor.head.catalogue)
        self._delete_single_rows(actor.head.id)

    def _delete_single_rows(self, actor_id: int) -> None:
        for table in (tables.HEADS, tables.SNAPSHOTS, tables.AWAKE):
            self._store.delete(one(table, actor_id))

    def _delete_rows(self, actor_id: int) -> bool:
        """Say whether that was the last of them."""
        for table in (tables.CHILDREN, tables.SEEN, tables.CHANNELS, tables.FORMER_CODE):
            rows = self._store.salvage(one(table, actor_id), _ROWS_PER_SLICE)
            for key, value in rows:
                self._store.delete(key)
                if table == tables.CHILDREN and value is not DAMAGED:
                    self._store.put(tables.PURGING + value, b"")
                elif table == tables.FORMER_CODE:
                    self._shard.code.release(key[9:])
            if len(rows) == _ROWS_PER_SLICE:
                return False
        return self._store.drop_history(actor_id, _ROWS_PER_SLICE // 8)
