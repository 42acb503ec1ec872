"""Who waits for what, and telling them once the commit is synced."""

from collections.abc import Callable
from logging import WARNING
from typing import TYPE_CHECKING, Any

from cuebook.actors.kernel.head import ENDED, Head
from cuebook.actors.kernel.log import log_now
from cuebook.actors.kernel.ports import ReplyTo, fail
from cuebook.actors.kernel.requests import Purged, Receipt, summarise
from cuebook.journal.outcomes import Failure

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard


class Answers:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._due: list[tuple[ReplyTo | None, Callable[..., Any], tuple[Any, ...]]] = []
        self._end_waiters: dict[int, list[ReplyTo]] = {}
        self._ended: list[Head] = []  # in this batch, and waited for
        self._idle_waiters: list[tuple[ReplyTo, bool]] = []
        self._purge_waiters: list[tuple[ReplyTo, Purged | None]] = []
        self._tree_waiters: list[tuple[ReplyTo, Head]] = []

    def after_commit(
        self, reply_to: ReplyTo | None, answer: Callable[..., Any] = lambda: None, *args: Any
    ) -> None:
        """With what `answer` then gives or raises."""
        self._due.append((reply_to, answer, args))

    def after_end(self, reply_to: ReplyTo, head: Head) -> None:
        waiters = self._end_waiters.setdefault(head.id, [])
        if len(waiters).bit_count() == 1:  # now and then, forget callers that gave up
            waiters[:] = [waiter for waiter in waiters if not waiter.done()]
        waiters.append(reply_to)
        if head.phase == ENDED:
            self._ended.append(head)

    def after_purging(self, reply_to: ReplyTo, purged: Purged | None = None) -> None:
        self._purge_waiters.append((reply_to, purged))

    def when_idle(self, reply_to: ReplyTo, actions_too: bool) -> None:
        self._idle_waiters.append((reply_to, actions_too))

    def when_tree_is_still(self, reply_to: ReplyTo, head: Head) -> None:
        """For a send that has come again."""
        self._tree_waiters.append((reply_to, head))

    def receipt(
        self, actor_id: int, delivery: str | None = None, refusal: Failure | None = None
    ) -> Receipt:
        actor = self._shard.residents.touched.get(actor_id)
        head = self._shard.queries.head(actor_id) if actor is None else actor.head
        return Receipt(summarise(head), delivery, refusal)

    def ended(self, actor: "Resident") -> None:
        head, tickets = actor.head, self._shard.tickets
        if head.id in self._end_waiters:
            self._ended.append(head)
        if head.id in tickets.trees_of_senders:
            # What is still in its mailbox will be refused when its turn comes.
            waiting = {getattr(message, "id", None) for message in actor.actor_inbox}
            tickets.all_delivered(head.id, "ignored", but=waiting)

    def committed(self) -> None:
        shard, tickets = self._shard, self._shard.tickets
        # Something else must move first: a resume, a redrive, or an action being registered.
        for actor, root in list(tickets.trees_of_senders.items()):
            if not self._is_stirring(root):
                tickets.all_delivered(actor, "held")
        settled, tickets.settled = tickets.settled, []
        for ticket in settled:
            del tickets.unanswered[ticket]
            if ticket.reply_to is not None:
                _give(
                    ticket.reply_to, self.receipt, (ticket.actor, ticket.delivery, ticket.refusal)
                )
        if self._tree_waiters:
            self._answer_tree_waiters()
        self.give()
        if self._purge_waiters and not shard.purger.busy:
            while self._purge_waiters:
                waiter, purged = self._purge_waiters.pop()
                waiter.set(purged)
        if self._idle_waiters and not shard.has_work():
            self._answer_idle_waiters()

    def give(self) -> None:
        """All that is due."""
        for head in self._ended:
            if head.phase == ENDED:
                for reply_to in self._end_waiters.pop(head.id, ()):
                    reply_to.set(summarise(head))
        self._ended.clear()
        due, self._due = self._due, []
        for each in due:
            _give(*each)

    def roll_back(self, in_batch: set[int]) -> list[tuple[int, ReplyTo]]:
        """Forget the replies with these `id`s, and give those whose ending is now in doubt."""
        self._due.clear()
        self._purge_waiters = [each for each in self._purge_waiters if id(each[0]) not in in_batch]
        ended, self._ended = self._ended, []
        return [(head.id, each) for head in ended for each in self._end_waiters.pop(head.id, ())]

    def fail_waiters(self, actor_id: int, error: Exception) -> None:
        for reply_to in self._end_waiters.pop(actor_id, ()):
            fail(reply_to, error)

    def fail_all_waiters(self, error: Exception) -> None:
        for reply_to in (
            *(each for waiters in self._end_waiters.values() for each in waiters),
            *(each for each, _ in (*self._idle_waiters, *self._tree_waiters)),
            *(each for each, _ in self._purge_waiters),
        ):
            fail(reply_to, error)
        self._end_waiters.clear()
        self._idle_waiters, self._tree_waiters, self._purge_waiters = [], [], []

    def _answer_idle_waiters(self) -> None:
        waiters, self._idle_waiters = self._idle_waiters, []
        for reply_to, actions_too in waiters:
            if actions_too and self._shard.flights:
                self._idle_waiters.append((reply_to, actions_too))
            else:
                reply_to.set(self._shard.next_due())

    def _answer_tree_waiters(self) -> None:
        waiters, self._tree_waiters = self._tree_waiters, []
        for reply_to, head in waiters:
            if self._is_stirring(head.root):
                self._tree_waiters.append((reply_to, head))
            else:
                self.after_commit(reply_to, self.receipt, head.id, "duplicate")

    def _is_stirring(self, root: int) -> bool:
        shard = self._shard
        return shard.post.has_mail_for_tree(root) or shard.flights.has_step_in_tree(root)


def _give(reply_to: ReplyTo | None, answer: Callable[..., Any], args: tuple[Any, ...]) -> None:
    try:
        value = answer(*args)
    except Exception as error:
        if reply_to is None:
            log_now(WARNING, "request_refused", error=str(error))
        fail(reply_to, error)
    else:
        if reply_to is not None:
            reply_to.set(value)
