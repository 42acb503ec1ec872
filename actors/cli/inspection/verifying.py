"""Checks a store from its pages up: their structure, each row's checksum, and each link.

The rows are read a page at a time, and a live owner can change them in between. So each page is
checked, with all that it links to, as of one commit.
"""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import NamedTuple

from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel import tables
from cuebook.actors.kernel.head import BACKOFF, CHILD, RESULTS, SIGNALS, TIMER, Head, Op
from cuebook.actors.kernel.mail import Alarm, unpack_mail
from cuebook.actors.kernel.tables import Tables, one, timer_key
from cuebook.journal.entries import unpack_entry
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.stores.records import failed_checksum

_PAGE = 128
_HISTORIES = b"h"
_BY_ACTOR = frozenset(
    {
        _HISTORIES,
        tables.AWAKE,
        tables.CHANNELS,
        tables.CHILDREN,
        tables.DETACHED,
        tables.FORMER_CODE,
        tables.HEADS,
        tables.HELD,
        tables.OPS,
        tables.SEEN,
        tables.SNAPSHOTS,
    }
)
"""The tables whose keys begin with the id of the actor that they belong to."""
_UNREADABLE = (ValueError, TypeError, LookupError)


class Fault(NamedTuple):
    problem: str
    key: str | None = None
    """Of the actor that is affected, if that can be told."""
    namespace: str | None = None


class Verifier:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._tables: Tables = reader.tables
        self._damaged: dict[bytes, None] = {}
        self._faults: dict[tuple[int | None, str], None] = {}
        self._sound_blobs: set[bytes] = set()
        self.records = 0
        self._checks: dict[bytes, Callable[[bytes, bytes], None]] = {
            tables.BLOBS: self._check_blob,
            tables.CHILDREN: self._check_pointer,
            tables.HEADS: self._check_actor,
            tables.KEYS: self._check_pointer,
            tables.LABELS: self._check_listing,
            tables.LISTING: self._check_listing,
            tables.MAILBOXES: self._check_mail,
        }

    def expected(self) -> int | None:
        """How many actors the store says it has."""
        try:
            return self._reader.actor_count()
        except StoreDamaged:
            return None

    def run(self) -> Iterator[int]:
        """Yields each actor's id when it has been checked."""
        backend = self._reader.backend
        if problems := backend.page_problems():  # LMDB could crash on these pages.
            self._faults = {(None, f"the file is damaged: {each}"): None for each in problems}
            return
        backend.on_damaged_row = self._damaged.setdefault
        after = None
        while rows := self._check_page(after):
            self.records += len(rows)
            after = rows[-1]
            for row in rows:
                if row.startswith(tables.HEADS):
                    self._attempt(row, self._check_history, _number(row))
                    yield _number(row)
        self.records += len(self._damaged)
        for row in self._damaged:
            self._faults[_owner(row), failed_checksum(row)] = None

    def faults(self) -> list[Fault]:
        names = self._names({actor for actor, _ in self._faults if actor is not None})
        return [Fault(problem, *names.get(actor, ())) for actor, problem in self._faults]

    def _check_page(self, after: bytes | None) -> list[bytes]:
        with self._reader.snapshot():
            page = self._reader.store.scan(b"", _PAGE, after)
            for row, value in page:
                self._attempt(row, self._checks.get(row[:1], self._check_belonging), row, value)
        return [row for row, _ in page]

    def _attempt(self, row: bytes, check: Callable[..., None], *args: object) -> None:
        try:
            check(*args)
        except StoreDamaged as error:
            problem = str(error).removeprefix(f"{self._reader.backend.path} is damaged: ")
            self._faults[_owner(row), problem] = None
        except _UNREADABLE as error:
            self._faults[_owner(row), f"record {row.hex()} cannot be decoded: {error}"] = None

    def _check_blob(self, row: bytes, blob: bytes) -> None:
        intact = blake2b(blob, digest_size=len(row) - 1).digest() == row[1:]
        _require(intact, f"the pinned code {row[1:].hex()} does not match its hash")

    def _check_pointer(self, row: bytes, actor: bytes) -> None:
        _require(self._exists(int.from_bytes(actor)), f"record {row.hex()} names a missing actor")
        self._check_belonging(row, actor)

    def _check_listing(self, row: bytes, _: bytes) -> None:
        self._check_pointer(row, row[-8:])

    def _check_mail(self, _: bytes, mail: bytes) -> None:
        unpack_mail(mail)

    def _check_belonging(self, row: bytes, _: bytes) -> None:
        if (actor := _owner(row)) is not None:
            _require(self._exists(actor), f"record {row.hex()} belongs to a missing actor")

    def _check_actor(self, row: bytes, _: bytes) -> None:
        head = self._reader.queries.head(_number(row))
        for digest in {head.code, head.catalogue} - self._sound_blobs:
            self._tables.blob(digest)
            self._sound_blobs.add(digest)
        if not head.parent:
            found = self._tables.root_id(head.namespace, head.key)
            _require(found == head.id, "its key does not lead to it")
            listed = self._tables.listed(head.status(), head.id - 1, 1)
            _require([each.id for each in listed] == [head.id], "it is missing from the listing")
            for label in tables.labels(head.namespace, head.annotations):
                found = self._tables.next_labelled(label, head.id - 1)
                _require(found == head.id, "a listing by namespace or annotation would miss it")
        elif not self._is_being_purged(head.id):
            found = self._tables.child_id(head.parent, head.parent_op)
            _require(found == head.id, "its parent does not list it")
        for queue in (RESULTS, SIGNALS):
            held = self._tables.rows(one(tables.HELD, head.id) + bytes([queue]))
            count = len([unpack_mail(mail) for _, mail in held]) if head.held[queue] else 0
            _require(count == head.held[queue], "some of the mail held for it is missing")
        ops = self._tables.open_ops(head, 0, len(head.ops) + head.spilled_ops + 1)
        _require(len(ops) == sum(head.open_counts), "some of what it waits for is missing")
        for number, op in ops:
            self._check_op(head, number, op)

    def _check_op(self, head: Head, number: int, op: Op) -> None:
        if op.kind == CHILD:
            _require(self._exists(op.ref), f"the child that it waits for as #{number} is missing")
        elif op.kind in (TIMER, BACKOFF) and not head.suspended and not head.sweeps:
            armed = self._reader.store.get(timer_key(op.ref, head.id, number)) is not None
            in_the_mail = (unpack_mail(mail) for _, mail in self._tables.rows(tables.MAILBOXES))
            fired = armed or (head.id, Alarm(number, op.ref)) in in_the_mail
            _require(fired, f"its timer #{number} is not armed")

    def _check_history(self, actor: int) -> None:
        if (head := self._reader.head(actor)) is not None:
            try:
                for _, entry in self._reader.entries(head, 0):
                    unpack_entry(entry)
            except LookupError:
                if self._reader.head(actor) is not None:  # or else it has just been purged
                    raise

    def _exists(self, actor: int) -> bool:
        try:
            found = self._reader.store.get(one(tables.HEADS, actor)) is not None
        except StoreDamaged:  # That is the actor's own fault, and is reported once.
            return True
        return found or self._is_being_purged(actor)

    def _is_being_purged(self, actor: int) -> bool:
        return self._reader.store.get(one(tables.PURGING, actor)) is not None

    def _names(self, actors: set[int]) -> dict[int | None, tuple[str, str]]:
        """Key and namespace. A root whose own record is damaged is still in the index of keys."""
        names: dict[int | None, tuple[str, str]] = {}
        for actor in actors:
            try:
                if (head := self._reader.head(actor)) is not None:
                    names[actor] = head.key, head.namespace
            except (StoreDamaged, *_UNREADABLE):
                continue
        if unnamed := actors - names.keys():
            for row, value in self._reader.rows(tables.KEYS):
                if (actor := int.from_bytes(value)) in unnamed:
                    namespace, _, key = row[1:].decode(errors="replace").partition("\0")
                    names[actor] = key, namespace
        return names


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise StoreDamaged(problem)


def _number(row: bytes) -> int:
    return int.from_bytes(row[1:9])


def _owner(row: bytes) -> int | None:
    return _number(row) if row[:1] in _BY_ACTOR else None
