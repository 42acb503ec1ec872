"""What a behaviour asks for. The kernel applies a turn's effects in order, in the turn's commit.

`line` says where in the source an effect came from. Replay shows it and does not compare it.
Fields are stored by position: add new ones at the end, with a default.
"""

from typing import Any

from cuebook.journal.codec import Packed
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Record

EFFECTS_PER_TURN = 64
"""A behaviour with more to ask for than about this many ends its turn with `Yield`."""


class CallAction(Record, tag=32):
    """Run an action off the shard's thread; `Resolved` follows. Retries are the kernel's.

    A workflow's `name` is `module.action`, and `args` holds `(args, kwargs)`.

    A chart sets `step`. Its `name` is a handler's name or a dotted path, and `args` holds
    `{"event": {"id", "kind", "data"} or None, "inputs": {...}, "selects": bool}`. The action works
    on the context in the behaviour's `view()`, which must stay as it is until the result:
    `{"set": {...}, "unset": [...], "result": str(returned) if it selects, else None}`.
    A `"key"` in `args` replaces the idempotency key, for a step that may be dropped and repeated.
    A sender that waits for its event to be handled waits for these actions too.
    """

    op: int
    name: str
    args: Packed
    step: bool = False
    line: int = 0


class StartChild(Record, tag=33):
    """Start a child, whose key is `keys.child_key(start, op)`.

    A bound child gives `Resolved` when it has ended, or if it cannot be started. A detached one
    gives nothing, and if it cannot be started its parent fails.
    """

    op: int
    by: str
    """`same` for this actor's own code, `name` for registered code, or `source`."""
    code: str
    """The name or the source text."""
    language: str
    """`WORKFLOW` or `CHART`; empty lets a name mean a machine first, and else a workflow."""
    entry: str
    args: Packed
    kwargs: Packed
    detached: bool = False
    deadline: int | None = None
    """It can only shorten the inherited one."""
    line: int = 0


class SetTimer(Record, tag=34):
    op: int
    due: int
    line: int = 0


class CancelOp(Record, tag=35):
    """A timer is dropped. An action resolves as cancelled. A child is cancelled, and reports."""

    op: int


class Tell(Record, tag=36):
    """Send a `Note` to a bound child, or with `None` to the parent. An ended child gets nothing.

    Notes and reports between two actors arrive in order.
    """

    op: int | None
    body: tuple[Any, ...]
    """Only `None`, bool, int, str, bytes and tuples of them, which may arrive as lists."""


class SendSignal(Record, tag=37):
    """Send an event to a child chart. `Resolved` follows, with how it was delivered as a string.

    That is `taken`, `held`, `ignored`, or `ended` if the chart had ended; a refusal is a failure.
    """

    op: int
    child_op: int
    kind: str
    data: Packed
    line: int = 0


class Delivery(Record, tag=38):
    """What became of a `Signal` or `ChannelValue`, in that turn or a later one.

    One that is still owed when the run ends is `ignored`.
    """

    id: str
    outcome: str
    """`taken`, `held`, `ignored`, or `refused`, which frees the id and tells the sender why."""
    failure: Failure | None = None


class OpenChannel(Record, tag=39):
    """List a channel in `Handle.channel_tokens` for the rest of this run."""

    name: str


class Print(Record, tag=40):
    text: str
    line: int = 0


class ExpectCleanup(Record, tag=41):
    """Send me `Cleanup` if this run aborts. Without it, an abort never wakes the behaviour."""


class CleanupFailed(Record, tag=42):
    """Add to `Info.cleanup_errors`."""

    failure: Failure


class Yield(Record, tag=43):
    """Let other actors run, then send me `Continue`."""


class Finish(Record, tag=44):
    """The last effect of a run, or of its cleanup. Timers are dropped, bound children cancelled.

    `DONE` abandons open actions. `FAILED` and `CANCELLED` wait for running ones, and `FAILED`
    then leads to `Cleanup` if that was asked for; until then the rules of `Abort` hold.

    At the end of a cleanup the status counts only if the abort was a cancellation, which a chart
    can turn into `DONE` or `FAILED`.

    A chart's value is `{"outcome": ..., **carried}`.
    """

    status: str
    value: Packed | None = None
    failure: Failure | None = None
    line: int = 0


class Restart(Record, tag=45):
    """As `Finish(DONE)`, but a new run starts under the same key once the children have ended."""

    args: Packed
    kwargs: Packed
    carry: Packed | None = None
    latest_code: bool = False
    """If this actor was started by a registered name, take up that name's current code."""
    line: int = 0
    at_once: bool = False
    """A live run has only children open. The new run starts now, and must cancel them itself."""


Effect = (
    CallAction
    | StartChild
    | SetTimer
    | CancelOp
    | Tell
    | SendSignal
    | Delivery
    | OpenChannel
    | Print
    | ExpectCleanup
    | CleanupFailed
    | Yield
    | Finish
    | Restart
)
