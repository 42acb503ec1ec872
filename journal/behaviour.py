"""All that the kernel knows of a language."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from cuebook.journal.codec import Packed
from cuebook.journal.effects import Effect
from cuebook.journal.messages import Message
from cuebook.journal.packing import Record


class View(Record):
    """What callers see of a behaviour. It is stored, so that looking never wakes one."""

    waiting_for: str | None = None
    """One short line, such as `2 of 200 children (deploy.star:14)`."""
    data: Packed | None = None
    """A chart's context, or a workflow's progress."""
    active_path: str | None = None
    outcome: str | None = None
    deferred: int = 0
    """How many events a chart holds."""


class Wait(NamedTuple):
    """A promise that lets the kernel journal results without waking an evicted behaviour.

    No `Resolved` gives any effect or changes the view, until `needed` of `ops` have resolved or,
    with `ends_on_failure`, one of them fails.
    """

    ops: Collection[int]
    needed: int
    ends_on_failure: bool


class Behaviour(Protocol):
    """One run's state: a fold over its messages. It does no I/O and reads no clock.

    One thread makes, uses and closes it. The same calls are made live and on replay, except that
    only `handle` may change what later calls return.
    """

    busy: bool
    """While true, the kernel keeps `Signal`s back, in order. Every other message still arrives."""

    def handle(self, message: Message, now: int) -> Sequence[Effect]:
        """One turn, bounded by counts. `now` never runs backwards.

        Users' errors become `Finish(FAILED)`. A raise is a bug: the actor waits until it is fixed.
        """

    def view(self) -> View:
        """Called at each commit that touches the actor, so it must be cheap."""

    def wait(self) -> Wait | None:
        """Called before eviction. `None` means that any message may matter."""

    def snapshot(self) -> bytes | None:
        """The whole state, or `None` if only replay can rebuild it just now."""

    def held_bytes(self) -> int:
        """Roughly how much memory eviction would free."""

    def inspect(self) -> Mapping[str, object]:
        """The state for a debugger, as JSON-like data with no secret in it."""

    def close(self) -> None:
        """Free what the garbage collector cannot."""


class Program(Protocol):
    """Pinned code, ready to run. It is immutable, and threads share it."""

    @property
    def language(self) -> str: ...

    @property
    def name(self) -> str:
        """The script's file name, or the machine's name."""

    def behaviour(self, snapshot: bytes | None = None) -> Behaviour:
        """A behaviour that awaits its `Start`, or goes on from a snapshot."""

    def check_start(self, args: Packed, kwargs: Packed) -> None:
        """Raise a `CuebookError` if a root cannot start with these."""

    def check_signal(self, entry: str, kind: str, data: Packed) -> None:
        """Raise a `CuebookError` if an actor at `entry` must refuse this event in any state."""


class ModuleSpec(NamedTuple):
    """What a script can load from a module, without the Python behind it."""

    actions: tuple[str, ...]
    constants: Mapping[str, Packed]
    files: Mapping[str, str]
