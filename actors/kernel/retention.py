"""Finding the trees that ended long enough ago, at a cost that follows how many there are.

A tree is as old as its last ending, which may be a detached member's. Endings are rows sorted by
time, and memory holds only when to look next.
"""

from typing import TYPE_CHECKING

from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.requests import Purged
from cuebook.actors.kernel.tables import END_TIMES, LAST_DETACHED_END, Tables, one, two
from cuebook.journal.errors import StoreDamaged

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard


class Retention:
    """With a `period_ns`, the shard purges by itself; without, only when it is asked."""

    def __init__(self, shard: "Shard", period_ns: int | None) -> None:
        self._shard = shard
        self._store = shard.store
        self._period_ns = period_ns
        self._after: bytes | None = None  # where a look that took several steps had got to
        self.next_due: int | None = None if period_ns is None else 0
        """No tree is old enough before this."""

    def ended(self, head: Head) -> None:
        """A root or a detached member has just ended."""
        assert head.ended is not None
        if head.parent:
            self._forget_detached_end(head.root)
            self._store.put(one(LAST_DETACHED_END, head.root), head.ended.to_bytes(8))
        self._store.put(two(END_TIMES, head.ended, head.root), b"")
        if self._period_ns is not None:
            self._look_again_by(head.ended + self._period_ns)

    def forget(self, root: Head) -> None:
        """It is being purged, or starts again."""
        self._store.delete(two(END_TIMES, root.ended or 0, root.id))
        self._forget_detached_end(root.id)

    def work(self, now: int, limit: int) -> None:
        if self._period_ns is None or self.next_due is None or now < self.next_due:
            return
        _, self._after = self.purge(now - self._period_ns, self._after, limit)
        if self._after is None:
            young = two(END_TIMES, max(now - self._period_ns + 1, 0), 0)
            self.next_due = None
            for row, _ in self._store.scan(END_TIMES, 1, young):
                self._look_again_by(ending_of(row)[0] + self._period_ns)

    def purge(self, cutoff: int, after: bytes | None, limit: int, dry_run: bool = False) -> Purged:
        """Look at `limit` endings, and begin to purge the trees that were over by `cutoff`."""
        rows = [
            row
            for row, _ in self._store.scan(END_TIMES, limit, after)
            if ending_of(row)[0] <= cutoff
        ]
        trees = 0
        for row in rows:
            if (root := self._tree_that_ended_with(row)) is not None:
                if root.actor_inbox:  # Its mail may revive it, so decide after that.
                    return Purged(trees, after or END_TIMES)
                trees += 1
                if not dry_run:
                    self._shard.purger.begin(root)
            after = row
        return Purged(trees, after if len(rows) == limit else None)

    def _tree_that_ended_with(self, row: bytes) -> "Resident | None":
        time, root_id = ending_of(row)
        try:
            root = self._shard.residents.get(root_id)
            is_last = root is not None and last_ending(self._shard.tables, root.head) == time
        except StoreDamaged:  # One bad tree must not keep the others for ever.
            return None
        return root if is_last else None

    def _look_again_by(self, due: int) -> None:
        if self.next_due is None or due < self.next_due:
            self.next_due = due

    def _forget_detached_end(self, root: int) -> None:
        if (time := _detached_end(self._shard.tables, root)) is not None:
            self._store.delete(two(END_TIMES, time, root))
            self._store.delete(one(LAST_DETACHED_END, root))


def ending_of(row: bytes) -> tuple[int, int]:
    """A row of `END_TIMES` as its time and its tree's root."""
    return int.from_bytes(row[1:9]), int.from_bytes(row[9:])


def last_ending(tables: Tables, root: Head) -> int | None:
    """When a tree was over; `None` if it is not."""
    if not tables.tree_has_ended(root):
        return None
    return max(root.ended or 0, _detached_end(tables, root.id) or 0)


def _detached_end(tables: Tables, root: int) -> int | None:
    stored = tables.store.get(one(LAST_DETACHED_END, root))
    return None if stored is None else int.from_bytes(stored)
