"""Which actors are in memory.

Over the budget, the least recently used go first. One that is costly to replay is passed over, once
for each so many messages that it would have to replay, so churn around a big parent cannot make
the work quadratic.

An idle actor that is cheap to replay counts several times its size. Keeping it saves little, and
Python's collector stops the whole application for as long as it takes to walk all that is kept.
"""

from collections import OrderedDict, defaultdict
from typing import TYPE_CHECKING

from cuebook.actors.kernel.errors import NotFound
from cuebook.actors.kernel.head import ACTION, ENDED, LIVE, RESULTS, Head
from cuebook.actors.kernel.resident import Resident
from cuebook.journal.errors import StoreDamaged

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard

_BARE_BYTES = 2000
_CHEAP_REPLAY_WORK = 8
_WEIGHT_WHEN_CHEAP = 4
_WORK_PER_REPRIEVE = 32
_MESSAGES_PER_SNAPSHOT = 256


class Residents:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._tables = shard.tables
        self._actors: OrderedDict[int, Resident] = OrderedDict()  # least recently used first
        self._bytes = 0
        self.touched: dict[int, Resident] = {}
        """Those whose heads the next commit must write."""
        self._done: list[Resident] = []  # Nothing is left for them to do after this commit.
        next_id, counts = self._tables.fact("census") or (1, {})
        self._next_id: int = next_id
        self.counts: dict[str, int] = defaultdict(int, counts)
        """Of all actors in the store, by status."""
        self._saved_census = self._next_id, dict(counts)

    def __len__(self) -> int:
        return len(self._actors)

    def get(self, actor_id: int) -> Resident | None:
        actor = self._actors.get(actor_id)
        if actor is None:
            if (reason := self._shard.quarantined.get(actor_id)) is not None:
                raise StoreDamaged(reason)
            if (head := self._tables.head(actor_id)) is not None:
                actor = self._actors[actor_id] = Resident(self._shard, head)
                self._count(actor, _BARE_BYTES * _WEIGHT_WHEN_CHEAP)
        return actor

    def require(self, actor_id: int) -> Resident:
        if (actor := self.get(actor_id)) is None:
            raise NotFound("the actor has been purged")
        return actor

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def is_unused(self, actor_id: int) -> bool:
        return actor_id >= self._next_id

    def lineage(self, actor_id: int) -> list[int]:
        """It and its ancestors, as far as memory knows them."""
        ids = [actor_id]
        while (actor := self._actors.get(ids[-1])) is not None and actor.head.parent:
            ids.append(actor.head.parent)
        return ids

    def add(self, head: Head) -> Resident:
        self._shard.code.hold(head)
        self._shard.purger.newcomers += 1
        actor = self._actors[head.id] = self.touched[head.id] = Resident(self._shard, head)
        return actor

    def save(self) -> None:
        """Write the heads that this commit changes."""
        shard, tables = self._shard, self._tables
        largest = shard.limits.resident_bytes // 4 + _BARE_BYTES  # so that no giant evicts all
        for actor in self.touched.values():
            head, size = actor.head, _BARE_BYTES
            shard.suspect = head.id
            if (behaviour := actor.behaviour) is not None:
                head.view = behaviour.view()
                if head.position >= head.snapshot_due:
                    self._snapshot(actor, behaviour.snapshot())
                size += behaviour.held_bytes()
            tables.save_head(head, self.counts)
            if head.phase == ENDED and not actor.actor_inbox:
                self._done.append(actor)
                continue
            if actor.replay_work < _CHEAP_REPLAY_WORK and not head.open_counts[ACTION]:
                size *= _WEIGHT_WHEN_CHEAP
            self._count(actor, size if size < largest else largest)
            actor.reprieves = actor.replay_work // _WORK_PER_REPRIEVE
            self._actors.move_to_end(head.id)
        if (census := (self._next_id, dict(self.counts))) != self._saved_census:
            self._tables.put_fact("census", census)
            self._saved_census = census

    def evict(self) -> None:
        """After a commit. What it writes can wait for the next one, or be lost."""
        self.touched = {}
        while self._done:
            self.drop(self._done.pop())
        for _ in range(len(self._actors)):
            if self._bytes <= self._shard.limits.resident_bytes:
                break
            actor = next(iter(self._actors.values()))
            if actor.actor_inbox or actor.reprieves > 0:
                actor.reprieves -= 1
                self._actors.move_to_end(actor.head.id)
            else:
                self._note_wait(actor)
                self.drop(actor)

    def drop(self, actor: Resident) -> None:
        actor.sleep()
        self._bytes -= actor.counted_bytes
        del self._actors[actor.head.id]
        self.touched.pop(actor.head.id, None)

    def close(self) -> None:
        for actor in self._actors.values():
            actor.sleep()
        self._actors.clear()
        self.touched.clear()

    def _count(self, actor: Resident, size: int) -> None:
        self._bytes += size - actor.counted_bytes
        actor.counted_bytes = size

    def _snapshot(self, actor: Resident, state: bytes | None) -> None:
        if state is not None:
            self._tables.put_snapshot(actor.head, state)
            # Spaced by size too, so that a large state is not rewritten for every few messages.
            actor.head.snapshot_due = (
                actor.head.position + _MESSAGES_PER_SNAPSHOT + len(state) // 64
            )
            actor.replay_work = 0

    def _note_wait(self, actor: Resident) -> None:
        head = actor.head
        self._shard.suspect = head.id
        if actor.behaviour is None or head.phase != LIVE or head.held[RESULTS]:
            return
        if sum(head.open_counts) < 2 or (wait := actor.behaviour.wait()) is None:
            return
        head.wait_mark += 1
        head.wait_needed, head.wait_ends_on_failure = wait.needed, wait.ends_on_failure
        for number in wait.ops:
            if (op := self._tables.op(head, number)) is not None:
                self._tables.change_op(head, number, op, wait_mark=head.wait_mark)
        self._tables.save_head(head, self.counts)
