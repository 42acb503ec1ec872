"""The kernel's own mail. It is as durable as any message, but only its outcome is journaled.

The tags are stored: never change or reuse one.
"""

from cuebook.journal.codec import Packed
from cuebook.journal.messages import Late, Message
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Record, pack, unpacker


class Cancel(Record, tag=64):
    reason: Packed | None = None
    text: str = ""
    """The reason in words, for the error."""
    from_parent: bool = False


class Terminate(Record, tag=65):
    dismiss_failure: bool = False
    """Also relabel an actor that has ended `FAILED` as `CANCELLED`."""


class Suspend(Record, tag=66):
    pass


class Resume(Record, tag=67):
    pass


class Redrive(Record, tag=68):
    """Try parked actions again, here and in bound descendants."""


class Recover(Record):
    """Start again whatever only memory knew of, for the ops after this one.

    It is never stored. Each opening sends it afresh, behind the results that are in the mail.
    """

    after_op: int = 0


class Alarm(Record, tag=70):
    op: int
    due: int


class Attempted(Record, tag=71):
    """One attempt at an action has ended."""

    op: int
    attempt: int
    value: Packed | None
    failure: Failure | None = None
    retry_in_ns: int | None = None
    park: bool = False


class Sweep(Record, tag=72):
    """The next slice of a walk over the open ops."""

    purpose: str
    after_op: int


class Release(Record, tag=73):
    """Go on: with waking the behaviour, with giving it held mail, or with ending."""


class NextRun(Record, tag=74):
    pass


Control = Cancel | Terminate | Suspend | Resume | Redrive

Stored = Message | Late | Control | Alarm | Attempted | Sweep | Release | NextRun
"""All that a mailbox can keep in the store."""


def pack_mail(actor: int, message: object) -> bytes:
    return pack((actor, message))


unpack_mail = unpacker(tuple[int, Stored])
