"""One turn: a behaviour handles a message, and its effects are journaled and applied."""

from collections.abc import Callable
from functools import partial
from logging import ERROR, INFO, WARNING
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from cuebook.actors.kernel import calls, delivery, starting, supervision
from cuebook.actors.kernel.head import ANSWER, CHILD, CLEANUP, LIVE, NO_VIEW, NONE_HELD, TIMER, Op
from cuebook.actors.kernel.mail import Cancel
from cuebook.actors.kernel.post import LONG_TURN_WORK
from cuebook.actors.kernel.replay import Replay, runs_code
from cuebook.actors.kernel.tables import LATEST_TIME
from cuebook.journal import effects
from cuebook.journal.behaviour import Program
from cuebook.journal.errors import CuebookError, StoreDamaged, StoreError, is_passing
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.messages import Continue, Message, Note, Signal, Start
from cuebook.journal.outcomes import FAILED, failure_from

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident

_REPLAY_WORK_PER_SLICE = 512
_FIRST_SNAPSHOT_AT = 256


def begin_run(actor: "Resident", start: Start) -> None:
    shard, head = actor.shard, actor.head
    if head.position:
        actor.sleep()
        head.run_position, head.view = head.position, NO_VIEW
    head.run = start.run
    head.snapshot_due = head.position + _FIRST_SNAPSHOT_AT
    if shard.log.is_verbose:
        shard.log.event(INFO, "actor_started", head, code=head.name)
    if not runs_code(start, actor.now):
        actor.journal(start)
        supervision.expire(actor)
        return
    try:
        actor.behaviour = shard.code.program(start.code).behaviour()
    except StoreError:
        raise
    except CuebookError as error:
        # Only a child gets here, when its top level fails. Its history has no code to replay.
        actor.journal(replace(start, code=b""))
        supervision.abort(actor, FAILED, failure_from(error))
        return
    take(actor, start)
    if head.held != NONE_HELD:
        delivery.release_soon(actor)


def take(actor: "Resident", message: Message) -> bool:
    """Give an awake behaviour its turn. False if it broke, and so the message is not journaled."""
    assert actor.behaviour is not None
    try:
        caused = actor.behaviour.handle(message, actor.now)
        actor.journal(message, caused)
    except Exception as error:
        if type(message) is Start:  # There is no history to wake it from.
            raise
        _get_stuck(actor, error)
        return False
    actor.replay_work += 1
    if caused:
        tickets = actor.shard.tickets
        cause = tickets.cause
        if cause is not None and not cause.settle:
            tickets.cause = None
        for effect in caused:
            _APPLY[type(effect)](actor, effect)
        tickets.cause = cause
        if actor.doomed is not None:
            supervision.meet_doom(actor, actor.doomed)
    return True


def record(actor: "Resident", message: Message) -> None:
    """Journal a message that has no effects, so that it needs no behaviour."""
    if actor.behaviour is None or not take(actor, message):
        actor.journal(message)


def wake(actor: "Resident") -> bool:
    """Replay one slice of the history, and say whether the behaviour is now awake."""
    head = actor.head
    try:
        if actor.waking is None:
            actor.waking = _start_replay(actor)
        before = actor.waking.position
        awake = actor.waking.advance(head.position, _REPLAY_WORK_PER_SLICE)
    except Exception as error:
        if is_passing(error):
            raise
        _get_stuck(actor, error)
        return False
    actor.shard.post.work += (actor.waking.position - before) if awake else _REPLAY_WORK_PER_SLICE
    actor.replay_work += actor.waking.position - before
    if awake:
        actor.behaviour, actor.waking = actor.waking.behaviour, None
        head.wait_needed = 0
    return actor.behaviour is not None


def _start_replay(actor: "Resident") -> Replay:
    shard, head = actor.shard, actor.head
    read = partial(shard.store.history, head.id)

    def program_for(start: Start) -> Program:
        return shard.code.program(start.code)

    try:
        snapshot = shard.tables.snapshot(head.id)
        if snapshot is not None and snapshot[0] > head.run_position:
            behaviour = shard.code.program(head.code).behaviour(snapshot[1])
            return Replay(read, program_for, snapshot[0], behaviour)
    except Exception as error:
        shard.log.event(WARNING, "snapshot_unusable", head, error=str(error))
    return Replay(read, program_for, head.run_position)


def _get_stuck(actor: "Resident", error: Exception) -> None:
    actor.sleep()
    detail = str(error) if isinstance(error, CuebookError) else f"internal error: {error!r}"
    actor.head.stuck = f"its code cannot be run: {detail}"
    if isinstance(error, StoreDamaged) and actor.head.phase == LIVE:
        actor.shard.unreadable[actor.head.id] = detail
        actor.shard.answers.fail_waiters(actor.head.id, StoreDamaged(detail))
    actor.shard.log.event(ERROR, "actor_stuck", actor.head, error=detail)
    if actor.head.phase == CLEANUP:
        supervision.skip_cleanup(actor)


def _set_timer(actor: "Resident", timer: effects.SetTimer) -> None:
    head, due = actor.head, min(max(timer.due, 0), LATEST_TIME)
    actor.shard.tables.open_op(head, timer.op, Op(TIMER, due))
    actor.shard.timers.arm(due, head.id, timer.op)


def _cancel_op(actor: "Resident", cancel: effects.CancelOp) -> None:
    shard, head = actor.shard, actor.head
    op = shard.tables.op(head, cancel.op)
    if op is None or op.kind == ANSWER:
        return
    if op.kind == TIMER:
        shard.tables.close_op(head, cancel.op, op)
        shard.timers.disarm(op.ref, head.id, cancel.op)
    elif op.kind == CHILD:
        shard.post.send_to(op.ref, Cancel(from_parent=True))
    else:
        calls.cancel(actor, cancel.op, op)


def _tell(actor: "Resident", tell: effects.Tell) -> None:
    shard, head = actor.shard, actor.head
    if tell.op is None:
        if head.parent and not head.detached:
            shard.post.send_to(head.parent, Note(head.parent_op, tell.body))
    elif (op := shard.tables.op(head, tell.op)) is not None and op.kind == CHILD:
        shard.post.send_to(op.ref, Note(None, tell.body))


def _send_signal(actor: "Resident", send: effects.SendSignal) -> None:
    actor.shard.tables.open_op(actor.head, send.op, Op(ANSWER))
    signal = Signal(f"{RESERVED_PREFIX}{send.op}", send.kind, send.data)
    delivery.send_to_child(actor, send.op, send.child_op, signal)


def _print(actor: "Resident", printed: effects.Print) -> None:
    actor.shard.log.event(INFO, "print", actor.head, text=printed.text)


def _expect_cleanup(actor: "Resident", _: effects.ExpectCleanup) -> None:
    actor.head.wants_cleanup = True


def _yield(actor: "Resident", _: effects.Yield) -> None:
    actor.shard.post.work += LONG_TURN_WORK
    actor.replay_work += LONG_TURN_WORK
    actor.shard.post.send(actor, Continue())


_APPLY: dict[type, Callable[["Resident", Any], None]] = {
    effects.CallAction: lambda actor, call: calls.call(actor, call),
    effects.StartChild: lambda actor, child: starting.start_child(actor, child),
    effects.SetTimer: _set_timer,
    effects.CancelOp: _cancel_op,
    effects.Tell: _tell,
    effects.SendSignal: _send_signal,
    effects.Delivery: lambda actor, told: delivery.answer(
        actor, told.id, told.outcome, told.failure
    ),
    effects.OpenChannel: lambda actor, new: actor.shard.tables.open_channel(actor.head, new.name),
    effects.Print: _print,
    effects.ExpectCleanup: _expect_cleanup,
    effects.CleanupFailed: lambda actor, failed: supervision.cleanup_failed(actor, failed.failure),
    effects.Yield: _yield,
    effects.Finish: lambda actor, finish: supervision.finish(actor, finish),
    effects.Restart: lambda actor, restart: supervision.restart(actor, restart),
}
