"""One workflow, region or child while it is in memory."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pykka

from cuebook.actors.kernel import calls, delivery, mail, supervision, waking
from cuebook.actors.kernel.applying import APPLY
from cuebook.actors.kernel.head import BACKOFF, CHILD, TIMER, Head
from cuebook.actors.kernel.replay import Replay
from cuebook.actors.kernel.timers import DEADLINE, GRACE
from cuebook.journal import messages
from cuebook.journal.behaviour import Behaviour
from cuebook.journal.effects import Effect
from cuebook.journal.messages import Mark, Message
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import pack

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard

_BEGIN_A_RUN = (messages.Start, mail.NextRun)  # which checks the deadline itself


class Mailbox(deque[object]):
    """Mail that has been sent and not handled. `Post` makes it durable at each commit."""

    __slots__ = ()
    put = deque.append
    get = deque.popleft

    def empty(self) -> bool:
        return not self


class Resident(pykka.Actor):
    """A pykka actor with no thread: its inbox is its journaled mailbox, its loop the shard's.

    It stays out of pykka's registry and has no `ActorRef` of its own, because it comes and goes
    with eviction. A `Handle` is the reference that lasts.
    """

    actor_inbox: Mailbox

    def __init__(self, shard: "Shard", head: Head) -> None:
        self.shard: Shard = shard
        self.head: Head = head
        self.actor_inbox = Mailbox()
        self.behaviour: Behaviour | None = None
        """If there is one, it has handled every message in the history."""
        self.waking: Replay | None = None
        self.now = head.time
        """The time of the mail being handled."""
        self.doomed: Failure | None = None
        """An effect of this turn could not be applied, so the run fails when the turn is over."""
        self.replay_work = 0
        """What waking it again would cost, in messages."""
        self.counted_bytes = 0
        self.reprieves = 0

    def __str__(self) -> str:
        return f"{self.head.language} {self.head.key}"

    @staticmethod
    def _create_actor_inbox() -> Any:
        return Mailbox()

    @staticmethod
    def _create_future() -> pykka.Future[Any]:
        return pykka.ThreadingFuture()

    def _start_actor_loop(self) -> None:
        """The shard's loop is already running."""

    def on_receive(self, message: Any) -> None:
        """Runs on the shard's thread, never on replay. A raise undoes the uncommitted batch."""
        shard, head = self.shard, self.head
        shard.suspect = head.id
        shard.residents.touched[head.id] = self
        now = shard.clock()
        self.now = now if now > head.time else head.time
        if head.deadline is not None and self._is_overdue(head.deadline, message):
            supervision.expire(self)
        _HANDLERS[type(message)](self, message)

    def take(self, message: Message) -> bool:
        """One turn of an awake behaviour. False if it broke, and so nothing was journaled."""
        assert self.behaviour is not None
        try:
            caused = self.behaviour.handle(message, self.now)
            self.journal(message, caused)
        except Exception as error:
            if type(message) is messages.Start:  # There is no history to wake it from.
                raise
            waking.get_stuck(self, error)
            return False
        self.replay_work += 1
        if caused:
            tickets = self.shard.tickets
            cause = tickets.cause
            if cause is not None and not cause.settle:
                tickets.cause = None
            for effect in caused:
                APPLY[type(effect)](self, effect)
            tickets.cause = cause
            if self.doomed is not None:
                supervision.meet_doom(self, self.doomed)
        return True

    def record(self, message: Message) -> None:
        """Journal a message that has no effects, so that it needs no behaviour."""
        if self.behaviour is None or not self.take(message):
            self.journal(message)

    def journal(self, message: Message | Mark, effects: Sequence[Effect] = ()) -> None:
        head, now = self.head, self.now
        self.shard.store.append(head.id, head.position, pack((now, message, effects)))
        head.position += 1
        head.time = now

    def sleep(self) -> None:
        """Drop the behaviour. The history can rebuild it."""
        if self.behaviour is not None:
            self.behaviour.close()
            self.behaviour = None
        if self.waking is not None:
            self.waking.close()
            self.waking = None
        self.replay_work = 0

    def _is_overdue(self, deadline: int, message: object) -> bool:
        return self.now >= deadline and self.head.has_future() and type(message) not in _BEGIN_A_RUN


def _on_resolved(actor: Resident, message: messages.Resolved) -> None:
    if (op := actor.shard.tables.op(actor.head, message.op)) is not None:
        if op.kind == CHILD:
            actor.head.count_report(op.ref, message.failure)
        delivery.resolve(actor, op, message)


def _on_note(actor: Resident, note: messages.Note) -> None:
    if note.op is not None:
        op = actor.shard.tables.op(actor.head, note.op)
        if op is None or op.kind != CHILD:
            return
    delivery.offer(actor, note)


def _on_alarm(actor: Resident, alarm: mail.Alarm) -> None:
    tables, head = actor.shard.tables, actor.head
    if alarm.op == DEADLINE:
        supervision.expire(actor)
    elif alarm.op == GRACE:
        supervision.end_grace(actor, alarm.due)
    elif (op := tables.op(head, alarm.op)) is None or op.ref != alarm.due or head.suspended:
        pass  # Resuming arms it again.
    elif op.kind == TIMER:
        tables.close_op(head, alarm.op, op)
        delivery.offer(actor, messages.Fired(alarm.op, alarm.due))
    elif op.kind == BACKOFF:
        calls.try_again(actor, alarm.op, op)


_HANDLERS: dict[type, Callable[[Resident, Any], None]] = {
    messages.Start: waking.begin_run,
    messages.Signal: delivery.on_sent,
    messages.ChannelValue: delivery.on_sent,
    messages.Resolved: _on_resolved,
    messages.Note: _on_note,
    messages.Continue: delivery.offer,
    messages.Cleanup: supervision.on_cleanup,
    messages.Late: calls.on_late,
    mail.Alarm: _on_alarm,
    mail.Attempted: calls.on_attempted,
    mail.Release: delivery.on_release,
    mail.Cancel: supervision.on_cancel,
    mail.Terminate: supervision.on_terminate,
    mail.Suspend: supervision.on_suspend,
    mail.Resume: supervision.on_resume,
    mail.Redrive: supervision.on_redrive,
    mail.Recover: supervision.on_recover,
    mail.Sweep: supervision.on_sweep,
    mail.NextRun: supervision.on_next_run,
}
