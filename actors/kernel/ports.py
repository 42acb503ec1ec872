"""What a shard is given from outside, so that one seed can drive the real kernel."""

from collections.abc import Callable, Mapping
from threading import Lock
from types import TracebackType
from typing import TYPE_CHECKING, Any, Protocol

from cuebook.actors.kernel.head import Head, Op
from cuebook.actors.kernel.mail import Attempted
from cuebook.journal.behaviour import Program
from cuebook.journal.codec import Packed
from cuebook.journal.effects import StartChild
from cuebook.journal.packing import Record

if TYPE_CHECKING:
    from cuebook.actors.kernel.tickets import Ticket

Clock = Callable[[], int]
"""Nanoseconds since the Unix epoch."""
Randomness = Callable[[int], bytes]
ReadBlob = Callable[[bytes], bytes]


class ReplyTo(Protocol):
    """The half of a `pykka.Future` that the shard uses. Only the first answer counts."""

    def done(self) -> bool: ...

    def set(self, value: Any = None) -> None: ...

    def set_exception(
        self, exc_info: tuple[type[BaseException], BaseException, TracebackType | None]
    ) -> None: ...


def fail(reply_to: ReplyTo | None, error: BaseException) -> None:
    if reply_to is not None:
        reply_to.set_exception((type(error), error, None))


class Envelope(Protocol):
    message: Any
    reply_to: Any
    """A `ReplyTo`, or `None`."""


class Pinned(Record):
    """Code by its hash, with whatever the store may not have yet."""

    code: bytes
    catalogue: bytes
    registered_as: str
    blobs: Mapping[bytes, bytes]


class Linker(Protocol):
    """Turns names and source into pinned code, and that into programs. Raises `CuebookError`."""

    def program(self, code: bytes, read: ReadBlob) -> Program: ...

    def link(self, catalogue: bytes, child: StartChild, read: ReadBlob) -> Pinned: ...

    def parts(self, catalogue: bytes) -> list[bytes]:
        """The hashes that a catalogue's blob lists."""

    def latest(self, language: str, name: str) -> Pinned | None:
        """What is registered under `name` now."""


class Flight:
    """One attempt at an action, shared between the shard and whichever thread runs it."""

    __slots__ = (
        "_claim",
        "actor",
        "args",
        "attempt",
        "binding",
        "cancelled",
        "cause",
        "code",
        "context",
        "head",
        "heir",
        "interrupt",
        "interrupted",
        "landed",
        "name",
        "op",
        "program_name",
        "root",
        "run",
        "step",
        "timeout_due",
        "timeout_ns",
        "withdrawn",
    )

    def __init__(self, head: Head, number: int, op: Op) -> None:
        self.head = head
        """For the log. Other threads may read only what never changes in it."""
        self.actor = head.id
        self.root = head.root
        self.run = head.run
        self.code = head.code
        self.program_name = head.name
        self.op = number
        self.name = op.name
        self.args = op.args
        self.step = op.step
        self.attempt = op.attempt
        self.context: Packed | None = None
        """A chart's, as of the commit that launches the flight."""

        # The runner's, from `bind` on.
        self.binding: Any = None
        self.timeout_ns: int | None = None
        self.interrupt: Callable[[], object] | None = None

        # The shard's. The action may read `cancelled`.
        self.cancelled = False
        self.interrupted = False
        self.withdrawn = False
        self.heir: int | None = None
        """If it was given up on and still runs: the actor whose cleanup waits for it."""
        self.landed: Attempted | None = None
        self.timeout_due: int | None = None
        self.cause: Ticket | None = None

        self._claim = Lock()

    def claim(self) -> bool:
        """True for one caller only: the runner to start it, or the shard to withdraw it."""
        return self._claim.acquire(False)


class ActionRunner(Protocol):
    """Runs flights elsewhere, and sends the shard `Began` (if timed) and then `Landed`.

    Every method is called on the shard's thread, and must not block.
    """

    def bind(self, flight: Flight) -> bool:
        """Find the action, if it is registered."""

    def launch(self, flights: list[Flight]) -> None:
        """Their requests are durable. Start each that can still be claimed."""

    def timed_out(self, flight: Flight) -> Attempted:
        """The outcome of an attempt that overran."""
