"""Carries mail between a shard's actors, and decides whose turn is next.

Each tree has a lane, in which mail is handled in the order it was sent, and lanes take turns: a
huge fan-out gets no more of the shard than a small workflow beside it. Most mail is handled in the
commit that sends it and never touches the store. What is left at a commit is written with it.
"""

from collections import deque
from typing import TYPE_CHECKING, Any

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
_WORK_TO_VISIT_EVERY_LANE = 2048
LONG_TURN_WORK = 64


class Mail:
    __slots__ = ("actor", "cause", "message", "row")

    def __init__(self, actor: int, message: Any, cause: Ticket | None) -> None:
        self.actor = actor
        self.message = message
        """`None` once it is handled."""
        self.cause = cause
        self.row: bytes | None = None


class Post:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._tickets = shard.tickets
        self._lanes: dict[int, deque[Resident]] = {}  # by root; an actor stands once per mail
        self._ready: deque[int] = deque()
        self._unsaved: list[Mail] = []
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
        rows = list(self._shard.tables.rows(MAILBOXES, salvage=True))
        for row, data in rows:
            self._next_row = int.from_bytes(row[1:9]) + 1
            if data is DAMAGED:  # Its other mail must not be handled as if none were missing.
                lost = StoreDamaged("a message to it is damaged in the store")
                self._shard.quarantine(int.from_bytes(row[9:]), lost)
        for row, data in rows:
            if data is not DAMAGED:
                mail = Mail(*unpack_mail(data), None)
                mail.row = row
                self._route(mail)

    def send(self, actor: "Resident", message: object) -> None:
        mail = Mail(actor.head.id, message, self._tickets.extend())
        self._unsaved.append(mail)
        self._enqueue(actor, mail)

    def send_to(self, actor_id: int, message: object) -> None:
        mail = Mail(actor_id, message, None)
        self._unsaved.append(mail)
        if self._route(mail):
            mail.cause = self._tickets.extend()

    def run(self) -> None:
        """Handle a commit's worth of mail."""
        self.work = 0
        unvisited = len(self._ready)
        while self._ready and self.work < (
            _WORK_TO_VISIT_EVERY_LANE if unvisited > 0 else _WORK_PER_COMMIT
        ):
            unvisited -= 1
            root = self._ready.popleft()
            lane = self._lanes[root]
            self._visit(lane)
            if lane:
                self._ready.append(root)
            else:
                del self._lanes[root]

    def save(self) -> None:
        for mail in self._unsaved:
            if mail.message is not None and type(mail.message) is not Recover:
                mail.row = two(MAILBOXES, self._next_row, mail.actor)
                self._next_row += 1
                self._shard.store.put(mail.row, pack_mail(mail.actor, mail.message))
        self._unsaved.clear()

    def _visit(self, lane: deque["Resident"]) -> None:
        tickets, until = self._tickets, self.work + _WORK_PER_VISIT
        while lane and self.work < until:
            self.work += 1
            actor = lane.popleft()
            mail = actor.actor_inbox.popleft()
            tickets.cause = cause = mail.cause
            actor.on_receive(mail.message)
            if cause is not None:
                tickets.done(cause)
            self._discard(mail)
        tickets.cause = None
        # Whatever lasts until the commit brings Python's next collection nearer.
        while self._unsaved and self._unsaved[-1].message is None:
            self._unsaved.pop()

    def _route(self, mail: Mail) -> bool:
        try:
            actor = self._shard.residents.get(mail.actor)
        except StoreDamaged:
            return False  # The mail stays in the store, for when the actor has been restored.
        if actor is None:
            self._discard(mail)
            return False
        self._enqueue(actor, mail)
        return True

    def _enqueue(self, actor: "Resident", mail: Mail) -> None:
        actor.actor_inbox.append(mail)
        root = actor.head.root
        if (lane := self._lanes.get(root)) is None:
            self._lanes[root] = lane = deque()
            self._ready.append(root)
        lane.append(actor)

    def _discard(self, mail: Mail) -> None:
        mail.message = None
        if mail.row is not None:
            self._shard.store.delete(mail.row)
