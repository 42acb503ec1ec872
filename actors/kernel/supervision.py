"""How runs end, and how that travels through a tree: down as `Cancel`, up as `Resolved`.

Aborting is a protocol. Queued actions are withdrawn and running ones flagged; bound children are
cancelled; the run drains until those have ended, giving actions a grace period; cleanup runs; its
own children are cancelled in turn; and only then is the ending published. None of it needs the
behaviour, except the cleanup itself.

Whatever touches every open op is a sweep, done a slice at a time. A sweep acts on the actor's state
at each slice, not at its start, so two that overlap agree.
"""

from collections.abc import Callable
from logging import INFO, WARNING
from typing import TYPE_CHECKING

from cuebook.actors.kernel import calls, delivery, mail, starting, waking
from cuebook.actors.kernel.head import (
    ACTION,
    BACKOFF,
    CHILD,
    CLEANUP,
    CLOSING,
    DRAINING,
    ENDED,
    LIVE,
    NONE_HELD,
    PARKED,
    RESULTS,
    RUNNING_CODE,
    SIGNALS,
    TIMER,
    UNBOUND,
    Op,
)
from cuebook.actors.kernel.tables import DETACHED, two
from cuebook.actors.kernel.timers import DEADLINE, GRACE
from cuebook.journal.effects import Finish, Restart
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.messages import Abort, Cleanup, Controlled, Ended, Resolved
from cuebook.journal.outcomes import (
    CANCELLED,
    DONE,
    FAILED,
    TIMED_OUT,
    Failure,
    failure_from,
)

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident

GRACE_NS = 60 * 10**9
_OPS_PER_SLICE = 64
_MOST_CLEANUP_ERRORS = 100

_Visit = Callable[["Resident", int, Op], None]


def finish(actor: "Resident", ending: Finish) -> None:
    head = actor.head
    if head.phase == CLEANUP:
        if head.ending == CANCELLED and ending.status != CANCELLED:
            head.ending, head.value, head.failure = ending.status, ending.value, ending.failure
        _wind_down(actor, CLOSING)
    elif head.phase == LIVE and actor.doomed is None:
        head.ending, head.value, head.failure = ending.status, ending.value, ending.failure
        if ending.status == CANCELLED:
            head.wants_cleanup = False
            head.failure = head.failure or _cancellation(actor, "")
        _wind_down(actor, CLOSING if ending.status == DONE else DRAINING)


def restart(actor: "Resident", next_run: Restart) -> None:
    head = actor.head
    if next_run.at_once and head.phase == LIVE:
        head.wants_cleanup = False
        waking.begin_run(actor, starting.next_start(actor, next_run))
    elif head.phase in (LIVE, ENDED) and actor.doomed is None:
        if head.phase == ENDED:
            starting.arm_deadline(actor.shard, head)
            actor.shard.retention.forget(head)
        head.restart, head.terminated = next_run, False
        head.ending, head.value, head.failure, head.ended = "", None, None, None
        _wind_down(actor, CLOSING)


def abort(
    actor: "Resident", status: str, failure: Failure, cancel: mail.Cancel | None = None
) -> None:
    head = actor.head
    if not head.has_future():
        return
    head.ending, head.failure = status, failure
    if head.phase == LIVE:
        head.phase = DRAINING
        cancel = cancel or mail.Cancel()
        actor.record(Abort(status, failure, cancel.reason, cancel.from_parent))
        _wind_down(actor, DRAINING)
    else:  # Between two runs: the next one never starts.
        head.restart = None
        _wind_down(actor, CLOSING)


def expire(actor: "Resident") -> None:
    reason = f"the deadline that {actor.head.deadline_set_by} set has passed"
    abort(actor, TIMED_OUT, Failure("timed_out", "DeadlineExceeded", reason))


def meet_doom(actor: "Resident", failure: Failure) -> None:
    actor.doomed = None
    if actor.head.phase == LIVE:
        abort(actor, FAILED, failure)
    else:
        cleanup_failed(actor, failure)


def on_cancel(actor: "Resident", cancel: mail.Cancel) -> None:
    why = " by its parent" if cancel.from_parent else cancel.text and f": {cancel.text}"
    abort(actor, CANCELLED, _cancellation(actor, why), cancel)


def on_terminate(actor: "Resident", terminate: mail.Terminate) -> None:
    head = actor.head
    if head.phase == ENDED:
        if terminate.dismiss_failure and head.ending == FAILED:
            actor.journal(Controlled("terminate"))
            head.ending = CANCELLED
    elif not head.terminated:
        actor.journal(Controlled("terminate"))
        if head.ending != DONE:
            failure = Failure("cancelled", "ActorCancelled", f"{head.key} was terminated")
            head.ending, head.failure = CANCELLED, failure
        head.terminated, head.restart = True, None
        _wind_down(actor, CLOSING)


def on_suspend(actor: "Resident", _: mail.Suspend) -> None:
    head = actor.head
    if head.has_future() and not head.suspended:
        head.suspended = True
        actor.journal(Controlled("suspend"))
        actor.shard.tickets.all_delivered(head.id, "held")
        _sweep(actor, "suspension")


def on_resume(actor: "Resident", _: mail.Resume) -> None:
    if actor.head.suspended:
        actor.head.suspended = False
        actor.journal(Controlled("resume"))
        _sweep(actor, "suspension")
        delivery.release_soon(actor)


def on_redrive(actor: "Resident", _: mail.Redrive) -> None:
    if actor.head.open_counts[PARKED] or actor.head.stuck:
        actor.journal(Controlled("redrive"))
    _retry_stuck(actor)
    _sweep(actor, "redrive")


def on_recover(actor: "Resident", recover: mail.Recover) -> None:
    _retry_stuck(actor)
    if last_op := _visit_slice(actor, _recover_op, recover.after_op):
        actor.shard.post.send(actor, mail.Recover(last_op))
    proceed(actor)


def on_sweep(actor: "Resident", sweep: mail.Sweep) -> None:
    actor.head.sweeps -= 1
    _sweep(actor, sweep.purpose, sweep.after_op)


def end_grace(actor: "Resident", due: int) -> None:
    if actor.head.phase == DRAINING and actor.head.grace_due == due:
        actor.head.grace_due = 0
        _sweep(actor, "ending")


def on_cleanup(actor: "Resident", cleanup: Cleanup) -> None:
    head = actor.head
    if head.phase == DRAINING:
        head.phase = CLEANUP
        _disarm_grace(actor)
        head.stuck = None
        delivery.offer(actor, cleanup)


def skip_cleanup(actor: "Resident") -> None:
    cleanup_failed(actor, Failure("failed", "CleanupSkipped", actor.head.stuck or ""))
    _wind_down(actor, CLOSING)


def cleanup_failed(actor: "Resident", failure: Failure) -> None:
    head = actor.head
    head.cleanup_errors = (*head.cleanup_errors, failure)[:_MOST_CLEANUP_ERRORS]
    actor.shard.log.event(WARNING, "cleanup_failed", head, error=failure.message)


def on_next_run(actor: "Resident", _: mail.NextRun) -> None:
    head = actor.head
    if head.restart is not None and not head.suspended and _has_drained(actor):
        next_run, head.restart = head.restart, None
        head.phase, head.wants_cleanup, head.cleanup_errors = LIVE, False, ()
        head.stuck = None
        waking.begin_run(actor, starting.next_start(actor, next_run))


def proceed(actor: "Resident") -> None:
    """Take the next step towards the ending, if nothing is left to wait for.

    Cleanup and the next run go by mail, behind any mail that the old code is still owed.
    """
    head = actor.head
    if head.phase not in (DRAINING, CLOSING) or not _has_drained(actor):
        return
    if head.phase == DRAINING and head.wants_cleanup:
        # An action given up on earlier may still be running, and a refund must not overtake it.
        clear = head.grace_due == 0 or not actor.shard.flights.has_abandoned(head.id)
        if not clear and head.grace_due is None:  # A child has left it one.
            _arm_grace(actor)
        # Its time would run out unused under an owner that starts no action. The next recovers it.
        if clear and actor.shard.launches_actions:
            actor.shard.post.send(actor, Cleanup())
    elif head.restart is not None:
        actor.shard.post.send(actor, mail.NextRun())
    elif not head.held[SIGNALS]:
        _publish(actor)


def _has_drained(actor: "Resident") -> bool:
    head = actor.head
    return not (head.ops or head.spilled_ops or head.sweeps or head.held[RESULTS])


def _wind_down(actor: "Resident", phase: int) -> None:
    shard, head = actor.shard, actor.head
    head.phase = phase
    if head.suspended or head.wait_needed:
        head.suspended, head.wait_needed = False, 0
    if actor.waking is not None:
        actor.sleep()
    if shard.flights.stop_all(head.id) and phase == DRAINING:
        _arm_grace(actor)
    if head.held != NONE_HELD:
        shard.post.send(actor, mail.Release())
    _sweep(actor, "ending")


def _publish(actor: "Resident") -> None:
    shard, head = actor.shard, actor.head
    head.phase, head.ended = ENDED, actor.now
    actor.journal(Ended(head.ending, head.failure))
    if actor.behaviour is not None:  # Now, or a batch of endings would keep all of its memory.
        head.view = actor.behaviour.view()
        actor.sleep()
    if head.parent and shard.flights.has_abandoned(head.id):
        was_waited_for = head.grace_due == 0 or (head.wants_cleanup and head.ending != DONE)
        if not (head.detached or head.terminated or was_waited_for):
            shard.flights.bequeath(head.id, head.parent)
    if head.grace_due is not None:
        _disarm_grace(actor)
    if head.has_deadline_timer and head.deadline is not None:
        shard.timers.disarm(head.deadline, head.id, DEADLINE)
    for event_id in head.owed_to_parent:
        delivery.answer(actor, event_id, "ignored")
    if head.parent and not head.detached:
        report = Resolved(head.parent_op, head.value, head.failure, head.language)
        shard.post.send_to(head.parent, report)
    else:
        shard.retention.ended(head)
        if head.detached:
            shard.store.delete(two(DETACHED, head.root, head.id))
    shard.answers.ended(actor)
    if head.ending == FAILED or shard.log.is_verbose:
        level = WARNING if head.ending == FAILED else INFO
        error = head.failure and head.failure.message
        shard.log.event(level, "actor_ended", head, status=head.ending, error=error)


def _cancellation(actor: "Resident", why: str) -> Failure:
    return Failure("cancelled", "ActorCancelled", f"{actor.head.key} was cancelled{why}")


def _arm_grace(actor: "Resident") -> None:
    actor.head.grace_due = due = actor.now + GRACE_NS
    actor.shard.timers.arm(due, actor.head.id, GRACE)


def _disarm_grace(actor: "Resident") -> None:
    if actor.head.grace_due:
        actor.shard.timers.disarm(actor.head.grace_due, actor.head.id, GRACE)
    actor.head.grace_due = None


def _retry_stuck(actor: "Resident") -> None:
    if actor.head.stuck:
        actor.head.stuck = None
        delivery.release_soon(actor)


def _sweep(actor: "Resident", purpose: str, after_op: int = 0) -> None:
    head = actor.head
    has_ops = head.ops or head.spilled_ops
    if has_ops and (last_op := _visit_slice(actor, _VISITS[purpose], after_op)):
        head.sweeps += 1
        actor.shard.post.send(actor, mail.Sweep(purpose, last_op))
    proceed(actor)


def _visit_slice(actor: "Resident", visit: _Visit, after_op: int) -> int:
    """Gives the last op visited, or 0 if there are no more."""
    head = actor.head
    ops = actor.shard.tables.open_ops(head, after_op, _OPS_PER_SLICE)
    actor.shard.post.work += len(ops) // 2
    head.sweeps += 1  # so that no visit proceeds to the ending
    for number, op in ops:
        visit(actor, number, op)
    head.sweeps -= 1
    return ops[-1][0] if len(ops) == _OPS_PER_SLICE else 0


def _end_op(actor: "Resident", number: int, op: Op) -> None:
    shard, head = actor.shard, actor.head
    if op.kind == CHILD:
        order = mail.Terminate() if head.terminated else mail.Cancel(from_parent=True)
        shard.post.send_to(op.ref, order)
        if head.terminated:
            _give_up_if_damaged(actor, number, op.ref)
    elif op.kind == TIMER:
        shard.tables.close_op(head, number, op)
        shard.timers.disarm(op.ref, head.id, number)
    else:
        calls.cut_short(actor, number, op)


def _give_up_if_damaged(parent: "Resident", number: int, child: int) -> None:
    """A child that cannot be loaded will never report."""
    try:
        parent.shard.residents.get(child)
    except StoreDamaged as error:
        parent.shard.post.send(parent, Resolved(number, None, failure_from(error)))


def _pass_on_suspension(actor: "Resident", number: int, op: Op) -> None:
    head = actor.head
    if op.kind == CHILD:
        actor.shard.post.send_to(op.ref, mail.Suspend() if head.suspended else mail.Resume())
    elif op.kind in (TIMER, BACKOFF) and not head.suspended:
        actor.shard.timers.arm(op.ref, head.id, number)  # in case it fell due meanwhile


def _redrive_op(actor: "Resident", number: int, op: Op) -> None:
    if op.kind == CHILD:
        actor.shard.post.send_to(op.ref, mail.Redrive())
    elif op.kind == PARKED and actor.head.phase in RUNNING_CODE:
        calls.try_again(actor, number, op)


def _recover_op(actor: "Resident", number: int, op: Op) -> None:
    if op.kind in (ACTION, UNBOUND):
        calls.recover(actor, number, op)


_VISITS: dict[str, _Visit] = {
    "ending": _end_op,
    "suspension": _pass_on_suspension,
    "redrive": _redrive_op,
}
