"""All that can be asked of a shard, as plain data. No answer is given before its commit is synced.

A request with `settle` is answered once the turns and chart actions that it caused are over.
Without it, only the kernel's own cascades are waited for.
"""

from typing import Any, NamedTuple

from cuebook.actors.kernel.head import BACKOFF, ENDED, TIMER, Head
from cuebook.actors.kernel.mail import Attempted, Control
from cuebook.actors.kernel.ports import Flight, Pinned
from cuebook.actors.kernel.tables import Timer
from cuebook.journal.behaviour import View
from cuebook.journal.codec import Packed
from cuebook.journal.messages import ChannelValue, Signal
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Record


class Summary(Record):
    """An actor as of one commit."""

    id: int
    root: int
    placement: int
    key: str
    namespace: str
    annotations: dict[str, str]
    language: str
    name: str
    entry: str
    status: str
    parent_key: str | None
    parent_op: int
    detached: bool
    created: int
    ended: int | None
    deadline: int | None
    waiting_for: str | None
    view: View
    value: Packed | None
    failure: Failure | None
    cleanup_errors: tuple[Failure, ...]
    run_position: int
    position: int
    has_timer: bool
    """A sleep, timeout or back-off of its own is still to come."""


def summarise(head: Head) -> Summary:
    ended = head.phase == ENDED
    return Summary(
        head.id,
        head.root,
        head.placement,
        head.key,
        head.namespace,
        head.annotations,
        head.language,
        head.name,
        head.entry,
        head.status(),
        head.parent_key,
        head.parent_op,
        head.detached,
        head.created,
        head.ended,
        head.deadline,
        head.waiting_for(),
        head.view,
        head.value if ended else None,
        head.failure if ended else None,
        head.cleanup_errors,
        head.run_position,
        head.position,
        head.open_counts[TIMER] + head.open_counts[BACKOFF] > 0,
    )


class Receipt(Record):
    """The answer to `StartRoot`, `Send`, `Command` and `FireTimer`."""

    summary: Summary
    delivery: str | None = None
    refusal: Failure | None = None
    """Why the delivery is `refused`."""
    first_start: tuple[Packed, Packed] | None = None
    """If the key was in use: the `args` and `kwargs` that it was started with."""


class NewRoot(Record):
    """All that a caller says of a start, but for the code."""

    namespace: str
    key: str
    placement: int
    args: Packed
    kwargs: Packed
    timeout_ns: int | None
    annotations: dict[str, str]


class StartRoot(Record):
    pinned: Pinned
    root: NewRoot
    settle: bool = False


class Send(Record):
    actor: int
    message: Signal | ChannelValue
    settle: bool


class Command(Record):
    actor: int
    control: Control
    settle: bool = False


class SendByToken(Record):
    """A value for the channel that a token names. Answers as `Send` does."""

    token: str
    id: str
    value: Packed


class AwaitEnd(Record):
    """Answers with a `Summary` when the actor has ended."""

    actor: int


class Purge(Record):
    """Answers once the whole tree is deleted."""

    actor: int


class PurgeEnded(Record):
    """Purge some trees that ended that long ago. Answers with `Purged` when they are gone."""

    age_ns: int
    dry_run: bool
    after: bytes | None = None


class Purged(NamedTuple):
    trees: int
    after: bytes | None
    """Ask again with this; `None` at the end."""


class Once(Record):
    """A request from another process, which may arrive again. See `callers.py`."""

    caller: bytes
    number: int
    request: StartRoot | Send | SendByToken | Command | Purge


def payload_bytes(request: object) -> int:
    """Roughly how much of its caller's data a queued request holds."""
    if type(request) is Send:
        message = request.message
        return len(message.data if isinstance(message, Signal) else message.value)
    if type(request) is StartRoot:
        pinned = request.pinned
        source = b"" if pinned.registered_as else pinned.blobs.get(pinned.code, b"")
        return len(request.root.args) + len(request.root.kwargs) + len(source)
    if type(request) is SendByToken:
        return len(request.value)
    if type(request) is Command:
        return len(getattr(request.control, "reason", None) or b"")
    return payload_bytes(request.request) if type(request) is Once else 0


class Remember(Record):
    """Store one of the store's few global facts."""

    name: str
    value: Any


class Rebind(Record):
    """More actions have been registered."""


class AwaitIdle(Record):
    """Answers, once nothing is left to do now, with when the next timer is due, or `None`."""

    actions_too: bool


class FireTimer(Record):
    """For a shard whose timers fire only when asked. Answers `None` if it was not fired."""

    timer: Timer


class Stats(NamedTuple):
    counts: dict[str, int]
    """Actors by status."""
    resident: int
    backlog: int
    """Requests and mail that await their turn."""
    running_actions: int
    timer_lag_ns: int
    commits: int
    recent_commit_ns: list[int]


class GetStats(Record):
    """Answers with `Stats`."""


class Began(Record, gc=True):
    """From the action runner."""

    flight: Flight
    time: int


class Landed(Record, gc=True):
    """From the action runner."""

    flight: Flight
    outcome: Attempted


# Queries change nothing, so a reader beside the owner can answer them too.


class Find(Record):
    """Answers with a `Summary`."""

    namespace: str
    key: str


class Describe(Record):
    """Answers with a `Summary`."""

    actor: int


class TreeHasEnded(Record):
    """Answers whether a root, and every detached member of its tree, has ended."""

    root: int


class Redeem(Record):
    """Answers with the `Summary` of the actor that a workflow token names."""

    token: str


class GetTokens(Record):
    """Answers with the actor's token, and a dict of its channels' tokens."""

    actor: int


class Page(NamedTuple):
    """It may be empty and still not be the last."""

    summaries: list[Summary]
    after: int | None
    """Ask again with this; `None` at the end."""


class ListRoots(Record):
    """Answers with a `Page`, in start order."""

    statuses: tuple[str, ...] | None
    namespace: str | None
    annotations: dict[str, str] | None
    after: int = 0


class ListChildren(Record):
    """Answers with a `Page`, in start order."""

    actor: int
    statuses: tuple[str, ...] | None
    after: int = 0


class ReadHistory(Record):
    """Answers with some packed entries from `position` on; with none at the end."""

    actor: int
    position: int


class ReadCode(Record):
    """Answers with the pinned code that has this hash."""

    code: bytes


class Recall(Record):
    """Answers with what `Remember` stored, or `None`."""

    name: str


class DueTimers(Record):
    """Answers with every `Timer` due by `time`, earliest first."""

    time: int


Query = (
    Find
    | Describe
    | TreeHasEnded
    | Redeem
    | GetTokens
    | ListRoots
    | ListChildren
    | ReadHistory
    | ReadCode
    | Recall
    | DueTimers
)
