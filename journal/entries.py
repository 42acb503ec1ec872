"""A history's entries as bytes: the time, the message, and the effects that it had."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cuebook.journal import effects, messages
from cuebook.journal.codec import pack, unpack
from cuebook.journal.effects import Effect
from cuebook.journal.messages import Mark, Message
from cuebook.journal.outcomes import Failure

FlatEntry = Sequence[Any]
"""As stored: the time, and then a tag and fields for the message and for each effect."""


class Entry(NamedTuple):
    time: int
    message: Message | Mark
    effects: Sequence[Effect]


class RecordTypes:
    """Named tuples under fixed tags. A field called `failure` holds a `Failure` or `None`."""

    def __init__(self, types: dict[int, Any]) -> None:
        self.types = types
        self.tags = {kind: tag for tag, kind in types.items()}
        self._readers = {
            tag: (kind, kind._fields.index("failure") if "failure" in kind._fields else None)
            for tag, kind in types.items()
        }

    def build(self, tag: int, fields: Sequence[Any]) -> Any:
        kind, at = self._readers[tag]
        if at is not None and fields[at] is not None:
            return kind(*fields[:at], Failure(*fields[at]), *fields[at + 1 :])
        return kind(*fields)


# The tags are stored: never change or reuse one. The kernel's own mail has 64 and up.
RECORDS = RecordTypes(
    {
        0: messages.Start,
        1: messages.Signal,
        2: messages.ChannelValue,
        3: messages.Resolved,
        4: messages.Fired,
        5: messages.Note,
        6: messages.Continue,
        7: messages.Abort,
        8: messages.Cleanup,
        16: messages.Retrying,
        17: messages.Late,
        18: messages.Unread,
        19: messages.Controlled,
        20: messages.Ended,
        32: effects.CallAction,
        33: effects.StartChild,
        34: effects.SetTimer,
        35: effects.CancelOp,
        36: effects.Tell,
        37: effects.SendSignal,
        38: effects.Delivery,
        39: effects.OpenChannel,
        40: effects.Print,
        41: effects.ExpectCleanup,
        42: effects.CleanupFailed,
        43: effects.Yield,
        44: effects.Finish,
        45: effects.Restart,
    }
)


def flatten_entry(time: int, message: Message | Mark, caused: Sequence[Effect]) -> FlatEntry:
    tags = RECORDS.tags
    flat: list[object] = [time, tags[type(message)], message]
    for effect in caused:
        flat += tags[type(effect)], effect
    return flat


def build_entry(flat: FlatEntry) -> Entry:
    build = RECORDS.build
    caused = [build(flat[at], flat[at + 1]) for at in range(3, len(flat), 2)]
    return Entry(flat[0], build(flat[1], flat[2]), caused)


def pack_entry(time: int, message: Message | Mark, caused: Sequence[Effect]) -> bytes:
    return pack(flatten_entry(time, message, caused))


def unpack_entry(data: bytes) -> Entry:
    return build_entry(unpack(data))
