"""A disk that is full, or that fails to read or write."""

import logging
import os
import resource
import subprocess
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest

from cuebook.actors import ActorSystem, NotFound, Status, StoreError
from cuebook.journal.stores import LmdbBackend
from tests.robustness.processes import call_elsewhere, own_process
from tests.support.harness import Probe
from tests.support.shop import ECHO, PATIENCE_S, until

TWO_STEPS = """
load("module:probe", "hold", "note")

def main(w):
    return [gather(hold("x" * 300000))[:2], gather(note("second"))]
"""
LATE_PARENT = """
def main(w, child):
    sleep(time.second)
    return gather(w.execute_workflow(child, [7])[0])
"""


def on_small_disk(function, path, **options):
    """Call it in a private mount namespace, where `path` is a file system of 4 MB."""
    script = 'mount -t tmpfs -o size=4m small "$0" && exec "$@"'
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(path)]
    if subprocess.run(["env", *mount, "true"], capture_output=True).returncode:
        pytest.skip("no file system can be mounted here")
    call_elsewhere(function, path, under=mount, **options)


@contextmanager
def filled(path):
    with suppress(OSError):
        (path / "ballast").write_bytes(bytes(8 << 20))
    yield "the disk is full"
    (path / "ballast").unlink()


@contextmanager
def size_capped(_):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    yield "File too large"
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def ride_out(path, trouble):
    probe, log = Probe(), BufferingHandler(10_000)
    logging.getLogger("cuebook").addHandler(log)
    with ActorSystem(path / "store", modules=[probe.module]) as system:
        ended = system.start_workflow(ECHO, [7], key="ended")
        running = system.start_workflow(TWO_STEPS)
        result = running.result(block=False)
        until(lambda: probe.calls)

        with globals()[trouble](path) as words:
            probe.release()
            until(lambda: log.buffer)
            for _ in range(20):
                with pytest.raises(StoreError, match=f"cannot write to the store at .*{words}"):
                    system.start_workflow(ECHO, [1], key="refused")

            assert ended.result(PATIENCE_S) == 7
            assert running.info().status == Status.RUNNING
            assert len(running.history()) == 1
            assert len([*system.list()]) == sum(system.stats().counts.values()) == 2
            assert len(probe.calls) == 1
            assert len(log.buffer) <= 2  # LMDB has two words for a full disk.

        assert result.get(timeout=PATIENCE_S) == ["xx", "second"]
        assert len(probe.calls) == 2
        assert "store_recovered" in log.buffer[-1].getMessage()
        with pytest.raises(NotFound):
            system.get("refused")


def test_a_full_disk_refuses_writes_serves_reads_and_loses_nothing(tmp_path):
    on_small_disk(ride_out, tmp_path, trouble="filled")


def test_failing_writes_are_refused_and_work_resumes_by_itself(tmp_path):
    call_elsewhere(ride_out, tmp_path, trouble="size_capped")


def open_when_full(path):
    with ActorSystem(path / "store") as system:
        system.start_workflow(ECHO, [7], key="ended")
    (path / "store/owner").unlink()
    with filled(path):
        with ActorSystem(path / "store") as system:
            assert system.get("ended").result() == 7
        with pytest.raises(StoreError, match="the disk is full"):
            ActorSystem(path / "new")
    (path / "store/lock.mdb").unlink()  # as in a restored backup
    with filled(path), pytest.raises(StoreError, match="the disk is full"):
        ActorSystem(path / "store")
    ActorSystem(path / "store").close()
    ActorSystem(path / "new").close()


def test_opening_on_a_full_disk_reads_or_refuses_and_never_crashes(tmp_path):
    on_small_disk(open_when_full, tmp_path)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@own_process
def test_a_failed_write_of_lmdb_s_header_does_not_stop_the_store_for_good(tmp_path):
    with ActorSystem(tmp_path) as system:
        data = tmp_path / "data.mdb"
        links = [link for link in Path("/proc/self/fd").iterdir() if link.resolve() == data]
        # LMDB writes its header through a descriptor of its own, the only one that just writes.
        (header,) = [link for link in links if not link.lstat().st_mode & 0o400]
        os.dup2(os.open(data, os.O_RDONLY), int(header.name))

        with pytest.raises(StoreError, match="cannot write"):
            system.start_workflow(ECHO, [1])
        assert system.start_workflow(ECHO, [2]).result() == 2


@pytest.mark.parametrize("table", [b"h", b"b"])
def test_an_actor_is_not_blamed_for_a_read_that_failed_once(open_harness, monkeypatch, table):
    harness = open_harness()
    harness.system.start_workflow(LATE_PARENT, [ECHO], key="sleeper")
    run = harness.restart().get("sleeper")
    failures = [StoreError("cannot read the store: Input/output error")]

    def failing_once(read):
        def failing(backend, key, *rest):
            if failures and key.startswith(table):
                raise failures.pop()
            return read(backend, key, *rest)

        return failing

    monkeypatch.setattr(LmdbBackend, "get", failing_once(LmdbBackend.get))
    monkeypatch.setattr(LmdbBackend, "rows", failing_once(LmdbBackend.rows))
    harness.clock.advance(1)

    assert run.result(PATIENCE_S) == 7
    assert not failures


def test_a_log_that_cannot_be_read_back_gives_errors_and_not_old_answers(open_harness, monkeypatch):
    system = open_harness().system
    system.start_workflow(ECHO, key="in the log")
    asked = []

    def broken(*_):
        if not asked:
            asked.append(system.get("in the log", block=False))
        raise StoreError("Input/output error")

    with monkeypatch.context() as disk:
        disk.setattr(LmdbBackend, "append_frame", broken)
        disk.setattr(LmdbBackend, "frames", broken)
        with pytest.raises(StoreError):
            system.start_workflow(ECHO)
        for reply in (asked[0], system.get("in the log", block=False)):
            with pytest.raises(StoreError):
                reply.get()
    assert system.get("in the log").result() is None
