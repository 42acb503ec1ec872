"""What an actor's history is made of. Times are nanoseconds since the Unix epoch.

An *op* is the number that a behaviour gives to something it asks for: an action, a child, a timer.
An actor never uses a number twice, even across runs, so a late answer cannot be mistaken.

Fields are stored by position: add new ones at the end, with a default. Tags are stored too: never
change or reuse one. Effects have 32 and up, and the kernel's own mail 64 and up.
"""

from typing import Any

from cuebook.journal.codec import Packed
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Record


class Start(Record, tag=0):
    """The first message of every run. Each run gets a new behaviour."""

    run: bytes
    """Sixteen random bytes. Randomness and idempotency keys derive from them."""
    key: str
    code: bytes
    """The hash of the pinned code."""
    entry: str
    """Empty for `main` or the whole machine; else a function, region or inline machine in it."""
    args: Packed
    """A list. Charts have none."""
    kwargs: Packed
    """A dict: a workflow's keyword arguments, or a chart's context."""
    carry: Packed | None
    """What the previous run's `Restart` handed on."""
    first_op: int
    """The behaviour numbers its ops upwards from here."""
    namespace: str
    annotations: dict[str, str]
    deadline: int | None
    is_child: bool
    child_prefix: str
    """See `keys.child_key`."""


class Signal(Record, tag=1):
    """An event for a chart. The kernel has dropped repeats. Answer it with one `Delivery`."""

    id: str
    kind: str
    data: Packed
    revives: bool = False
    """It is delivered even if the actor is suspended or has ended, and may lead to `Restart`."""


class ChannelValue(Record, tag=2):
    """A value for a workflow's channel. Answer it with one `Delivery`."""

    id: str
    channel: str
    value: Packed


class Resolved(Record, tag=3):
    """The end of an action (after its retries), of a bound child, or of a `SendSignal`.

    A chart action that raised has both a value (its context changes) and a failure.
    """

    op: int
    value: Packed | None
    failure: Failure | None = None
    language: str = ""
    """The child's language, for a child."""


class Fired(Record, tag=4):
    """A timer is due. One that was cancelled a moment ago can still arrive: ignore it."""

    op: int
    due: int


class Note(Record, tag=5):
    """The other end of a `Tell`."""

    op: int | None
    """The child that sent it, or `None` for the parent."""
    body: tuple[Any, ...]


class Continue(Record, tag=6):
    """The other end of a `Yield`. Other messages may come between the two."""


class Abort(Record, tag=7):
    """The kernel has begun to abort this run. Stop, and return no effects until `Cleanup`.

    `Resolved` messages still arrive, one for each open action and bound child. Timers are gone.
    """

    status: str
    """`CANCELLED`, `TIMED_OUT` or `FAILED`."""
    failure: Failure | None
    reason: Packed | None = None
    """What the caller of `cancel` gave."""
    from_parent: bool = False


class Cleanup(Record, tag=8):
    """Children and actions have ended: clean up, within a bound of your own, and then `Finish`.

    Sent only after `ExpectCleanup`, following `Abort` or the behaviour's own `Finish(FAILED)`.
    """


Message = Start | Signal | ChannelValue | Resolved | Fired | Note | Continue | Abort | Cleanup
"""What a behaviour handles."""


class Retrying(Record, tag=16):
    """An attempt failed, and the action stays open."""

    op: int
    attempt: int
    failure: Failure
    due: int | None
    """When the next attempt starts, or `None` if it is parked until a redrive."""


class Late(Record, tag=17):
    """An action ended after its actor had stopped waiting for it."""

    op: int
    value: Packed | None
    failure: Failure | None


class Unread(Record, tag=18):
    """A signal or channel value that was accepted, but the run ended before its turn."""

    id: str
    name: str
    value: Packed


class Controlled(Record, tag=19):
    """`suspend`, `resume`, `redrive` or `terminate` took effect."""

    verb: str


class Ended(Record, tag=20):
    """The ending was published: every bound child had ended, and cleanup had run."""

    status: str
    failure: Failure | None


Mark = Retrying | Late | Unread | Controlled | Ended
"""What the kernel records in a history for people, and no behaviour sees."""
