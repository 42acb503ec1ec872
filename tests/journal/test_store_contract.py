"""What every store promises, over LMDB and over memory."""

import random

import pytest

from cuebook.journal.stores import LmdbBackend, MemoryBackend, Store


class Shelf:
    def __init__(self, open_backend):
        self._open_backend = open_backend
        self.store = Store(open_backend())

    def reopen(self):
        self.store.close()
        self.store = Store(self._open_backend())
        return self.store


@pytest.fixture(params=["lmdb", "memory"])
def shelf(request, tmp_path):
    memory = MemoryBackend()
    shelf = Shelf(lambda: LmdbBackend(tmp_path / "store") if request.param == "lmdb" else memory)
    yield shelf
    shelf.store.close()


def whole_history(store, actor, position=0):
    entries = []
    while page := store.history(actor, position + len(entries)):
        entries += page
    return entries


def test_committed_writes_survive_and_uncommitted_ones_do_not(shelf):
    shelf.store.put(b"k1", b"kept")
    shelf.store.append(7, 0, b"first")
    assert shelf.store.commit()
    shelf.store.put(b"k2", b"lost")
    shelf.store.delete(b"k1")
    shelf.store.append(7, 1, b"second")

    store = shelf.reopen()

    assert store.scan(b"k", 10) == [(b"k1", b"kept")]
    assert whole_history(store, 7) == [b"first"]


def test_reads_see_uncommitted_writes_until_a_rollback(shelf):
    store = shelf.store
    store.put(b"k", b"old")
    store.commit()
    store.put(b"k", b"new")
    store.append(1, 0, b"entry")
    assert (store.get(b"k"), whole_history(store, 1)) == (b"new", [b"entry"])

    store.rollback()

    assert (store.get(b"k"), whole_history(store, 1)) == (b"old", [])
    assert not store.commit()


def test_the_store_grows_past_its_first_map(shelf):
    for number in range(20):
        shelf.store.put(b"k%02d" % number, bytes([number]) * (4 << 20))
        shelf.store.commit()

    store = shelf.reopen()

    assert [store.get(b"k%02d" % number)[-1] for number in range(20)] == list(range(20))


@pytest.mark.parametrize("seed", range(3))
def test_a_store_acts_as_a_sorted_dict_and_lists_through_folds_and_restarts(shelf, seed):
    dice = random.Random(seed)
    rows, histories = {}, {actor: [] for actor in range(1, 6)}
    for _ in range(60):
        store = shelf.store
        for _ in range(dice.choice([3, 50, 1500])):
            key = b"%c%04d" % (dice.choice(b"abc"), dice.randrange(3000))
            if dice.random() < 0.4:
                store.delete(key)
                rows.pop(key, None)
            else:
                rows[key] = dice.randbytes(dice.randrange(8))
                store.put(key, rows[key])
        for actor, history in histories.items():
            if dice.random() < 0.05:
                while not store.drop_history(actor, 2):
                    pass
                history.clear()
            for _ in range(dice.randrange(20)):
                history.append(dice.randbytes(dice.choice([5, 9000])))
                store.append(actor, len(history) - 1, history[-1])
        store.commit()
        if dice.random() < 0.2:
            store = shelf.reopen()

        after, limit = b"b%04d" % dice.randrange(3000), dice.choice([1, 7, 5000])
        expected = sorted(row for row in rows.items() if after < row[0] < b"c")
        assert store.scan(b"b", limit, after) == expected[:limit]
        assert store.get(after) == rows.get(after)
        for actor, history in histories.items():
            start = dice.randrange(len(history) + 1)
            assert whole_history(store, actor, start) == history[start:]
