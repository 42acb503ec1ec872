"""The kernel's own mail. It is as durable as any message, but only its outcome is journaled."""

from typing import Any, NamedTuple

from cuebook.journal.codec import Packed, pack, unpack
from cuebook.journal.entries import RECORDS, RecordTypes
from cuebook.journal.outcomes import Failure


class Cancel(NamedTuple):
    reason: Packed | None = None
    text: str = ""
    """The reason in words, for the error."""
    from_parent: bool = False


class Terminate(NamedTuple):
    dismiss_failure: bool = False
    """Also relabel an actor that has ended `FAILED` as `CANCELLED`."""


class Suspend(NamedTuple):
    pass


class Resume(NamedTuple):
    pass


class Redrive(NamedTuple):
    """Try parked actions again, here and in bound descendants."""


class Recover(NamedTuple):
    """Start again whatever only memory knew of, for the ops after this one.

    It is never stored. Each opening sends it afresh, behind the results that are in the mail.
    """

    after_op: int = 0


class Alarm(NamedTuple):
    op: int
    due: int


class Attempted(NamedTuple):
    """One attempt at an action has ended."""

    op: int
    attempt: int
    value: Packed | None
    failure: Failure | None = None
    retry_in_ns: int | None = None
    park: bool = False


class Sweep(NamedTuple):
    """The next slice of a walk over the open ops."""

    purpose: str
    after_op: int


class Release(NamedTuple):
    """Go on: with waking the behaviour, with giving it held mail, or with ending."""


class NextRun(NamedTuple):
    pass


Control = Cancel | Terminate | Suspend | Resume | Redrive

# The tags are stored: never change or reuse one.
MAIL = RecordTypes(
    RECORDS.types
    | {
        64: Cancel,
        65: Terminate,
        66: Suspend,
        67: Resume,
        68: Redrive,
        70: Alarm,
        71: Attempted,
        72: Sweep,
        73: Release,
        74: NextRun,
    }
)


def pack_mail(actor: int, message: object) -> bytes:
    return pack((actor, MAIL.tags[type(message)], message))


def unpack_mail(data: bytes) -> tuple[int, Any]:
    actor, tag, fields = unpack(data)
    return actor, MAIL.build(tag, fields)
