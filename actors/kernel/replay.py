"""Rebuilds a behaviour from its history, checking each effect against the record.

Waking an evicted actor, recovering from a crash and `cuebook replay` all come through here.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, get_args

from msgspec.structs import asdict, replace

from cuebook.actors.kernel.post import LONG_TURN_WORK
from cuebook.journal.behaviour import Behaviour, Program
from cuebook.journal.effects import Effect
from cuebook.journal.entries import Entry, unpack_entry
from cuebook.journal.errors import CuebookError, StoreDamaged
from cuebook.journal.messages import Continue, Message, Start
from cuebook.journal.packing import pack

_FOR_BEHAVIOURS = frozenset(get_args(Message))


class Divergence(CuebookError):
    """Replayed code did something other than what the history records."""

    def __init__(self, position: int, recorded: Effect | None, replayed: Effect | None) -> None:
        self.position = position
        self.recorded = recorded
        self.replayed = replayed
        super().__init__(
            f"replay differs at message {position}: "
            f"recorded {_outline(recorded)}, replayed {_outline(replayed)}"
        )


class Replay:
    """Feeds one actor's entries to its behaviour, from a run's start or from a snapshot.

    An error's wording counts only with `exact_errors`, for trying new code. Otherwise a release
    that rewords one would keep a failed run from its cleanup.
    """

    def __init__(
        self,
        read: Callable[[int], Sequence[bytes]],
        program_for: Callable[[Start], Program],
        position: int,
        behaviour: Behaviour | None = None,
        *,
        exact_errors: bool = False,
    ) -> None:
        self._exact_errors = exact_errors
        self._read = read
        self._program_for = program_for
        self._page: Iterator[bytes] = iter(())
        self.position = position
        """Of the next entry."""
        self.behaviour = behaviour

    def step(self) -> Entry:
        data = next(self._page, None)
        if data is None:
            self._page = iter(self._read(self.position))
            if (data := next(self._page, None)) is None:
                raise StoreDamaged(f"message {self.position} is missing from the history")
        entry = unpack_entry(data)
        message: Any = entry.message
        if type(message) is Start:
            self.close()
            if runs_code(message, entry.time):
                self.behaviour = self._program_for(message).behaviour()
        if self.behaviour is not None and type(message) in _FOR_BEHAVIOURS:
            replayed = self.behaviour.handle(message, entry.time)
            if replayed != entry.effects:
                self._compare(entry.effects, replayed)
        self.position += 1
        return entry

    def advance(self, end: int, work: int) -> bool:
        """Replay towards `end` for about `work` messages, and say whether it was reached."""
        while self.position < end and work > 0:
            work -= LONG_TURN_WORK if type(self.step().message) is Continue else 1
        return self.position == end

    def close(self) -> None:
        if self.behaviour is not None:
            self.behaviour.close()
            self.behaviour = None

    def _compare(self, recorded: Sequence[Effect], replayed: Sequence[Effect]) -> None:
        for old, new in zip_longest(recorded, replayed):
            if type(old) is not type(new) or self._substance(old) != self._substance(new):
                raise Divergence(self.position, old, new)

    def _substance(self, effect: Effect) -> bytes:
        """Places in the source do not count, so that code which has only moved still agrees."""
        fields = asdict(effect)
        fields.pop("line", None)
        if (failure := fields.get("failure")) is not None:
            message = failure.message if self._exact_errors else ""
            fields["failure"] = replace(failure, trace="", message=message)
        return pack(fields)


def runs_code(start: Start, time: int) -> bool:
    """A run that starts past its deadline, or whose code would not load, aborts at once."""
    return bool(start.code) and (start.deadline is None or time < start.deadline)


def _outline(effect: Effect | None) -> str:
    if effect is None:
        return "nothing"
    return f"{type(effect).__name__} {getattr(effect, 'name', '')}".rstrip()
