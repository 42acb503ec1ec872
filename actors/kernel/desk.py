"""Takes a shard's requests, and answers them after the commit."""

from collections import deque
from collections.abc import Callable
from logging import WARNING
from typing import TYPE_CHECKING, Any, get_args

from cuebook.actors.kernel import callers, delivery, requests, starting
from cuebook.actors.kernel.errors import NotFound, SendRefused
from cuebook.actors.kernel.head import ENDED, LIVE, Head
from cuebook.actors.kernel.log import log_now
from cuebook.actors.kernel.mail import Recover
from cuebook.actors.kernel.ports import Envelope, ReplyTo, fail
from cuebook.actors.kernel.purging import ACTORS_PER_SLICE, check_purgeable
from cuebook.actors.kernel.queries import Queries
from cuebook.actors.kernel.requests import Receipt, Summary, summarise
from cuebook.journal.entries import unpack_entry
from cuebook.journal.errors import CuebookError, StoreDamaged
from cuebook.journal.messages import ChannelValue, Start

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard

_QUERIES = frozenset(get_args(requests.Query))
_FROM_THE_RUNNER = (requests.Began, requests.Landed)
# These write nothing, so a failed commit need not fail them.
_PATIENT = (requests.AwaitEnd, requests.AwaitIdle, requests.GetStats)


class Desk:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self.queries = Queries(shard.tables)
        self.intake: deque[Envelope] = deque()
        self._batch: list[Envelope] = []
        self._current: Envelope | None = None
        self._answers: list[tuple[Any, ...]] = []  # to whom, a function, and its arguments
        self._end_waiters: dict[int, list[ReplyTo]] = {}
        self._idle_waiters: list[tuple[ReplyTo, bool]] = []
        self._purge_waiters: list[tuple[ReplyTo, requests.Purged | None]] = []
        self._tree_waiters: list[tuple[ReplyTo, Head]] = []
        self._ended: list[Resident] = []

    def take(self, limit: int) -> None:
        tickets = self._shard.tickets
        for _ in range(min(limit, len(self.intake))):
            self._current = envelope = self.intake.popleft()
            self._batch.append(envelope)
            request, reply_to = envelope.message, envelope.reply_to
            try:
                if type(request) in _QUERIES:
                    self._answers.append((reply_to, self.queries.answer, request))
                else:
                    _HANDLERS[type(request)](self, request, reply_to)
            except CuebookError as error:
                # Handlers raise before they change anything.
                self._answer_later(reply_to, _raise, error)
            tickets.done(tickets.cause)
            tickets.cause = None
        self._current = None

    def ended(self, actor: "Resident") -> None:
        self._ended.append(actor)
        tickets = self._shard.tickets
        if actor.head.id in tickets.trees_of_senders:
            # What is still in its mailbox will be refused when its turn comes.
            waiting = {getattr(message, "id", None) for message in actor.actor_inbox}
            tickets.all_delivered(actor.head.id, "ignored", but=waiting)

    def committed(self) -> None:
        shard = self._shard
        self._batch.clear()
        # Something else must move first: a resume, a redrive, or an action being registered.
        for actor, root in list(shard.tickets.trees_of_senders.items()):
            if not self._is_stirring(root):
                shard.tickets.all_delivered(actor, "held")
        settled, shard.tickets.settled = shard.tickets.settled, []
        receipt = self._receipt
        for ticket in settled:
            del shard.tickets.unanswered[ticket]
            if ticket.reply_to is not None:
                self._answers.append(
                    (ticket.reply_to, receipt, ticket.actor, ticket.delivery, ticket.refusal)
                )
        self._answer_end_waiters()
        if self._tree_waiters:
            self._answer_tree_waiters()
        self._give_answers()
        if self._purge_waiters and not shard.purger.busy:
            while self._purge_waiters:
                waiter, purged = self._purge_waiters.pop()
                waiter.set(purged)
        if self._idle_waiters:
            self._answer_idle_waiters()

    def roll_back(self, error: Exception, *, try_again: bool) -> None:
        """Deal with the uncommitted batch. The store has been rolled back."""
        self._answers.clear()
        # A commit can land and still raise, so ask the store about those that seemed to end.
        ended, self._ended = self._ended, []
        for actor in ended:
            for reply_to in self._end_waiters.pop(actor.head.id, ()):
                self._wait_on(requests.AwaitEnd(actor.head.id), reply_to)
        in_batch = {id(envelope.reply_to) for envelope in self._batch}
        for ticket in self._shard.tickets.unanswered:
            if id(ticket.reply_to) in in_batch:
                continue
            if ticket.refusal is not None:  # Only asking again can tell whether that stands.
                fail(ticket.reply_to, error)
            else:  # It is durable, and will still take effect.
                queued = ticket.delivery and "queued"
                self._answer_later(ticket.reply_to, self._receipt, ticket.actor, queued)
        self._purge_waiters = [each for each in self._purge_waiters if id(each[0]) not in in_batch]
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
            elif type(request) in _QUERIES:
                self._answer_later(reply_to, self.queries.answer, request)
            elif isinstance(request, _PATIENT):
                self._wait_on(request, reply_to)
            elif try_again or reply_to is None:
                again.append(envelope)
            else:
                fail(reply_to, error)
        self.intake.extendleft(reversed(again))
        self._batch, self._current = [], None
        self._answer_end_waiters()
        self._give_answers()

    @property
    def choked_on_request(self) -> bool:
        return self._current is not None

    def fail_waiters(self, actor_id: int, error: Exception) -> None:
        for reply_to in self._end_waiters.pop(actor_id, ()):
            fail(reply_to, error)

    def refuse_start(self, root: int, error: Exception) -> None:
        """Before `roll_back`, so that it is not tried again."""
        for ticket in self._shard.tickets.unanswered:
            if ticket.actor == root:
                fail(ticket.reply_to, error)
                self._batch = [each for each in self._batch if each.reply_to is not ticket.reply_to]

    def fail_all_waiters(self, error: Exception) -> None:
        for reply_to in (
            *(each for waiters in self._end_waiters.values() for each in waiters),
            *(each for each, _ in (*self._idle_waiters, *self._tree_waiters)),
            *(each for each, _ in self._purge_waiters),
        ):
            fail(reply_to, error)
        self._end_waiters.clear()
        self._idle_waiters, self._tree_waiters, self._purge_waiters = [], [], []

    def fail_everyone(self, error: Exception) -> None:
        for envelope in (*self._batch, *self.intake):
            fail(envelope.reply_to, error)
        for ticket in self._shard.tickets.unanswered:
            fail(ticket.reply_to, error)
        self.fail_all_waiters(error)

    def _wait_on(self, request: object, reply_to: ReplyTo) -> None:
        try:
            _HANDLERS[type(request)](self, request, reply_to)
        except CuebookError as error:
            fail(reply_to, error)

    def _answer_end_waiters(self) -> None:
        for actor in self._ended:
            if actor.head.phase == ENDED:
                for reply_to in self._end_waiters.pop(actor.head.id, ()):
                    reply_to.set(summarise(actor.head))
        self._ended.clear()

    def _answer_later(
        self, reply_to: ReplyTo | None, answer: Callable[..., Any], *args: Any
    ) -> None:
        self._answers.append((reply_to, answer, *args))

    def _give_answers(self) -> None:
        answers, self._answers = self._answers, []
        for reply_to, answer, *args in answers:
            try:
                value = answer(*args)
            except Exception as error:
                if reply_to is None:
                    log_now(WARNING, "request_refused", error=str(error))
                fail(reply_to, error)
            else:
                if reply_to is not None:
                    reply_to.set(value)

    def _answer_idle_waiters(self) -> None:
        shard = self._shard
        if shard.has_work():
            return
        waiters, self._idle_waiters = self._idle_waiters, []
        for reply_to, actions_too in waiters:
            if actions_too and shard.flights:
                self._idle_waiters.append((reply_to, actions_too))
            else:
                reply_to.set(shard.next_due())

    def _answer_tree_waiters(self) -> None:
        waiters, self._tree_waiters = self._tree_waiters, []
        for reply_to, head in waiters:
            if self._is_stirring(head.root):
                self._tree_waiters.append((reply_to, head))
            else:
                self._answer_later(reply_to, self._receipt, head.id, "duplicate")

    def _is_stirring(self, root: int) -> bool:
        shard = self._shard
        return shard.post.has_mail_for_tree(root) or shard.flights.has_step_in_tree(root)

    def _summary(self, actor_id: int) -> Summary:
        actor = self._shard.residents.touched.get(actor_id)
        return summarise(self.queries.head(actor_id) if actor is None else actor.head)

    def _receipt(self, actor_id: int, *rest: Any) -> Receipt:
        return Receipt(self._summary(actor_id), *rest)

    def _answer_repeated_start(self, actor_id: int, reply_to: ReplyTo) -> None:
        """The actor is read now, because a purge may share this commit."""
        actor = self._shard.residents.require(actor_id)
        history = self._shard.store.history(actor_id, 0)
        first: Any = unpack_entry(history[0]).message if history else actor.actor_inbox[0]
        assert type(first) is Start
        arguments = first.args, first.kwargs
        self._answer_later(reply_to, lambda: Receipt(summarise(actor.head), first_start=arguments))

    def _start_root(self, request: requests.StartRoot, reply_to: ReplyTo) -> None:
        shard = self._shard
        if (existing := shard.tables.root_id(request.root.namespace, request.root.key)) is not None:
            self._answer_repeated_start(existing, reply_to)
            return
        actor = starting.new_root(shard, request)
        shard.tickets.issue(reply_to, actor.head.id, request.settle)
        starting.start_root(actor, request.root)

    def _send(self, request: requests.Send, reply_to: ReplyTo | None) -> None:
        shard, message = self._shard, request.message
        actor = shard.residents.require(request.actor)
        if shard.tables.has_seen(actor.head, message.id):
            if (first := shard.tickets.sender(request.actor, message.id)) is not None:
                first.repeated = True
            self._answer_later(reply_to, self._receipt, request.actor, "duplicate")
            return
        delivery.check_sendable(actor, message)
        shard.tables.set_seen(actor.head, message.id, True)
        shard.residents.touched[request.actor] = actor
        ticket = shard.tickets.issue(reply_to, request.actor, request.settle)
        shard.tickets.await_delivery(ticket, message.id, actor.head.root)
        shard.post.send(actor, message)

    def _send_by_token(self, request: requests.SendByToken, reply_to: ReplyTo) -> None:
        self._send(self._addressed(request), reply_to)

    def _addressed(self, request: requests.SendByToken) -> requests.Send:
        claim = self.queries.claim(request.token, for_channel=True)
        value = ChannelValue(request.id, claim.channel or "", request.value)
        return requests.Send(claim.actor, value, False)

    def _command(self, request: requests.Command, reply_to: ReplyTo) -> None:
        actor = self._shard.residents.require(request.actor)
        self._shard.tickets.issue(reply_to, request.actor, request.settle)
        self._shard.post.send(actor, request.control)

    def _await_end(self, request: requests.AwaitEnd, reply_to: ReplyTo) -> None:
        actor = self._shard.residents.require(request.actor)
        damage = self._shard.unreadable.get(request.actor)
        if damage is not None and actor.head.stuck and actor.head.phase == LIVE:
            raise StoreDamaged(damage)
        waiters = self._end_waiters.setdefault(request.actor, [])
        if len(waiters).bit_count() == 1:  # now and then, forget callers that gave up
            waiters[:] = [waiter for waiter in waiters if not waiter.done()]
        waiters.append(reply_to)
        if actor.head.phase == ENDED:
            self._ended.append(actor)

    def _purge(self, request: requests.Purge, reply_to: ReplyTo) -> None:
        root = self._shard.residents.require(request.actor)
        check_purgeable(self._shard.tables, root.head)
        if root.actor_inbox:  # Its mail may revive it, so decide after that.
            self.intake.append(self._batch.pop())
            return
        self._shard.purger.begin(root)
        self._purge_waiters.append((reply_to, None))

    def _purge_ended(self, request: requests.PurgeEnded, reply_to: ReplyTo) -> None:
        cutoff, retention = self._shard.clock() - request.age_ns, self._shard.retention
        purged = retention.purge(cutoff, request.after, ACTORS_PER_SLICE, request.dry_run)
        self._purge_waiters.append((reply_to, purged))

    def _once(self, once: requests.Once, reply_to: ReplyTo) -> None:
        shard, request = self._shard, once.request
        if callers.take_turn(shard.store, once.caller, once.number, shard.clock()):
            _HANDLERS[type(request)](self, request, reply_to)
        elif isinstance(request, requests.StartRoot):
            if shard.tables.root_id(request.root.namespace, request.root.key) is None:
                raise NotFound(
                    f"the start of {request.root.key!r} was refused, or it has been purged"
                )
            self._start_root(request, reply_to)
        elif isinstance(request, requests.Command):
            self._answer_later(reply_to, self._receipt, request.actor)
        elif isinstance(request, requests.Purge):
            if shard.residents.get(request.actor) is None:
                self._purge_waiters.append((reply_to, None))
            else:
                self._purge(request, reply_to)
        else:
            send = request if isinstance(request, requests.Send) else self._addressed(request)
            self._send_again(send, reply_to)

    def _send_again(self, request: requests.Send, reply_to: ReplyTo) -> None:
        actor = self._shard.residents.require(request.actor)
        if not self._shard.tables.has_seen(actor.head, request.message.id):
            delivery.check_sendable(actor, request.message)
            raise SendRefused(f"{actor.head.key} refused this, and its reason was lost on the way")
        if request.settle:  # Its ticket may have died with an earlier owner.
            self._tree_waiters.append((reply_to, actor.head))
        else:
            self._answer_later(reply_to, self._receipt, request.actor, "duplicate")

    def _fire_timer(self, request: requests.FireTimer, reply_to: ReplyTo) -> None:
        shard, timer = self._shard, request.timer
        if shard.timers.is_armed(timer) and not shard.residents.require(timer.actor).head.suspended:
            shard.tickets.issue(reply_to, timer.actor, True)
            shard.timers.fire(timer)
        else:
            self._answer_later(reply_to, lambda: None)

    def _remember(self, request: requests.Remember, reply_to: ReplyTo | None) -> None:
        self._shard.tables.put_fact(request.name, request.value)
        self._answer_later(reply_to, lambda: None)

    def _rebind(self, _: requests.Rebind, reply_to: ReplyTo | None) -> None:
        flights = self._shard.flights
        waiting, flights.unbound_actors = flights.unbound_actors, {}
        for actor_id in waiting:
            self._shard.post.send_to(actor_id, Recover())
        self._answer_later(reply_to, lambda: None)

    def _await_idle(self, request: requests.AwaitIdle, reply_to: ReplyTo) -> None:
        self._idle_waiters.append((reply_to, request.actions_too))

    def _stats(self, _: requests.GetStats, reply_to: ReplyTo) -> None:
        self._answer_later(reply_to, self._shard.stats)

    def _began(self, request: requests.Began, _: None) -> None:
        self._shard.flights.began(request.flight, request.time)

    def _landed(self, request: requests.Landed, _: None) -> None:
        self._shard.flights.landed(request.flight, request.outcome)


def _raise(error: Exception) -> None:
    raise error


_HANDLERS: dict[type, Callable[[Desk, Any, Any], None]] = {
    requests.StartRoot: Desk._start_root,
    requests.Send: Desk._send,
    requests.SendByToken: Desk._send_by_token,
    requests.Command: Desk._command,
    requests.AwaitEnd: Desk._await_end,
    requests.Purge: Desk._purge,
    requests.PurgeEnded: Desk._purge_ended,
    requests.Once: Desk._once,
    requests.FireTimer: Desk._fire_timer,
    requests.Remember: Desk._remember,
    requests.Rebind: Desk._rebind,
    requests.AwaitIdle: Desk._await_idle,
    requests.GetStats: Desk._stats,
    requests.Began: Desk._began,
    requests.Landed: Desk._landed,
}
