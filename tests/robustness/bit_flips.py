"""Flips one bit of a store at a time, and sorts what an owner then sees.

    python -m tests.robustness.bit_flips FLIPS_PER_PART [--large]

`--large` pads the file past the size up to which opening walks every page.
"""

import json
import os
import random
import struct
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import lmdb.verify  # noqa: F401 - once, and not in every child

from cuebook.journal.errors import StoreError
from cuebook.journal.stores import LmdbBackend, Store
from tests.robustness.forking import fork, wait

PAGE = os.sysconf("SC_PAGE_SIZE")
HARMLESS, OTHER_ERROR, REFUSED, NAMED, WRONG, WRONG_LATER = range(6)
OUTCOMES = dict(
    enumerate(["harmless", "other error", "refused", "named", "wrong", "wrong after writes"])
)
_BRANCH, _BIG_VALUE, _TABLE, _NO_PAGE = 1, 1, 2, (1 << 64) - 1


def build(path):
    """With stale pages, values on pages of their own, and commits still in the log."""
    dice, rows, store = random.Random(0), {}, Store(LmdbBackend(path))
    for commit in range(12):
        for _ in range(150 if commit < 6 else 3):
            key = b"%c%05d" % (dice.choice(b"akt"), dice.randrange(400))
            rows[key] = dice.randbytes(dice.choices([0, 8, 200, 5000], [20, 20, 20, 1])[0])
            store.put(key, rows[key])
        store.empty_log() if commit < 6 else store.commit()
    store.close()
    return rows


def parts(data):
    """The offsets of the bytes in use, by the part that they play in LMDB 0.9's file."""
    found = defaultdict(list)

    def walk(page, name=None):
        if page == _NO_PAGE:
            return
        start = page * PAGE
        flags, lower = struct.unpack_from("=HH", data, start + 10)
        found[name or "page headers"] += range(start, start + 16)
        found[name or "node pointers"] += range(start + 16, start + lower)
        for (offset,) in struct.iter_unpack("=H", data[start + 16 : start + lower]):
            size, node_flags, key_size = struct.unpack_from("=IHH", data, node := start + offset)
            value = node + 8 + key_size
            found[name or "node headers"] += range(node, node + 8)
            found[name or "keys"] += range(node + 8, value)
            if flags & _BRANCH:
                found[name or "branches"] += range(node, value)
                walk(size, name)
            elif node_flags & _BIG_VALUE:
                found[name or "node headers"] += range(value, value + 8)
                first = number_at(value) * PAGE
                found[name or "page headers"] += range(first, first + 16)
                found[name or "values"] += range(first + 16, first + 16 + size, 64)
            else:
                found[name or "values"] += range(value, value + size)
                if node_flags & _TABLE:
                    walk(number_at(value + 40))

    def number_at(offset):
        return struct.unpack_from("=Q", data, offset)[0]

    found["meta pages"] = [*range(152), *range(PAGE, PAGE + 152)]
    latest = max(0, PAGE, key=lambda meta: number_at(meta + 144))
    walk(number_at(latest + 80), "free list")
    walk(number_at(latest + 128), "main table")
    return found


def use(path, rows):
    """Read everything, write some more, and read it all again."""
    try:
        store = Store(LmdbBackend(path))
    except StoreError:
        return REFUSED
    if (outcome := read_all(store, rows)) == WRONG:
        return WRONG
    store.close()
    try:
        store = Store(LmdbBackend(path))  # The worst case is an owner that has not met the damage.
        for turn in range(3):  # Freed pages are used again from the third commit on.
            news = {b"%c%05dx" % (table, 97 * turn): bytes(300) for table in b"akt"}
            for key, value in news.items():
                store.put(key, value)
            store.empty_log()
            rows = rows | news
    except StoreError:
        return NAMED
    later = read_all(store, rows)
    return WRONG_LATER if later == WRONG else max(outcome, later)


def read_all(store, rows):
    def outcome(expected, read, *args):
        try:
            return HARMLESS if read(*args) == expected else WRONG
        except StoreError:
            return NAMED

    outcomes = {outcome(value, store.get, key) for key, value in rows.items()}
    for table in (b"a", b"k", b"t"):
        expected = sorted(row for row in rows.items() if row[0].startswith(table))
        outcomes.add(outcome(expected, store.scan, table, len(rows)))
    return max(outcomes)


def sweep(path, flips_per_part, large):
    rows, file = build(path), path / "data.mdb"
    healthy, dice, table = file.read_bytes(), random.Random(1), {}
    for part, offsets in sorted(parts(healthy).items()):
        table[part] = Counter()
        for bit in dice.sample(range(len(offsets) * 8), min(flips_per_part, len(offsets) * 8)):
            data = bytearray(healthy)
            data[offsets[bit // 8]] ^= 1 << bit % 8
            with open(file, "r+b") as damaged:
                damaged.write(data)
                damaged.truncate()
                if large:
                    damaged.truncate(8 << 20)
            table[part][OUTCOMES.get(wait(fork(use, path, rows)), "crash")] += 1
    return table


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        table = sweep(Path(directory), int(sys.argv[1]), "--large" in sys.argv)
    print(json.dumps(table, indent=2))
