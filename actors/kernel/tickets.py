"""Knowing when a request has settled.

A ticket counts the mail and chart actions that its request has caused and that are not over yet.
Whatever is sent while handling counted mail is counted too. Tickets live in memory only: a crash
loses the caller, and nothing else.
"""

from collections.abc import Container
from dataclasses import dataclass

from cuebook.actors.kernel.ports import ReplyTo
from cuebook.journal.outcomes import Failure


@dataclass(slots=True, eq=False)
class Ticket:
    reply_to: ReplyTo | None
    actor: int
    settle: bool
    """Whether it follows what behaviours do, as well as what the kernel does."""
    open: int = 1
    delivery: str | None = None
    """`None` unless the request is a send."""
    refusal: Failure | None = None
    repeated: bool = False
    """Another sender has been told that this send is in hand."""


class Tickets:
    def __init__(self) -> None:
        self.cause: Ticket | None = None
        """The ticket of the mail that is being handled."""
        self.unanswered: dict[Ticket, None] = {}
        self.settled: list[Ticket] = []
        self._senders: dict[int, dict[str, Ticket]] = {}  # actor, event id
        self.trees_of_senders: dict[int, int] = {}
        """The root of each actor that owes a sender its answer."""

    def issue(self, reply_to: ReplyTo | None, actor: int, settle: bool) -> Ticket:
        """The new ticket is the cause of what follows, until the shard has taken the request."""
        self.cause = ticket = Ticket(reply_to, actor, settle)
        self.unanswered[ticket] = None
        return ticket

    def extend(self) -> Ticket | None:
        """Count one more thing against the present cause."""
        if (cause := self.cause) is not None:
            cause.open += 1
        return cause

    def done(self, ticket: Ticket | None) -> None:
        if ticket is not None:
            ticket.open -= 1
            if not ticket.open:
                self.settled.append(ticket)

    def await_delivery(self, ticket: Ticket, event_id: str, root: int) -> None:
        self.trees_of_senders[ticket.actor] = root
        ticket.open += 1
        ticket.delivery = "queued"
        self._senders.setdefault(ticket.actor, {})[event_id] = ticket

    def sender(self, actor: int, event_id: str) -> Ticket | None:
        senders = self._senders.get(actor)
        return senders.get(event_id) if senders else None

    def may_refuse(self, actor: int, event_id: str) -> bool:
        """Whether all who made this send would hear of a refusal."""
        ticket = self.sender(actor, event_id)
        return ticket is not None and not ticket.repeated

    def delivered(self, actor: int, event_id: str, delivery: str) -> Ticket | None:
        senders = self._senders.get(actor)
        if not senders or (ticket := senders.pop(event_id, None)) is None:
            return None
        if not senders:
            del self._senders[actor], self.trees_of_senders[actor]
        ticket.delivery = delivery
        self.done(ticket)
        return ticket

    def all_delivered(self, actor: int, delivery: str, but: Container[object] = ()) -> None:
        for event_id in list(self._senders.get(actor, ())):
            if event_id not in but:
                self.delivered(actor, event_id, delivery)
