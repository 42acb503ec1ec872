"""Damage to LMDB's file as a whole."""

import os
import struct
from contextlib import closing

import lmdb
import pytest

from cuebook.journal.errors import StoreDamaged, StoreError
from cuebook.journal.stores import LmdbBackend, Store, lmdb_backend
from tests.robustness.bit_flips import PAGE, build, parts
from tests.robustness.processes import run_program
from tests.support.shop import until

_TRANSACTION_AT = 144


@pytest.fixture
def rows(tmp_path):
    return build(tmp_path)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(lmdb_backend, "_WALKED_AT_OPENING_BYTES", 0)


def test_no_flipped_bit_in_a_small_store_gives_a_wrong_answer_or_a_crash():
    table = run_program("bit_flips", 10)

    assert {name for row in table.values() for name in row} == {"harmless", "refused", "named"}


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("more_commits", range(4))
@pytest.mark.parametrize("meta", [0, PAGE])
def test_a_flipped_header_never_leads_back_to_an_older_commit(tmp_path, more_commits, meta):
    with closing(Store(LmdbBackend(tmp_path))) as store:
        for number in range(5 + more_commits):
            store.put(b"latest", latest := bytes([number]))
            store.commit()
    healthy = (tmp_path / "data.mdb").read_bytes()
    (transaction,) = struct.unpack_from("=Q", healthy, meta + _TRANSACTION_AT)

    for bit in range(5):
        data = bytearray(healthy)
        struct.pack_into("=Q", data, meta + _TRANSACTION_AT, transaction ^ 1 << bit)
        (tmp_path / "data.mdb").write_bytes(data)
        try:
            store = Store(LmdbBackend(tmp_path))
        except StoreDamaged:
            continue
        with closing(store):
            assert store.get(b"latest") == latest


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("flipped", [b"k00201", b"j00200", b"o00200"])
def test_a_row_whose_key_is_damaged_is_not_taken_for_absent(tmp_path, flipped):
    with closing(Store(LmdbBackend(tmp_path))) as store:
        for number in range(0, 400, 100):
            store.put(b"k%05d" % number, b"value")
        store.empty_log()
    data = tmp_path / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"k00200", flipped))

    with closing(Store(LmdbBackend(tmp_path))) as store:
        with pytest.raises(StoreDamaged):
            store.get(b"k00200")
        with pytest.raises(StoreDamaged):
            store.scan(b"k002", 10)
        store.put(b"k00200x", b"It could come between a search and the damage.")
        with pytest.raises(StoreDamaged):
            store.empty_log()


def test_a_small_store_whose_index_hides_a_row_is_refused(tmp_path):
    with closing(Store(LmdbBackend(tmp_path))) as store:
        for number in range(20):
            store.put(b"k%05d" % number, bytes(500))
        store.empty_log()
    data = bytearray((tmp_path / "data.mdb").read_bytes())
    data[parts(data)["branches"][-1]] -= 1  # in the last key of the one branch page
    (tmp_path / "data.mdb").write_bytes(data)

    with pytest.raises(StoreDamaged, match="its index does not lead to record"):
        LmdbBackend(tmp_path)


@pytest.mark.usefixtures("as_if_large")
def test_a_file_cut_at_any_page_is_named(tmp_path, rows):
    data = tmp_path / "data.mdb"
    for size in [*range(data.stat().st_size - PAGE, 0, -PAGE), 100]:
        os.truncate(data, size)
        try:
            store = Store(LmdbBackend(tmp_path))
        except StoreDamaged:
            continue
        with closing(store):  # Only free pages have gone.
            assert {key: store.get(key) for key in rows} == rows
    with pytest.raises(StoreDamaged):
        LmdbBackend(tmp_path)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda data: os.truncate(data, PAGE), "cut short"),
        (os.unlink, "deleted"),
        (lambda data: data.rename(data.with_name("trash")), "moved"),
    ],
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_file_that_is_cut_or_deleted_while_open_is_named(tmp_path, rows, harm, words, is_linked):
    if is_linked:
        (tmp_path / "elsewhere").mkdir()
        (tmp_path / "data.mdb").symlink_to((tmp_path / "data.mdb").rename(tmp_path / "elsewhere/d"))
    with closing(Store(LmdbBackend(tmp_path))) as store:
        until(lambda: store.rollback() or store.backend._file._linked_as_of)
        harm((tmp_path / "data.mdb").resolve())

        with pytest.raises(StoreDamaged, match=f"{words}.* while it was open"):
            store.scan(b"k", 10)
        store.put(b"new", b"")
        with pytest.raises(StoreDamaged, match=words):
            store.commit()


def test_a_directory_that_has_lost_both_of_lmdb_s_files_is_no_new_store(tmp_path, rows):
    for file in tmp_path.glob("*.mdb"):
        file.unlink()

    with pytest.raises(StoreDamaged, match="is missing"):
        LmdbBackend(tmp_path)


@pytest.mark.parametrize("version", [0, 1])
def test_a_foreign_directory_in_either_of_lmdb_s_formats_is_named(tmp_path, version):
    with lmdb.open(str(tmp_path), max_dbs=2, lib_version=version) as env:
        env.open_db(b"rows"), env.open_db(b"log")

    with pytest.raises(StoreError, match="no cuebook store"):
        LmdbBackend(tmp_path)


def test_a_copy_opens_and_goes_on(tmp_path, tmp_path_factory, rows):
    copy = tmp_path_factory.mktemp("copy")
    with closing(LmdbBackend(tmp_path, owner=False)) as reader:
        reader.copy_to(copy)

    for number in range(3):
        with closing(Store(LmdbBackend(copy))) as store:
            assert {key: store.get(key) for key in rows} == rows
            store.put(b"new", bytes(number))
            store.commit()
