"""Every row that the kernel keeps in a store. A key is a letter, then big-endian numbers."""

from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from operator import itemgetter
from struct import Struct
from typing import Any, NamedTuple

from msgspec.structs import replace

from cuebook.actors.kernel.head import ACTION, DRAINING, UNBOUND, Head, Op, unpack_head
from cuebook.actors.kernel.mail import pack_mail, unpack_mail
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.outcomes import ENDINGS
from cuebook.journal.packing import pack, unpack, unpacker
from cuebook.journal.stores import Store

HEADS = b"a"  # actor: its head
BLOBS = b"b"  # hash: pinned code, or a catalogue
CHILDREN = b"c"  # parent, op: the child's id, for every child ever started
DETACHED = b"d"  # root, actor: a detached member of the tree that has not ended
SEEN = b"e"  # actor, an event id or its hash
END_TIMES = b"f"  # time, root: the root ended then, or the last of its detached members
LAST_DETACHED_END = b"g"  # root: that time
CALLERS = b"i"  # another process: the number of its last request, and the time
FORMER_CODE = b"j"  # actor, hash: what an earlier run of it ran
KEYS = b"k"  # namespace, key: a root's id
LISTING = b"l"  # status, root: what `list` filters by
MAILBOXES = b"m"  # number, actor: mail that has been sent and not yet handled
CHANNELS = b"n"  # actor, position of the run's start, name
OPS = b"o"  # actor, op: an open op that is not in the head
PURGING = b"p"  # actor: unreachable, and still to be deleted
HELD = b"q"  # actor, queue and number: held mail
LABELS = b"r"  # hash of an annotation or a namespace, root: a root that has it
SNAPSHOTS = b"s"  # actor: a position, and the behaviour's state there
TIMERS = b"t"  # due, actor, op
USERS = b"u"  # hash: how many actors and catalogues use that blob
PARTS = b"v"  # hash of a catalogue: the hashes that it lists
AWAKE = b"w"  # actor: it needs attention when the store is opened
FACTS = b"z"  # name: one of the store's few global values

one = Struct(">cQ").pack
two = Struct(">cQQ").pack
_timer = Struct(">cQQq")
_unpack_op = unpacker(Op)

_INLINE_OPS = 16
_INLINE_ARGS_BYTES = 512
_INLINE_SEEN = 4
_PAGE = 1024
_LONGEST_KEY = 511
LATEST_TIME = (1 << 63) - 1


class Timer(NamedTuple):
    due: int
    actor: int
    op: int


class Listed(NamedTuple):
    id: int
    namespace: str
    annotations: dict[str, str]
    created: int
    ended: int | None


class Tables:
    """Typed access to a `Store`, for its owner and for readers alike."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def fact(self, name: str) -> Any:
        data = self.store.get(FACTS + name.encode())
        return None if data is None else unpack(data)

    def put_fact(self, name: str, value: object) -> None:
        self.store.put(FACTS + name.encode(), pack(value))

    def head(self, actor: int) -> Head | None:
        data = self.store.get(one(HEADS, actor))
        return None if data is None else unpack_head(data)

    def save_head(self, head: Head, counts: dict[str, int]) -> None:
        """Write the head, and bring the indexes that derive from it up to date."""
        if (status := head.status()) != head.listed_status:
            if head.listed_status:
                self.unlist(head, counts)
            counts[status] += 1
            head.listed_status = status
            if not head.parent:
                listed = head.namespace, head.annotations, head.created, head.ended
                self.store.put(_listing_prefix(status) + head.id.to_bytes(8), pack(listed))
        ops = head.open_counts
        awake = ops[ACTION] + ops[UNBOUND] > 0 or head.stuck is not None or head.phase == DRAINING
        if awake is not head.listed_awake:
            head.listed_awake = awake
            self.set_flag(one(AWAKE, head.id), awake)
        self.store.put(one(HEADS, head.id), pack(head))

    def unlist(self, head: Head, counts: dict[str, int]) -> None:
        if head.listed_status:
            counts[head.listed_status] -= 1
            if not head.parent:
                self.store.delete(_listing_prefix(head.listed_status) + head.id.to_bytes(8))
            head.listed_status = ""

    def listed(self, status: str, after: int, limit: int) -> list[Listed]:
        prefix = _listing_prefix(status)
        rows = self.store.scan(prefix, limit, prefix + after.to_bytes(8))
        return [Listed(int.from_bytes(key[-8:]), *unpack(value)) for key, value in rows]

    def set_flag(self, key: bytes, present: bool) -> None:
        if present:
            self.store.put(key, b"")
        else:
            self.store.delete(key)

    def rows(self, prefix: bytes, *, salvage: bool = False) -> Iterator[tuple[bytes, bytes]]:
        after, scan = None, self.store.salvage if salvage else self.store.scan
        while page := scan(prefix, _PAGE, after):
            yield from page
            after = page[-1][0]

    def root_id(self, namespace: str, key: str) -> int | None:
        row = root_key(namespace, key)
        data = self.store.get(row) if len(row) <= _LONGEST_KEY else None
        return None if data is None else int.from_bytes(data)

    def put_root_id(self, head: Head) -> None:
        self.store.put(root_key(head.namespace, head.key), head.id.to_bytes(8))
        for label in labels(head.namespace, head.annotations):
            self.store.put(label + head.id.to_bytes(8), b"")

    def drop_root_id(self, head: Head) -> None:
        self.store.delete(root_key(head.namespace, head.key))
        for label in labels(head.namespace, head.annotations):
            self.store.delete(label + head.id.to_bytes(8))

    def next_labelled(self, label: bytes, after: int) -> int | None:
        rows = self.store.scan(label, 1, label + after.to_bytes(8))
        return int.from_bytes(rows[0][0][-8:]) if rows else None

    def child_id(self, parent: int, op: int) -> int | None:
        data = self.store.get(two(CHILDREN, parent, op))
        return None if data is None else int.from_bytes(data)

    def put_child_id(self, head: Head) -> None:
        self.store.put(two(CHILDREN, head.parent, head.parent_op), head.id.to_bytes(8))

    def children(self, parent: int, after_op: int, limit: int) -> list[tuple[int, int]]:
        """`(op, child id)` in start order."""
        rows = self.store.scan(one(CHILDREN, parent), limit, two(CHILDREN, parent, after_op))
        return [(int.from_bytes(key[9:]), int.from_bytes(value)) for key, value in rows]

    def tree_has_ended(self, root: Head) -> bool:
        return root.status() in ENDINGS and not self.store.scan(one(DETACHED, root.id), 1)

    def blob(self, digest: bytes) -> bytes:
        data = self.store.get(BLOBS + digest)
        if data is None:
            raise StoreDamaged(f"the pinned code {digest.hex()} is missing")
        return data

    def op(self, head: Head, number: int) -> Op | None:
        op = head.ops.get(number)
        if op is None and head.spilled_ops:
            data = self.store.get(two(OPS, head.id, number))
            return None if data is None else _unpack_op(data)
        return op

    def open_op(self, head: Head, number: int, op: Op) -> None:
        head.open_counts[op.kind] += 1
        if number >= head.next_op:
            head.next_op = number + 1
        if len(head.ops) < _INLINE_OPS and len(op.args) <= _INLINE_ARGS_BYTES:
            head.ops[number] = op
        else:
            head.spilled_ops += 1
            self.store.put(two(OPS, head.id, number), pack(op))

    def close_op(self, head: Head, number: int, op: Op) -> None:
        head.open_counts[op.kind] -= 1
        if head.ops.pop(number, None) is None:
            head.spilled_ops -= 1
            self.store.delete(two(OPS, head.id, number))

    def change_op(self, head: Head, number: int, op: Op, **changes: Any) -> Op:
        changed = replace(op, **changes)
        self.close_op(head, number, op)
        self.open_op(head, number, changed)
        return changed

    def open_ops(self, head: Head, after: int, limit: int) -> list[tuple[int, Op]]:
        found = [(number, op) for number, op in head.ops.items() if number > after]
        if head.spilled_ops:
            rows = self.store.scan(one(OPS, head.id), limit, two(OPS, head.id, after))
            found += [(int.from_bytes(key[9:]), _unpack_op(value)) for key, value in rows]
        return sorted(found, key=itemgetter(0))[:limit]

    def has_seen(self, head: Head, event_id: str) -> bool:
        mark = _short_form(event_id)
        return mark in head.seen or (
            head.seen_spilled and self.store.get(one(SEEN, head.id) + mark) is not None
        )

    def set_seen(self, head: Head, event_id: str, seen: bool) -> None:
        mark = _short_form(event_id)
        if seen and len(head.seen) < _INLINE_SEEN:
            head.seen += (mark,)
        elif mark in head.seen:
            head.seen = tuple(other for other in head.seen if other != mark)
        else:
            head.seen_spilled = True
            self.set_flag(one(SEEN, head.id) + mark, seen)

    def hold(self, head: Head, queue: int, message: object) -> None:
        number = head.held_first[queue] + head.held[queue]
        self.store.put(_held_key(head, queue, number), pack_mail(head.id, message))
        head.held = _added(head.held, queue, 1)

    def first_held(self, head: Head, queue: int) -> Any:
        data = self.store.get(_held_key(head, queue, head.held_first[queue]))
        if data is None:
            raise StoreDamaged(f"mail held for {head.key} is missing")
        return unpack_mail(data)[1]

    def drop_first_held(self, head: Head, queue: int) -> None:
        self.store.delete(_held_key(head, queue, head.held_first[queue]))
        head.held_first = _added(head.held_first, queue, 1)
        head.held = _added(head.held, queue, -1)

    def open_channel(self, head: Head, name: str) -> None:
        self.store.put(two(CHANNELS, head.id, head.run_position) + _short_form(name), pack(name))

    def channels(self, head: Head) -> list[str]:
        rows = self.rows(two(CHANNELS, head.id, head.run_position))
        return sorted(unpack(name) for _, name in rows)

    def snapshot(self, actor: int) -> tuple[int, bytes] | None:
        data = self.store.get(one(SNAPSHOTS, actor))
        return None if data is None else unpack(data)

    def put_snapshot(self, head: Head, state: bytes) -> None:
        self.store.put(one(SNAPSHOTS, head.id), pack((head.position, state)))

    def timers(self, limit: int, after: Timer | None = None) -> list[Timer]:
        rows = self.store.scan(TIMERS, limit, after and timer_key(*after))
        return [Timer(*_timer.unpack(key)[1:]) for key, _ in rows]


def root_key(namespace: str, key: str) -> bytes:
    return KEYS + f"{namespace}\0{key}".encode("utf-8", "surrogatepass")


def labels(namespace: str | None, annotations: dict[str, str]) -> list[bytes]:
    """The default namespace has none, so that a plain start writes no more rows."""
    named = [] if namespace in (None, "default") else [namespace]
    if not (named or annotations):
        return []
    return [
        LABELS + blake2b(pack(it), digest_size=8).digest() for it in (*named, *annotations.items())
    ]


def timer_key(due: int, actor: int, op: int) -> bytes:
    return _timer.pack(TIMERS, min(max(due, 0), LATEST_TIME), actor, op)


@cache
def _listing_prefix(status: str) -> bytes:
    return b"%b%b\0" % (LISTING, status.encode())


def _added(counts: tuple[int, ...], index: int, change: int) -> tuple[int, ...]:
    return *counts[:index], counts[index] + change, *counts[index + 1 :]


def _held_key(head: Head, queue: int, number: int) -> bytes:
    return two(HELD, head.id, queue << 56 | number)


def _short_form(text: str) -> bytes:
    """To go in a key: the text, or else a hash that is longer than any such text."""
    data = text.encode("utf-8", "surrogatepass")
    return data if len(data) <= 32 else blake2b(data, digest_size=33).digest()
