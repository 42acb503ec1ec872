"""What the kernel does for each effect of a turn."""

from collections.abc import Callable
from logging import INFO
from typing import TYPE_CHECKING, Any

from cuebook.actors.kernel import calls, delivery, starting, supervision
from cuebook.actors.kernel.head import ANSWER, CHILD, TIMER, Op
from cuebook.actors.kernel.mail import Cancel
from cuebook.actors.kernel.post import LONG_TURN_WORK
from cuebook.actors.kernel.tables import LATEST_TIME
from cuebook.journal import effects
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.messages import Continue, Note, Signal

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident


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


def _answer(actor: "Resident", told: effects.Delivery) -> None:
    delivery.answer(actor, told.id, told.outcome, told.failure)


def _print(actor: "Resident", printed: effects.Print) -> None:
    actor.shard.log.event(INFO, "print", actor.head, text=printed.text)


def _expect_cleanup(actor: "Resident", _: effects.ExpectCleanup) -> None:
    actor.head.wants_cleanup = True


def _yield(actor: "Resident", _: effects.Yield) -> None:
    actor.shard.post.work += LONG_TURN_WORK
    actor.replay_work += LONG_TURN_WORK
    actor.shard.post.send(actor, Continue())


APPLY: dict[type, Callable[["Resident", Any], None]] = {
    effects.CallAction: calls.call,
    effects.StartChild: starting.start_child,
    effects.SetTimer: _set_timer,
    effects.CancelOp: _cancel_op,
    effects.Tell: _tell,
    effects.SendSignal: _send_signal,
    effects.Delivery: _answer,
    effects.OpenChannel: lambda actor, new: actor.shard.tables.open_channel(actor.head, new.name),
    effects.Print: _print,
    effects.ExpectCleanup: _expect_cleanup,
    effects.CleanupFailed: lambda actor, failed: supervision.cleanup_failed(actor, failed.failure),
    effects.Yield: _yield,
    effects.Finish: supervision.finish,
    effects.Restart: supervision.restart,
}
