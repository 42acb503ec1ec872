"""Takes a shard's requests a batch at a time, and decides their fate if the batch fails."""

from collections import deque
from typing import TYPE_CHECKING

from cuebook.actors.kernel import requests
from cuebook.actors.kernel.handlers import HANDLERS
from cuebook.actors.kernel.ports import Envelope, ReplyTo, fail
from cuebook.journal.errors import CuebookError

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard

_FROM_THE_RUNNER = requests.Began | requests.Landed
# These write nothing, so a failed commit need not fail them.
_HARMLESS = requests.Query | requests.AwaitEnd | requests.AwaitIdle | requests.GetStats


class Desk:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self.intake: deque[Envelope] = deque()
        self._batch: list[Envelope] = []
        self._current: Envelope | None = None

    @property
    def choked_on_request(self) -> bool:
        return self._current is not None

    def take(self, limit: int) -> None:
        shard, intake = self._shard, self.intake
        tickets = shard.tickets
        for _ in range(min(limit, len(intake))):
            self._current = envelope = intake.popleft()
            self._batch.append(envelope)
            request = envelope.message
            try:
                HANDLERS[type(request)](shard, request, envelope.reply_to)
            except CuebookError as error:
                shard.answers.after_commit(envelope.reply_to, _raise, error)
            if tickets.cause is not None:
                tickets.done(tickets.cause)
                tickets.cause = None
        self._current = None

    def put_off(self) -> None:
        """Leave the request that is being taken for the next batch."""
        self.intake.append(self._batch.pop())

    def committed(self) -> None:
        self._batch.clear()

    def roll_back(self, error: Exception, *, try_again: bool) -> None:
        """Deal with the uncommitted batch. The store has been rolled back."""
        answers = self._shard.answers
        in_batch = {id(envelope.reply_to) for envelope in self._batch}
        # A commit can land and still raise, so ask the store about those that seemed to end.
        for actor, waiter in answers.roll_back(in_batch):
            self._take_again(requests.AwaitEnd(actor), waiter)
        for ticket in self._shard.tickets.unanswered:
            if id(ticket.reply_to) in in_batch:
                continue
            if ticket.refusal is not None:  # Only asking again can tell whether that stands.
                fail(ticket.reply_to, error)
            else:  # It is durable, and will still take effect.
                queued = ticket.delivery and "queued"
                answers.after_commit(ticket.reply_to, answers.receipt, ticket.actor, queued)
        taken = len(self._batch)
        if not try_again:  # The store may stay broken, and nobody should queue behind it.
            self._batch += self.intake
            self.intake.clear()
        again = []
        for index, envelope in enumerate(self._batch):
            request, reply_to = envelope.message, envelope.reply_to
            if isinstance(request, _FROM_THE_RUNNER) and index < taken:
                continue
            if envelope is self._current:
                fail(reply_to, error)
            elif isinstance(request, _HARMLESS):
                self._take_again(request, reply_to)
            elif try_again or reply_to is None:
                again.append(envelope)
            else:
                fail(reply_to, error)
        self.intake.extendleft(reversed(again))
        self._batch, self._current = [], None
        answers.give()

    def refuse_start(self, root: int, error: Exception) -> None:
        """Before `roll_back`, so that it is not tried again."""
        for ticket in self._shard.tickets.unanswered:
            if ticket.actor == root:
                fail(ticket.reply_to, error)
                self._batch = [each for each in self._batch if each.reply_to is not ticket.reply_to]

    def fail_everyone(self, error: Exception) -> None:
        for envelope in (*self._batch, *self.intake):
            fail(envelope.reply_to, error)
        for ticket in self._shard.tickets.unanswered:
            fail(ticket.reply_to, error)
        self._shard.answers.fail_all_waiters(error)

    def _take_again(self, request: object, reply_to: ReplyTo) -> None:
        try:
            HANDLERS[type(request)](self._shard, request, reply_to)
        except CuebookError as error:
            fail(reply_to, error)


def _raise(error: Exception) -> None:
    raise error
