"""Gives an actor its behaviour: a new one for a run, or the old one again from its history."""

from functools import partial
from logging import ERROR, INFO, WARNING
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cuebook.actors.kernel import delivery, supervision
from cuebook.actors.kernel.head import CLEANUP, LIVE, NO_VIEW, NONE_HELD
from cuebook.actors.kernel.replay import Replay, runs_code
from cuebook.journal.behaviour import Program
from cuebook.journal.errors import CuebookError, StoreDamaged, StoreError, is_passing
from cuebook.journal.messages import Start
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
    actor.take(start)
    if head.held != NONE_HELD:
        delivery.release_soon(actor)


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
        get_stuck(actor, error)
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


def get_stuck(actor: "Resident", error: Exception) -> None:
    actor.sleep()
    detail = str(error) if isinstance(error, CuebookError) else f"internal error: {error!r}"
    actor.head.stuck = f"its code cannot be run: {detail}"
    if isinstance(error, StoreDamaged) and actor.head.phase == LIVE:
        actor.shard.unreadable[actor.head.id] = detail
        actor.shard.answers.fail_waiters(actor.head.id, StoreDamaged(detail))
    actor.shard.log.event(ERROR, "actor_stuck", actor.head, error=detail)
    if actor.head.phase == CLEANUP:
        supervision.skip_cleanup(actor)
