"""New actors and new runs."""

from hashlib import blake2s
from typing import TYPE_CHECKING

from cuebook.actors.kernel.head import ANSWER, CHILD, CLEANUP, DETACHED_CHILD, Head, Op
from cuebook.actors.kernel.requests import NewRoot, StartRoot
from cuebook.actors.kernel.tables import DETACHED, LATEST_TIME, two
from cuebook.actors.kernel.timers import DEADLINE
from cuebook.journal.codec import Packed
from cuebook.journal.effects import Restart, StartChild
from cuebook.journal.errors import CuebookError, StoreError
from cuebook.journal.keys import child_key_under, child_prefix
from cuebook.journal.limits import over_limit
from cuebook.journal.messages import Resolved, Start
from cuebook.journal.outcomes import failure_from

if TYPE_CHECKING:
    from cuebook.actors.kernel.resident import Resident
    from cuebook.actors.kernel.shard import Shard

_SOURCE_BYTES_PER_WORK = 64  # Compiling this much takes about as long as handling a message.


def new_root(shard: "Shard", request: StartRoot) -> "Resident":
    pinned, root, now = request.pinned, request.root, shard.clock()
    program = shard.code.keep(pinned)
    actor_id = shard.residents.new_id()
    head = Head(
        actor_id,
        root.key,
        root.namespace,
        root.annotations,
        root.placement,
        actor_id,
        now,
        program.language,
        program.name,
        pinned.code,
        pinned.catalogue,
        pinned.registered_as,
    )
    if root.timeout_ns is not None:
        head.deadline, head.deadline_set_by = min(now + root.timeout_ns, LATEST_TIME), head.key
        head.has_deadline_timer = True
        arm_deadline(shard, head)
    shard.tables.put_root_id(head)
    return shard.residents.add(head)


def start_root(actor: "Resident", root: NewRoot) -> None:
    start = _start(actor.head, actor.shard.randomness(16), root.args, root.kwargs)
    actor.shard.post.send(actor, start)


def start_child(actor: "Resident", child: StartChild) -> None:
    shard, parent = actor.shard, actor.head
    if child.op >= parent.next_op:
        parent.next_op = child.op + 1
    try:
        head = _child_head(actor, child)
    except StoreError:
        raise
    except CuebookError as error:
        if child.detached:
            actor.doomed = actor.doomed or failure_from(error)
        else:
            shard.tables.open_op(parent, child.op, Op(ANSWER))
            shard.post.send(actor, Resolved(child.op, None, failure_from(error)))
        return
    if child.detached:
        shard.store.put(two(DETACHED, head.root, head.id), b"")
        parent.count_child(DETACHED_CHILD)
    else:
        shard.tables.open_op(parent, child.op, Op(CHILD, head.id))
    shard.tables.put_child_id(head)
    if head.deadline is not None:
        arm_deadline(shard, head)
    run = blake2s(parent.run + child.op.to_bytes(8)).digest()[:16]
    shard.post.send(shard.residents.add(head), _start(head, run, child.args, child.kwargs))


def next_start(actor: "Resident", restart: Restart) -> Start:
    shard, head = actor.shard, actor.head
    if restart.latest_code and head.registered_as:
        latest = shard.code.linker.latest(head.language, head.registered_as)
        if latest is not None:
            head.name = shard.code.keep(latest).name
            shard.code.replace(head, latest)
    return _start(head, shard.randomness(16), restart.args, restart.kwargs, restart.carry)


def arm_deadline(shard: "Shard", head: Head) -> None:
    if head.has_deadline_timer and head.deadline is not None:
        shard.timers.arm(head.deadline, head.id, DEADLINE)


def _child_head(actor: "Resident", child: StartChild) -> Head:
    shard, parent = actor.shard, actor.head
    if parent.depth >= shard.limits.tree_depth:
        raise over_limit(
            "the tree's depth", parent.depth + 1, "tree_depth", shard.limits.tree_depth
        )
    language, name, code, registered_as = parent.language, parent.name, parent.code, ""
    catalogue = parent.catalogue
    if child.by != "same":
        shard.post.work += len(child.code) // _SOURCE_BYTES_PER_WORK
        pinned = shard.code.link(parent.catalogue, child)
        program = shard.code.keep(pinned)
        language, name = program.language, program.name
        code, catalogue, registered_as = pinned.code, pinned.catalogue, pinned.registered_as
    key = child_key_under(child_prefix(parent.placement, parent.id, parent.run), child.op)
    # Cleanup is free of the deadline, which may be the very reason that it runs.
    deadline = None if parent.phase == CLEANUP else parent.deadline
    shortened = child.deadline is not None and (deadline is None or child.deadline < deadline)
    if shortened and child.deadline is not None:
        deadline = min(max(child.deadline, 0), LATEST_TIME)
    head = Head(
        shard.residents.new_id(),
        key,
        parent.namespace,
        parent.annotations,
        parent.placement,
        parent.root,
        actor.now,
        language,
        name,
        code,
        catalogue,
        registered_as,
        child.entry,
        deadline,
        parent.key if shortened else parent.deadline_set_by,
        shortened or child.detached,
        parent.id,
        parent.key,
        child.op,
        child.detached,
        parent.depth + 1,
    )
    head.time = actor.now
    return head


def _start(
    head: Head, run: bytes, args: Packed, kwargs: Packed, carry: Packed | None = None
) -> Start:
    return Start(
        run,
        head.key,
        head.code,
        head.entry,
        args,
        kwargs,
        carry,
        head.next_op,
        head.namespace,
        head.annotations,
        head.deadline,
        bool(head.parent),
        child_prefix(head.placement, head.id, run),
    )
