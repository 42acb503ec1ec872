"""A history's entries as bytes: the time, the message, and the effects that it had."""

from collections.abc import Sequence

from cuebook.journal.effects import Effect
from cuebook.journal.messages import Mark, Message
from cuebook.journal.packing import Record, unpacker


class Entry(Record):
    time: int
    message: Message | Mark
    effects: Sequence[Effect]


unpack_entry = unpacker(Entry)
