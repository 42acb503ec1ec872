"""How runs, actions and sends turn out."""

from enum import StrEnum
from typing import Final

from cuebook.journal.codec import Packed
from cuebook.journal.packing import Record

WORKFLOW = "workflow"
CHART = "chart"


class Status(StrEnum):
    PENDING = "PENDING"
    """Never seen: a start is durable and running in one commit. harel programs can name it."""
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    CANCELLING = "CANCELLING"
    DONE = "DONE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMED_OUT = "TIMED_OUT"


# As they are stored. Reading a member of an enum costs as much as a call.
DONE: Final = "DONE"
FAILED: Final = "FAILED"
CANCELLED: Final = "CANCELLED"
TIMED_OUT: Final = "TIMED_OUT"
ENDINGS = frozenset({DONE, FAILED, CANCELLED, TIMED_OUT})


class Failure(Record):
    """An error as plain data."""

    kind: str
    """`failed`, `cancelled`, `timed_out`, or `unknown` for an action cut off while it ran."""
    type: str
    """A class name, such as `ValueError` or `StarlarkError`."""
    message: str
    data: Packed | None = None
    trace: str = ""
    """Where it happened, for people: place, source line, calls, and the chain through children."""

    def __str__(self) -> str:
        return self.trace or f"{self.type}: {self.message}"


def failure_from(error: Exception) -> Failure:
    """For cuebook's own errors, whose text is meant for people and holds no secret."""
    return Failure("failed", type(error).__name__, str(error))
