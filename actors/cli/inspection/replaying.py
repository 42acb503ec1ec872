"""Replays histories with the kernel's own `Replay`, and says where each first differs."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import lru_cache, partial
from typing import NamedTuple

from cuebook.actors.api.linker import load_program
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.new_code import NewCode
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.errors import NotFound
from cuebook.actors.kernel.head import Head, unpack_head
from cuebook.actors.kernel.replay import Divergence, Replay
from cuebook.actors.kernel.tables import HEADS
from cuebook.journal.behaviour import Program
from cuebook.journal.errors import CuebookError, StoreDamaged
from cuebook.journal.stores.records import failed_checksum

_MOST_PROGRAMS = 256


class Check(NamedTuple):
    """How one actor's history replayed."""

    head: Head | None
    """`None` if its own record is damaged."""
    messages: int = 0
    """How many agreed."""
    divergence: Divergence | None = None
    error: str | None = None
    """Why it could not be replayed."""

    @property
    def agrees(self) -> bool:
        return self.divergence is None and self.error is None


class Moment(NamedTuple):
    """An actor just after one of its messages, or just after the one where replay differed."""

    head: Head
    position: int
    entry: bytes
    state: Mapping[str, object]
    divergence: Divergence | None


class Replayer:
    def __init__(self, reader: Reader, new_code: NewCode | None) -> None:
        self._reader = reader
        self._new_code = new_code
        self._pinned = lru_cache(_MOST_PROGRAMS)(lambda code: load_program(reader.blob(code)))

    def check_all(self, top: Head | None) -> Iterator[Check | None]:
        """A tree, or the whole store. `None` stands for an actor that is passed over."""
        return self._check_store() if top is None else self._check_tree(top)

    def stop_at(self, head: Head, position: int) -> Moment:
        if position >= head.position:
            raise WrongCall(f"--to {position}: {head.key} has messages 0 to {head.position - 1}")
        if self._new_code is not None and not self._new_code.replaces(head):
            raise WrongCall(f"{self._new_code.path} cannot replace {head.name}")
        divergence = None
        first = head.run_position if position >= head.run_position else 0
        with closing(self._replay(head, first)) as replay:
            try:
                _advance(replay, position + 1)
            except Divergence as found:
                divergence, position = found, found.position
            state = {} if replay.behaviour is None else replay.behaviour.inspect()
        entry = self._reader.history_page(head.id, position)[0]
        return Moment(head, position, entry, state, divergence)

    def _check_store(self) -> Iterator[Check | None]:
        damaged: list[bytes] = []
        self._reader.backend.on_damaged_row = damaged.append
        for _, head in self._reader.rows(HEADS):
            yield self._check(unpack_head(head))
        for row in dict.fromkeys(damaged):
            if row.startswith(HEADS):
                yield Check(None, error=failed_checksum(row))

    def _check_tree(self, top: Head) -> Iterator[Check | None]:
        for actor in self._reader.tree_ids(top.id):
            try:
                head = self._reader.head(actor)
            except StoreDamaged as error:
                yield Check(None, error=str(error))
            else:
                yield None if head is None else self._check(head)

    def _check(self, head: Head) -> Check | None:
        if self._new_code is not None and not self._new_code.replaces(head):
            return None
        with closing(self._replay(head, 0)) as replay:
            try:
                _advance(replay, head.position)
            except Divergence as divergence:
                return Check(head, replay.position, divergence)
            except NotFound:  # purged meanwhile
                return None
            except Exception as error:  # One history's fault must not hide the others.
                reason = str(error) if isinstance(error, CuebookError) else repr(error)
                return Check(head, replay.position, error=reason)
        return Check(head, head.position)

    def _replay(self, head: Head, first: int) -> Replay:
        read = partial(self._reader.history_page, head.id)
        if self._new_code is None:
            return Replay(read, lambda start: self._pinned(start.code), first)
        # If it will not compile, nothing goes on.
        program: Program = self._new_code.program(head, self._reader)
        return Replay(read, lambda _: program, first, exact_errors=True)


def _advance(replay: Replay, end: int) -> None:
    while replay.position < end:
        replay.step()
