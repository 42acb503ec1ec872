"""Carries mail between a shard's actors, and decides whose turn is next.

Each tree has a lane, in which mail is handled in the order it was sent, and lanes take turns: a
huge fan-out gets no more of the shard than a small workflow beside it. Most mail is handled in the
commit that sends it and never touches the store. What is left at a commit is written with it.
"""

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING

from cuebook.actors.kernel.mail import Recover, pack_mail, unpack_mail
from cuebook.actors.kernel.tables import MAILBOXES, two
from cuebook.actors.kernel.tickets import Ticket
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.stores import DAMAGED

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard

# Work is counted in messages, never by the clock, so that a seed decides every batch.
_WORK_PER_VISIT = 32
_WORK_PER_COMMIT = 256
_WORK_WHILE_A_TREE_WAITS = 64  # One that has no more mail can go on only after the commit.
_WORK_TO_VISIT_EVERY_LANE = 2048
LONG_TURN_WORK = 64


Mail = tuple["Resident", Ticket | None, object]
"""To whom, the request that caused it, and the message."""

_NOT_STORED = b""


class Post:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._tickets = shard.tickets
        # All by root. A lane orders the mail that is in its actors' inboxes.
        self._lanes: dict[int, deque[Mail]] = {}
        self._rows: dict[int, deque[bytes]] = {}  # a key for each mail at the front, once saved
        self._grown: dict[int, deque[Mail]] = {}  # those with mail behind that
        self._ready: deque[int] = deque()
        self._next_row = 0
        self.work = 0

    @property
    def busy_trees(self) -> int:
        return len(self._ready)

    @property
    def backlog(self) -> int:
        return sum(map(len, self._lanes.values()))

    def has_mail_for_tree(self, root: int) -> bool:
        return root in self._lanes

    def restore(self) -> None:
        """Before anything is sent."""
        shard = self._shard
        rows = list(shard.tables.rows(MAILBOXES, salvage=True))
        for row, data in rows:
            self._next_row = int.from_bytes(row[1:9]) + 1
            if data is DAMAGED:  # Its other mail must not be handled as if none were missing.
                lost = StoreDamaged("a message to it is damaged in the store")
                shard.quarantine(int.from_bytes(row[9:]), lost)
        for row, data in rows:
            if data is DAMAGED:
                continue
            actor_id, message = unpack_mail(data)
            try:
                actor = shard.residents.get(actor_id)
            except StoreDamaged:
                continue
            if actor is None:
                shard.store.delete(row)
            else:
                self.send(actor, message)
                self._rows.setdefault(actor.head.root, deque()).append(row)

    def send(self, actor: "Resident", message: object) -> None:
        if (cause := self._tickets.cause) is not None:
            cause.open += 1
        root = actor.head.root
        if (lane := self._lanes.get(root)) is None:
            self._lanes[root] = lane = deque()
            self._ready.append(root)
        self._grown[root] = lane
        lane.append((actor, cause, message))
        actor.actor_inbox.append(message)

    def send_to(self, actor_id: int, message: object) -> None:
        try:
            actor = self._shard.residents.get(actor_id)
        except StoreDamaged:  # The mail waits in the store, for when the actor has been restored.
            self._store(actor_id, message)
            return
        if actor is not None:
            self.send(actor, message)

    def run(self) -> None:
        """Handle a commit's worth of mail."""
        self.work = 0
        ready, unvisited, enough = self._ready, len(self._ready), _WORK_PER_COMMIT
        while ready and self.work < (_WORK_TO_VISIT_EVERY_LANE if unvisited > 0 else enough):
            unvisited -= 1
            if self._visit(root := ready.popleft()):
                ready.append(root)
            else:
                enough = _WORK_WHILE_A_TREE_WAITS
        self._tickets.cause = None

    def save(self) -> None:
        for root, lane in self._grown.items():
            rows = self._rows.setdefault(root, deque())
            newest = list(islice(reversed(lane), len(lane) - len(rows)))
            for actor, _, message in reversed(newest):
                rows.append(self._store(actor.head.id, message))
        self._grown.clear()

    def _visit(self, root: int) -> bool:
        """Say whether the lane has mail left."""
        lane, rows = self._lanes[root], self._rows.get(root)
        tickets, until = self._tickets, self.work + _WORK_PER_VISIT
        while lane:
            if self.work >= until:
                return True
            self.work += 1
            actor, cause, _ = lane.popleft()
            tickets.cause = cause
            actor.on_receive(actor.actor_inbox.popleft())
            if cause is not None:
                cause.open -= 1
                if not cause.open:
                    tickets.settled.append(cause)
            if rows and (row := rows.popleft()) != _NOT_STORED:
                self._shard.store.delete(row)
        del self._lanes[root]
        self._grown.pop(root, None)
        if rows is not None:
            del self._rows[root]
        return False

    def _store(self, actor_id: int, message: object) -> bytes:
        if type(message) is Recover:
            return _NOT_STORED
        row = two(MAILBOXES, self._next_row, actor_id)
        self._next_row += 1
        self._shard.store.put(row, pack_mail(actor_id, message))
        return row
