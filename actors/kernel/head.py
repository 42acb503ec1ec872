"""The kernel's own state of one actor: enough to supervise it without running its code."""

from typing import Final

from msgspec import field

from cuebook.journal.behaviour import View
from cuebook.journal.codec import Packed
from cuebook.journal.effects import Restart
from cuebook.journal.outcomes import CANCELLED, DONE, FAILED, TIMED_OUT, Failure
from cuebook.journal.packing import Mutable, Record, often_set, unpacker

# A run's phases. It ends well by LIVE, CLOSING, ENDED, and aborts by way of DRAINING and CLEANUP.
LIVE: Final = 0
DRAINING: Final = 1  # waiting for bound children and running actions
CLEANUP: Final = 2
CLOSING: Final = 3  # waiting for bound children; its code will not run again
ENDED: Final = 4
RUNNING_CODE: Final = (LIVE, CLEANUP)

# What an open op is.
TIMER: Final = 0
CHILD: Final = 1
ANSWER: Final = 2  # its `Resolved` will come as mail
ACTION: Final = 3  # queued or running
BACKOFF: Final = 4
PARKED: Final = 5
UNBOUND: Final = 6  # no such action is registered

# The two queues of held mail.
RESULTS: Final = 0
SIGNALS: Final = 1
NONE_HELD: Final = (0, 0)

NO_VIEW = View()

DETACHED_CHILD: Final = "DETACHED"
_MOST_TROUBLED = 5
_ENDING_BY_KIND = {"cancelled": CANCELLED, "timed_out": TIMED_OUT}


class Op(Record):
    kind: int
    ref: int = 0
    """A child's id, or when a timer or back-off is due."""
    name: str = ""
    args: Packed = b""
    step: bool = False
    attempt: int = 1
    maybe_ran: bool = False
    """This attempt was in flight when the system stopped."""
    wait_mark: int = -1
    """Equals `Head.wait_mark` if the evicted behaviour waits for this op."""


@often_set
class Head(Mutable, array_like=True):
    """Rewritten by each commit that touches the actor, so nothing in it grows with the work.

    Fields are stored by position: add new ones at the end, with a default.
    """

    id: int
    key: str
    namespace: str
    annotations: dict[str, str]
    placement: int
    root: int
    created: int
    language: str
    name: str
    code: bytes
    catalogue: bytes
    """The hash of what was registered when the tree's root started. Children are linked from it."""
    registered_as: str = ""
    entry: str = ""
    deadline: int | None = None
    deadline_set_by: str = ""
    has_deadline_timer: bool = False
    """False if its parent's timer will do."""
    parent: int = 0
    parent_key: str | None = None
    parent_op: int = 0
    detached: bool = False
    depth: int = 0

    run: bytes = b""
    run_position: int = 0
    position: int = 0
    """The length of the history."""
    time: int = 0
    """Of the last entry."""
    next_op: int = 1
    snapshot_due: int = 0
    view: View = NO_VIEW

    phase: int = LIVE
    suspended: bool = False
    terminated: bool = False
    wants_cleanup: bool = False
    grace_due: int | None = None
    sweeps: int = 0
    """How many walks over the open ops are under way."""
    ending: str = ""
    value: Packed | None = None
    failure: Failure | None = None
    cleanup_errors: tuple[Failure, ...] = ()
    restart: Restart | None = None
    ended: int | None = None

    ops: dict[int, Op] = field(default_factory=dict)
    """A few open ops. The others have rows of their own."""
    spilled_ops: int = 0
    open_counts: list[int] = field(default_factory=([0] * 7).copy)
    """By kind."""
    wait_mark: int = 0
    wait_needed: int = 0
    """While above zero, results are journaled without waking the behaviour."""
    wait_ends_on_failure: bool = False
    blocked_by: str | None = None
    """Why an action was last parked or found unbound."""
    stuck: str | None = None
    """Why the behaviour cannot be run."""

    held: tuple[int, ...] = NONE_HELD
    """How much mail is held, by queue."""
    held_first: tuple[int, ...] = (0, 0)
    """By queue: the number of its oldest mail."""
    seen: tuple[bytes, ...] = ()
    """The first few event ids, or hashes of long ones. The others have rows of their own."""
    seen_spilled: bool = False
    owed_to_parent: tuple[str, ...] = ()
    """Ids of the parent's signals that await a `Delivery`."""

    listed_status: str = ""
    listed_awake: bool = False

    children_gone: dict[str, int] = {}
    """How many children are no longer open ops: by their ending, or as `DETACHED_CHILD`."""
    troubled_children: tuple[int, ...] = ()
    """Ids of the first few children that failed or timed out."""

    def status(self) -> str:
        if self.phase == ENDED:
            return self.ending
        if self.suspended:
            return "SUSPENDED"
        return "CANCELLING" if self.ending and self.ending != DONE else "RUNNING"

    def has_future(self) -> bool:
        """Whether ordinary code will run again, in this run or the next."""
        return self.phase == LIVE or self.restart is not None

    def waiting_for(self) -> str | None:
        if self.phase not in RUNNING_CODE:
            return None if self.phase == ENDED else self._waiting_to_end()
        if self.stuck or self.open_counts[PARKED] or self.open_counts[UNBOUND]:
            return self.stuck or self.blocked_by
        wait = self.view.waiting_for
        if wait and self.open_counts[BACKOFF]:
            failed = _some(self.open_counts[BACKOFF], "failed action", "failed actions")
            return f"{wait}; {failed} will be tried again"
        return wait

    def _waiting_to_end(self) -> str:
        if self.phase == DRAINING and self.wants_cleanup and not any(self.open_counts):
            return "its cleanup to start"
        if self.phase == CLOSING and self.suspended:
            return "a resume, to start its next run"
        children = _some(self.open_counts[CHILD], "child", "children")
        actions = _some(self.open_counts[ACTION], "running action", "running actions")
        return f"{' and '.join(filter(None, (children, actions))) or 'its run'} to end"

    def count_child(self, how: str) -> None:
        self.children_gone[how] = self.children_gone.get(how, 0) + 1

    def count_report(self, child: int, failure: Failure | None) -> None:
        """So that a wide fan-out can be summed up without reading its children."""
        ending = _ENDING_BY_KIND.get(failure.kind, FAILED) if failure else DONE
        self.count_child(ending)
        troubled = failure is not None and ending != CANCELLED
        if troubled and len(self.troubled_children) < _MOST_TROUBLED:
            self.troubled_children += (child,)


def _some(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}" if count else ""


unpack_head = unpacker(Head)
