"""Gets messages to a behaviour, or holds them durably until it can take them.

There are two queues. RESULTS waits while the actor is suspended, waking or stuck. SIGNALS waits for
those too, and also while a chart is busy or a run is between its lives, so that an action's result
can always get past an event that is waiting for it.
"""

from typing import TYPE_CHECKING

from msgspec.structs import astuple

from cuebook.actors.kernel import supervision, waking
from cuebook.actors.kernel.errors import ActorEnded
from cuebook.actors.kernel.head import (
    CLEANUP,
    DRAINING,
    ENDED,
    NONE_HELD,
    RESULTS,
    RUNNING_CODE,
    SIGNALS,
    UNBOUND,
    Head,
    Op,
)
from cuebook.actors.kernel.mail import Release, Resume
from cuebook.journal.codec import encode
from cuebook.journal.errors import CuebookError
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.limits import over_limit
from cuebook.journal.messages import ChannelValue, Late, Message, Resolved, Signal, Unread
from cuebook.journal.outcomes import Failure, failure_from

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident

Sent = Signal | ChannelValue

_RELEASED_PER_SLICE = 32


def resolve(actor: "Resident", op: Op, resolved: Resolved) -> None:
    """Close an op, and wake an evicted behaviour only if this can end its wait."""
    head = actor.head
    actor.shard.tables.close_op(head, resolved.op, op)
    if head.wait_needed and not head.suspended and not head.held[RESULTS]:
        if op.wait_mark == head.wait_mark:
            decisive = resolved.failure is not None and head.wait_ends_on_failure
            head.wait_needed = 0 if decisive else head.wait_needed - 1
        if head.wait_needed:
            actor.journal(resolved)
            return
    offer(actor, resolved)


def offer(actor: "Resident", message: Message) -> None:
    head = actor.head
    if head.phase not in RUNNING_CODE:
        _dispose(actor, message)
        supervision.proceed(actor)
    elif _can_take(actor) and actor.take(message):
        if head.held != NONE_HELD:
            release_soon(actor)
    elif head.phase in RUNNING_CODE:  # A cleanup that cannot be run has been skipped by now.
        actor.shard.tables.hold(head, RESULTS, message)


def check_sendable(actor: "Resident", message: Sent) -> None:
    head = actor.head
    if not _will_read(head, message):
        raise _has_ended(head)
    if type(message) is Signal:
        actor.shard.code.program(head.code).check_signal(head.entry, message.kind, message.data)


def send_to_child(actor: "Resident", op: int, child_op: int, signal: Signal) -> None:
    shard = actor.shard
    child_id = shard.tables.child_id(actor.head.id, child_op)
    try:
        if child_id is None:
            raise ActorEnded
        check_sendable(child := shard.residents.require(child_id), signal)
    except ActorEnded:
        shard.post.send(actor, Resolved(op, encode("ended")))
    except CuebookError as error:
        shard.post.send(actor, Resolved(op, None, failure_from(error)))
    else:
        shard.post.send(child, signal)


def on_sent(actor: "Resident", message: Sent) -> None:
    head, tickets = actor.head, actor.shard.tickets
    if not _will_read(head, message):
        _dispose(actor, message)
        return
    if type(message) is Signal and message.revives:
        if head.phase == ENDED:
            _revive(actor, message)
            return
        if head.suspended:
            _dispose_held(actor, SIGNALS, head.held[SIGNALS])
            supervision.on_resume(actor, Resume())
    runs_code = head.phase in RUNNING_CODE
    is_next = runs_code and not head.held[SIGNALS]
    if not (is_next and _can_take(actor) and _give(actor, message)):
        # A run that has stopped moves its values from RESULTS to SIGNALS: stay behind those.
        among_results = is_next or (not runs_code and head.held[RESULTS])
        queue = RESULTS if among_results and type(message) is ChannelValue else SIGNALS
        _hold(actor, queue, message)
    if tickets.cause is not None and not tickets.cause.settle:
        tickets.delivered(head.id, message.id, "queued")


def answer(actor: "Resident", event_id: str, outcome: str, failure: Failure | None = None) -> None:
    """Tell the sender, whether a caller or the parent, what became of its send."""
    shard, head = actor.shard, actor.head
    if event_id.startswith(RESERVED_PREFIX):
        head.owed_to_parent = tuple(owed for owed in head.owed_to_parent if owed != event_id)
        value = None if failure else encode(outcome)
        shard.post.send_to(head.parent, Resolved(int(event_id[1:]), value, failure))
        return
    if outcome == "refused":
        shard.tables.set_seen(head, event_id, False)
    # With no id, a chart has dropped a step that no send began: whoever caused the step is told.
    tickets = shard.tickets
    ticket = tickets.delivered(head.id, event_id, outcome) if event_id else tickets.cause
    if ticket is not None:
        ticket.refusal = failure or ticket.refusal


def release_soon(actor: "Resident") -> None:
    head = actor.head
    if head.held != NONE_HELD and (
        head.held[RESULTS] or actor.behaviour is None or not actor.behaviour.busy
    ):
        actor.shard.post.send(actor, Release())


def on_release(actor: "Resident", _: Release) -> None:
    head = actor.head
    if head.phase not in RUNNING_CODE:
        _release_to_nobody(actor)
    elif actor.behaviour is not None or (not head.stuck and _wake(actor)):
        for _slot in range(_RELEASED_PER_SLICE):
            if not _release_one(actor):
                break
        else:
            release_soon(actor)
    supervision.proceed(actor)


def _release_one(actor: "Resident") -> bool:
    shard, head = actor.shard, actor.head
    queue = RESULTS if head.held[RESULTS] else SIGNALS
    if head.suspended or head.phase not in RUNNING_CODE or not head.held[queue]:
        return False
    shard.post.work += 1
    message = shard.tables.first_held(head, queue)
    if not isinstance(message, Signal | ChannelValue):
        taken = actor.take(message)
    elif not _will_read(head, message):
        _dispose(actor, message)
        taken = True
    else:
        # One sender does not wait for the events that queued behind its own.
        cause = shard.tickets.cause
        inherited = cause if cause is not None and cause.delivery is None else None
        shard.tickets.cause = shard.tickets.sender(head.id, message.id) or inherited
        turn = shard.tickets.extend()  # or its `Delivery` would settle it in mid-turn
        taken = _give(actor, message)
        shard.tickets.done(turn)
        shard.tickets.cause = cause
    if taken:
        shard.tables.drop_first_held(head, queue)
    return taken


def _release_to_nobody(actor: "Resident") -> None:
    head = actor.head
    read_later = head.has_future() or (head.phase == DRAINING and head.wants_cleanup)
    queue = RESULTS if head.held[RESULTS] or read_later else SIGNALS
    if head.held[queue]:
        _dispose_held(actor, queue, min(head.held[queue], _RELEASED_PER_SLICE))
        actor.shard.post.send(actor, Release())


def _dispose_held(actor: "Resident", queue: int, count: int) -> None:
    for _ in range(count):
        message = actor.shard.tables.first_held(actor.head, queue)
        actor.shard.tables.drop_first_held(actor.head, queue)
        if queue == RESULTS and type(message) is ChannelValue and _will_read(actor.head, message):
            actor.shard.tables.hold(actor.head, SIGNALS, message)
        else:
            _dispose(actor, message)


def _dispose(actor: "Resident", message: Message) -> None:
    """Account for a message that no ordinary code will see."""
    head = actor.head
    if type(message) is Resolved:
        if head.phase == DRAINING:
            actor.record(message)
        else:
            actor.journal(Late(message.op, message.value, message.failure))
    elif isinstance(message, Signal | ChannelValue):
        _turn_away(actor, message, _has_ended(head))


def _turn_away(actor: "Resident", message: Sent, reason: ActorEnded) -> None:
    """Refuse it, or if a sender takes it for accepted, show it in the history."""
    if actor.shard.tickets.may_refuse(actor.head.id, message.id):
        answer(actor, message.id, "refused", failure_from(reason))
    else:
        actor.journal(Unread(*astuple(message)[:3]))
        answer(actor, message.id, "ended" if _is_from_parent(message) else "ignored")


def _hold(actor: "Resident", queue: int, message: Sent) -> None:
    head, limit = actor.head, actor.shard.limits.held_mail
    if not _will_read(head, message):  # Waking it failed, and so its cleanup was skipped.
        _dispose(actor, message)
        return
    if head.held[queue] >= limit and (
        _is_from_parent(message) or actor.shard.tickets.may_refuse(head.id, message.id)
    ):
        error = over_limit(f"the mailbox of {head.key}", limit + 1, "held_mail", limit)
        answer(actor, message.id, "refused", failure_from(error))
        return
    actor.shard.tables.hold(head, queue, message)
    if head.suspended or head.stuck or head.open_counts[UNBOUND]:
        answer(actor, message.id, "held")


def _give(actor: "Resident", message: Sent) -> bool:
    if actor.behaviour is None:
        return False
    # One that was terminated in the middle of a step stays busy, and can still be revived.
    if actor.behaviour.busy and type(message) is Signal and actor.head.phase != ENDED:
        return False
    if _is_from_parent(message):
        actor.head.owed_to_parent += (message.id,)
    return actor.take(message)


def _revive(actor: "Resident", signal: Signal) -> None:
    head = actor.head
    head.stuck = None
    while actor.behaviour is None and not head.stuck and not waking.wake(actor) and actor.waking:
        pass
    if not _give(actor, signal):
        reason = ActorEnded(f"{head.key} cannot be started again: {head.stuck or 'it never ran'}")
        _turn_away(actor, signal, reason)


def _can_take(actor: "Resident") -> bool:
    head = actor.head
    if head.suspended or head.held[RESULTS]:
        return False
    return actor.behaviour is not None or (not head.stuck and not actor.waking and _wake(actor))


def _wake(actor: "Resident") -> bool:
    awake = waking.wake(actor)
    if actor.waking is not None:
        actor.shard.post.send(actor, Release())
    return awake


def _will_read(head: Head, message: Sent) -> bool:
    if head.has_future():
        return True
    if isinstance(message, Signal):
        # A child has had its one ending reported, so only a root can be revived.
        return message.revives and head.phase == ENDED and not head.parent
    return head.phase == CLEANUP or (head.phase == DRAINING and head.wants_cleanup)


def _is_from_parent(message: Sent) -> bool:
    return message.id.startswith(RESERVED_PREFIX)


def _has_ended(head: Head) -> ActorEnded:
    state = f"has ended {head.ending}" if head.phase == ENDED else "is ending"
    return ActorEnded(f"{head.key} {state}, and takes nothing new")
