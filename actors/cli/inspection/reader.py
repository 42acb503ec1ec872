"""A store, read beside its owner.

An open read transaction makes the owner's file grow. So each one here lasts for one page of
rows, and is closed before the page is handed on to whoever may block on a full pipe.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from cuebook.actors.cli.exits import blaming_the_path
from cuebook.actors.kernel.head import ENDED, Head
from cuebook.actors.kernel.queries import Queries
from cuebook.actors.kernel.requests import ListRoots, Summary
from cuebook.actors.kernel.retention import ending_of, last_ending
from cuebook.actors.kernel.tables import END_TIMES, Tables
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.stores import LmdbBackend, Store

_PAGE = 128
_FOLLOW_EVERY_S = 0.1


class Reader:
    """Use `tables` and `queries` only inside `with reader.snapshot():`, which does not nest."""

    def __init__(self, path: Path) -> None:
        with blaming_the_path():
            self.backend = LmdbBackend(path, owner=False)
        self.store = Store(self.backend)
        self.snapshot = self.store.reading
        self.tables = Tables(self.store)
        self.queries = Queries(self.tables)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def find(self, namespace: str, key: str) -> Head:
        with self.snapshot():
            return self.queries.find(namespace, key)

    def head(self, actor: int) -> Head | None:
        with self.snapshot():
            return self.tables.head(actor)

    def blob(self, digest: bytes) -> bytes:
        with self.snapshot():
            return self.tables.blob(digest)

    def actor_count(self) -> int:
        with self.snapshot():
            census = self.tables.fact("census")
        return sum(census[1].values()) if census else 0

    def roots(
        self,
        statuses: tuple[str, ...] | None = None,
        namespace: str | None = None,
        annotations: dict[str, str] | None = None,
    ) -> Iterator[Summary]:
        statuses = statuses and tuple(set(statuses))
        after = 0
        while after is not None:
            with self.snapshot():
                page, after = self.queries.answer(
                    ListRoots(statuses, namespace, annotations, after)
                )
            yield from page

    def roots_over_by(self, cutoff: int) -> Iterator[Head]:
        """Those of the trees that a purge would take, which passes over damaged ones."""
        for row, _ in self.rows(END_TIMES):
            ended, root_id = ending_of(row)
            if ended > cutoff:
                return
            root = None
            with suppress(StoreDamaged), self.snapshot():
                if (head := self.tables.head(root_id)) and last_ending(self.tables, head) == ended:
                    root = head
            if root is not None:
                yield root

    def rows(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        after = None
        while True:
            with self.snapshot():
                page = self.store.scan(prefix, _PAGE, after)
            if not page:
                return
            yield from page
            after = page[-1][0]

    def child_ids(self, parent: int) -> Iterator[int]:
        after = 0
        while True:
            with self.snapshot():
                page = self.tables.children(parent, after, _PAGE)
            yield from (child for _, child in page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def tree_ids(self, top: int) -> Iterator[int]:
        """An actor and its descendants, each parent before its children, in start order."""
        levels = [iter([top])]
        while levels:
            if (actor := next(levels[-1], None)) is None:
                levels.pop()
            else:
                yield actor
                levels.append(self.child_ids(actor))

    def history_page(self, actor: int, position: int) -> Sequence[bytes]:
        with self.snapshot():
            self.queries.head(actor)  # A history that is being purged is not a damaged one.
            return self.store.history(actor, position)

    def entries(self, head: Head, position: int) -> Iterator[tuple[int, bytes]]:
        """Each packed entry with its position, up to where the history stood in `head`."""
        while position < head.position:
            page = self.history_page(head.id, position)[: head.position - position]
            if not page:
                raise StoreDamaged(f"message {position} is missing from the history")
            yield from enumerate(page, position)
            position += len(page)

    def follow(
        self, head: Head, position: int, pause: Callable[[float], None]
    ) -> Iterator[tuple[int, bytes]]:
        """As `entries`, and then each new one, until the actor has ended."""
        while True:
            yield from self.entries(head, position)
            if head.phase == ENDED:
                return
            position = max(position, head.position)
            pause(_FOLLOW_EVERY_S)
            with self.snapshot():
                head = self.queries.head(head.id)
