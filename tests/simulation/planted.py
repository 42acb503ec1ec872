"""Bugs to plant in the kernel, to show that the simulation can fail. They exist only in memory."""

import inspect
import textwrap
from contextlib import contextmanager
from typing import Any, NamedTuple

from cuebook.actors.kernel import calls, flights, handlers, post, shard, starting, supervision


class Bug(NamedTuple):
    function: Any
    right: str
    wrong: str
    caught_as: str
    """A pattern for the promise that it breaks."""


BUGS = {
    "mail is not stored with its commit": Bug(
        post.Post.save,
        "self._store(actor.head.id, message)",
        "self._store(actor.head.id, message) if rows else _NOT_STORED",
        "rule [2-9]",
    ),
    "actions start before the commit": Bug(
        shard.Shard._commit,
        "self.post.save()",
        "self.post.save(); self.flights.committed(launch=True)",
        "launched before its commit",
    ),
    "an ending does not wait for children": Bug(
        supervision._has_drained,
        "head.ops or head.spilled_ops or ",
        "",
        "rule [47]",
    ),
    "an abort does not wait for a running action": Bug(
        calls.cut_short,
        "head.phase == DRAINING and head.grace_due != 0",
        "False",
        "an action had no grace",
    ),
    "queued actions survive a cancel": Bug(
        flights.Flights.stop_all,
        "if not self._withdraw(flight)",
        "",
        "an action started after it was called off",
    ),
    "a repeated event is taken again": Bug(
        handlers._send,
        "shard.tables.set_seen(actor.head, message.id, True)",
        "pass",
        "rule 9",
    ),
    "a new run keeps the old run id": Bug(
        starting.next_start,
        "shard.randomness(16)",
        "head.run",
        "a run id was used twice",
    ),
}


@contextmanager
def planted(bug):
    source = textwrap.dedent(inspect.getsource(bug.function))
    assert source.count(bug.right) == 1, f"{bug.function.__name__} has changed: plant it anew"
    scope = {}
    exec(source.replace(bug.right, bug.wrong), bug.function.__globals__, scope)
    sound = bug.function.__code__
    bug.function.__code__ = scope[bug.function.__name__].__code__
    try:
        yield
    finally:
        bug.function.__code__ = sound
