"""Rebuilds a behaviour from its history, checking each effect against the record.

Waking an evicted actor, recovering from a crash and `cuebook replay` all come through here.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import get_args

from cuebook.actors.kernel.post import LONG_TURN_WORK
from cuebook.journal.behaviour import Behaviour, Program
from cuebook.journal.codec import unpack
from cuebook.journal.effects import Effect
from cuebook.journal.entries import RECORDS, Entry, FlatEntry, build_entry, flatten_entry
from cuebook.journal.errors import CuebookError, StoreDamaged
from cuebook.journal.messages import Continue, Message, Start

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
        return build_entry(self._feed()[0])

    def advance(self, end: int, work: int) -> bool:
        """Replay towards `end` for about `work` messages, and say whether it was reached."""
        while self.position < end and work > 0:
            work -= LONG_TURN_WORK if self._feed()[1] is Continue else 1
        return self.position == end

    def close(self) -> None:
        if self.behaviour is not None:
            self.behaviour.close()
            self.behaviour = None

    def _feed(self) -> tuple[FlatEntry, type]:
        """Recorded effects are built only if they differ, since that is most of reading one."""
        data = next(self._page, None)
        if data is None:
            self._page = iter(self._read(self.position))
            if (data := next(self._page, None)) is None:
                raise StoreDamaged(f"message {self.position} is missing from the history")
        flat = unpack(data)
        time, message = flat[0], RECORDS.build(flat[1], flat[2])
        kind = type(message)
        if kind is Start:
            self.close()
            if runs_code(message, time):
                self.behaviour = self._program_for(message).behaviour()
        if self.behaviour is not None and kind in _FOR_BEHAVIOURS:
            replayed = self.behaviour.handle(message, time)
            if flatten_entry(time, message, replayed) != [*flat]:
                self._compare(build_entry(flat).effects, replayed)
        self.position += 1
        return flat, kind

    def _compare(self, recorded: Sequence[Effect], replayed: Sequence[Effect]) -> None:
        for old, new in zip_longest(recorded, replayed):
            if type(old) is not type(new) or self._substance(old) != self._substance(new):
                raise Divergence(self.position, old, new)

    def _substance(self, effect: Effect) -> list[object]:
        """Places in the source do not count, so that code which has only moved still agrees."""
        fields = effect._asdict()
        fields.pop("line", None)
        if (failure := fields.get("failure")) is not None:
            message = failure.message if self._exact_errors else ""
            fields["failure"] = failure._replace(trace="", message=message)
        return list(fields.values())


def runs_code(start: Start, time: int) -> bool:
    """A run that starts past its deadline, or whose code would not load, aborts at once."""
    return bool(start.code) and (start.deadline is None or time < start.deadline)


def _outline(effect: Effect | None) -> str:
    if effect is None:
        return "nothing"
    return f"{type(effect).__name__} {getattr(effect, 'name', '')}".rstrip()
