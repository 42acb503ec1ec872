"""An action's durable life: queued, attempted, backed off, parked, resolved or cut short."""

from logging import DEBUG, WARNING
from typing import TYPE_CHECKING

from msgspec.structs import astuple, replace

from cuebook.actors.kernel import delivery, supervision
from cuebook.actors.kernel.head import (
    ACTION,
    ANSWER,
    BACKOFF,
    DRAINING,
    PARKED,
    RUNNING_CODE,
    UNBOUND,
    Op,
)
from cuebook.actors.kernel.mail import Attempted
from cuebook.actors.kernel.ports import Flight
from cuebook.actors.kernel.tables import LATEST_TIME
from cuebook.journal.effects import CallAction
from cuebook.journal.messages import Late, Resolved, Retrying
from cuebook.journal.outcomes import Failure

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident


def call(actor: "Resident", effect: CallAction) -> None:
    _dispatch(actor, effect.op, Op(ACTION, 0, effect.name, effect.args, effect.step))


def try_again(actor: "Resident", number: int, op: Op) -> None:
    if actor.head.phase in RUNNING_CODE:
        actor.shard.tables.close_op(actor.head, number, op)
        _dispatch(actor, number, replace(op, kind=ACTION, attempt=op.attempt + 1, maybe_ran=False))


def recover(actor: "Resident", number: int, op: Op) -> None:
    shard, head = actor.shard, actor.head
    if shard.flights.get(head.id, number) is not None:
        return
    maybe_ran = op.maybe_ran or op.kind == ACTION
    if head.phase in RUNNING_CODE:
        shard.tables.close_op(head, number, op)
        _dispatch(actor, number, replace(op, kind=ACTION, maybe_ran=maybe_ran))
    else:
        delivery.resolve(actor, op, _unfinished(number, op, maybe_ran))


def cancel(actor: "Resident", number: int, op: Op) -> None:
    """The behaviour no longer wants the result."""
    _abandon(actor, number, op)
    actor.shard.tables.change_op(actor.head, number, op, kind=ANSWER, args=b"", maybe_ran=False)
    actor.shard.post.send(actor, _unfinished(number, op, maybe_ran=False))


def cut_short(actor: "Resident", number: int, op: Op) -> None:
    """The run is ending."""
    head = actor.head
    maybe_ran = op.maybe_ran
    if op.kind == ACTION:
        flight = actor.shard.flights.get(head.id, number)
        # With no flight it dates from before a restart: its result or `Recover` is in the mail.
        if flight is None or not flight.withdrawn:
            if head.phase == DRAINING and head.grace_due != 0:
                return
            maybe_ran = True
    _abandon(actor, number, op)
    delivery.resolve(actor, op, _unfinished(number, op, maybe_ran))


def on_attempted(actor: "Resident", attempted: Attempted) -> None:
    shard, head = actor.shard, actor.head
    number, attempt, value, failure, retry_in_ns, park = astuple(attempted)
    op = shard.tables.op(head, number)
    if op is None or op.kind != ACTION or op.attempt != attempt:
        return
    shard.flights.remove(head.id, number)
    if failure is not None:
        details = {"action": op.name, "attempt": attempt, "error": failure.message}
        shard.log.event(WARNING, "action_failed", head, **details)
    elif shard.log.is_verbose:
        shard.log.event(DEBUG, "action_done", head, action=op.name, attempt=attempt)
    if failure is None or head.phase not in RUNNING_CODE or (retry_in_ns is None and not park):
        delivery.resolve(actor, op, Resolved(number, value, failure))
    elif retry_in_ns is None:
        actor.journal(Retrying(number, attempt, failure, None))
        shard.tables.change_op(head, number, op, kind=PARKED, maybe_ran=False)
        head.blocked_by = (
            f"a redrive: {op.name} is parked after attempt {attempt}: {failure.message[:200]}"
        )
    else:
        due = min(actor.now + retry_in_ns, LATEST_TIME)
        actor.journal(Retrying(number, attempt, failure, due))
        shard.tables.change_op(head, number, op, kind=BACKOFF, ref=due, maybe_ran=False)
        shard.timers.arm(due, head.id, number)


def on_late(actor: "Resident", late: Late) -> None:
    actor.journal(late)
    supervision.proceed(actor)


def _dispatch(actor: "Resident", number: int, op: Op) -> None:
    shard, head = actor.shard, actor.head
    flight = Flight(head, number, op)
    if shard.runner.bind(flight):
        shard.tables.open_op(head, number, op)
        shard.flights.add(flight, head)
        return
    shard.tables.open_op(head, number, replace(op, kind=UNBOUND))
    shard.flights.unbound_actors[head.id] = None
    if shard.launches_actions:
        head.blocked_by = f"the action {op.name}, which is not registered"
        shard.log.event(WARNING, "action_not_registered", head, action=op.name)
    else:  # This owner runs none, so it cannot tell whether the application lacks it.
        head.blocked_by = f"an owner that has the action {op.name}"


def _abandon(actor: "Resident", number: int, op: Op) -> None:
    if op.kind == BACKOFF:
        actor.shard.timers.disarm(op.ref, actor.head.id, number)
    elif op.kind == ACTION:
        actor.shard.flights.abandon(actor.head.id, number)


def _unfinished(number: int, op: Op, maybe_ran: bool) -> Resolved:
    name = op.name or "the request"
    if maybe_ran:
        reason = f"{name} was cut off while it ran, so its outcome is unknown"
        return Resolved(number, None, Failure("unknown", "ActionCutOff", reason))
    return Resolved(number, None, Failure("cancelled", "ActionCancelled", f"{name} was cancelled"))
