import os
import subprocess
import sys

import lmdb
import pytest

from cuebook.journal.errors import StoreBusy, StoreDamaged, StoreError
from cuebook.journal.stores import LmdbBackend, Store, lmdb_backend


@pytest.fixture
def path(tmp_path):
    store = Store(LmdbBackend(tmp_path / "store"))
    store.put(b"key", b"precious" * 5000)
    store.commit()
    store.close()
    return tmp_path / "store"


def test_a_second_owner_is_told_who_the_first_is(path):
    first = LmdbBackend(path)

    with pytest.raises(StoreBusy, match=f"process {os.getpid()}"):
        LmdbBackend(path)
    first.close()
    LmdbBackend(path).close()


def test_a_reader_in_another_process_sees_each_commit_beside_the_owner(path):
    program = """
import pathlib, sys
from cuebook.journal.stores import LmdbBackend, Store
store = Store(LmdbBackend(pathlib.Path(sys.argv[1]), owner=False))
for _ in sys.stdin:
    with store.reading():
        print(len(store.get(b"key")), flush=True)
"""
    owner = Store(LmdbBackend(path))
    command = [sys.executable, "-c", program, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        for size in (1, 5 << 20, 2, 70 << 20):  # a frame, a fold, a frame, a larger map
            owner.put(b"key", bytes(size))
            owner.commit()
            reader.stdin.write(b"\n")
            reader.stdin.flush()
            assert int(reader.stdout.readline()) == size
    owner.close()


def test_a_reader_never_creates_a_store(tmp_path):
    with pytest.raises(StoreError, match="there is no cuebook store at"):
        LmdbBackend(tmp_path / "nothing", owner=False)
    assert list(tmp_path.iterdir()) == []


def test_a_flipped_bit_in_a_record_is_called_damage(path):
    data = path / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"precious", b"prucious", 1))

    with pytest.raises(StoreDamaged, match="checksum"):
        Store(LmdbBackend(path))


@pytest.mark.parametrize(("size", "words"), [(0, "is empty"), (3 * 4096, "cut short")])
def test_a_truncated_file_is_called_damage(path, size, words):
    os.truncate(path / "data.mdb", size)

    with pytest.raises(StoreDamaged, match=words):
        LmdbBackend(path)


def test_a_deleted_data_file_does_not_become_a_new_store(path):
    (path / "data.mdb").unlink()

    with pytest.raises(StoreDamaged, match="is missing"):
        LmdbBackend(path)


def test_another_program_s_lmdb_directory_is_left_alone(tmp_path):
    with lmdb.open(str(tmp_path)) as env, env.begin(write=True) as transaction:
        transaction.put(b"theirs", b"1")
    before = (tmp_path / "data.mdb").read_bytes()

    with pytest.raises(StoreError, match="no cuebook store"):
        LmdbBackend(tmp_path)
    assert (tmp_path / "data.mdb").read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["data.mdb", "lock.mdb"]


@pytest.mark.parametrize(("other", "advice"), [(99, ": upgrade it"), (1, "")])
def test_another_format_is_refused(tmp_path, monkeypatch, other, advice):
    with monkeypatch.context() as release:
        release.setattr(lmdb_backend, "FORMAT", other)
        LmdbBackend(tmp_path).close()

    with pytest.raises(
        StoreError, match=rf"has format {other}, and this cuebook reads \d+{advice}$"
    ):
        LmdbBackend(tmp_path)


def test_the_files_are_private_to_their_user(path):
    assert [each for each in (path, *path.iterdir()) if each.stat().st_mode & 0o077] == []
