"""Stores that earlier versions wrote. If a change fails these tests, the change is wrong."""

import gzip
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cuebook.actors import ActorSystem, Event, NotFound, Sensitive, Status
from cuebook.actors.testing import ManualClock
from tests.robustness import stored_data
from tests.robustness.stored_data import FAN_OUT, PYTHON_VALUES, TICKS, VALUES
from tests.support.shop import ECHO

RESULTS = {
    "renewed": "new code",
    "between runs": "old code",
    "values": (VALUES, "sent", "nekot reraeB"),
    "fan": [7200] * FAN_OUT,
    "long": (28572, "sent"),
    "chart": ("taken", "success"),
    "alarm": 3600,
    "flaky": 2,
    "parked": 2,
    "held": "held",
    "released": "released",
    "to resume": "to resume",
    "to suspend": "sent",
    "impatient": "sent",
    "landed": "landed, the first time",
    "cut off": "cut off, again",
    "counter": "success",
}
CANCELLED = {"to cancel", "to terminate", "unread", "cleaned up"}


@pytest.fixture(params=["format-2"])
def store(request, tmp_path, monkeypatch):
    packed = (stored_data.FOLDER / f"{request.param}.mdb.gz").read_bytes()
    (tmp_path / "data.mdb").write_bytes(gzip.decompress(packed))
    monkeypatch.setenv(*next(iter(stored_data.SECRET_KEY.items())))
    return tmp_path


@pytest.mark.parametrize("verb", ["verify", "replay"])
def test_an_old_store_is_sound_and_replays(store, verb):
    command = [Path(sys.executable).with_name("cuebook"), verb, "--store", store]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_runs_in_an_old_store_finish(store):
    clock = ManualClock(datetime(2030, 1, 1, 1, 1, tzinfo=UTC))
    application = stored_data.application(lambda name: f"{name}, again")

    with ActorSystem(store, clock=clock, **application) as system:
        clock.advance(0)
        for key in ("held", "to suspend"):
            assert system.get(key).info().status == Status.SUSPENDED
            system.get(key).resume()
        for key in ("renewed", "between runs", "values", "long", "to suspend", "impatient"):
            system.send_to_channel(system.get(key).channel_tokens["in"], "sent")
        counter = system.get("counter")
        assert counter.send(Event(id="tick 100", kind="Tick")).delivery == "duplicate"
        assert counter.send(Event(kind="Go")).context == {"ticks": TICKS, "kept": PYTHON_VALUES}
        clock.advance(3 * 3600)

        assert {key: system.get(key).result(30) for key in RESULTS} == RESULTS
        assert {info.key for info in system.list(status=Status.CANCELLED)} == CANCELLED
        assert [info.key for info in system.list(annotations={"team": "a"})] == ["values"]
        assert "the cleanup failed" in system.get("cleaned up").info().cleanup_errors[0]
        with pytest.raises(NotFound):
            system.get("purged")
        assert system.purge(0) == len(RESULTS) + len(CANCELLED)
        assert not any(system.stats().counts.values())


def test_every_file_of_a_store_is_private_whatever_the_umask(tmp_path, monkeypatch):
    monkeypatch.delenv("CUEBOOK_SECRET_KEY", raising=False)
    path, umask = tmp_path / "store", os.umask(0)
    try:
        with ActorSystem(path) as system:
            system.start_workflow(ECHO, [Sensitive("secret")])
            modes = {each.name: each.stat().st_mode & 0o077 for each in (path, *path.iterdir())}
    finally:
        os.umask(umask)

    assert modes == dict.fromkeys(
        ["store", "data.mdb", "lock.mdb", "owner", "secret.key", "socket"], 0
    )
