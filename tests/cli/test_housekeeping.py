import stat
from datetime import UTC, datetime, timedelta

import pytest

from cuebook.actors import ActorSystem, Channel, Module, Sensitive
from cuebook.actors.kernel import tables
from cuebook.actors.testing import ManualClock
from cuebook.journal.stores import LmdbBackend, Store
from tests.cli.samples import FAN_OUT, SLEEPER
from tests.support.harness import PATIENCE_S

ECHO = "def main(w, text):\n    return len(text)\n"
FOREVER = """
def leaf(w):
    sleep(time.millisecond)

def main(w):
    for _ in range(1000000):
        gather([w.execute_workflow(leaf)[0] for _ in range(20)])
"""


def test_verify_and_replay_go_on_past_damage_and_name_each_victim(cuebook, open_harness):
    harness = open_harness()
    harness.system.start_workflow(ECHO, ["first marker"], key="bad-history").result()
    harness.system.start_workflow(ECHO, ["x"], key="bad-head", namespace="night").result()
    harness.system.start_workflow(ECHO, ["y"], key="sound").result()
    harness.stop()
    assert cuebook.json("verify")["ok"]
    data = cuebook.store / "data.mdb"
    damaged = data.read_bytes().replace(b"first marker", b"first mArker")
    data.write_bytes(damaged.replace(b"\xa8bad-head\xa5night", b"\xa8bad-heAd\xa5night"))

    verified, replayed = cuebook.json("verify", exits=1), cuebook.json("replay", exits=1)

    victims = {(problem["namespace"], problem["key"]) for problem in verified["problems"]}
    assert victims == {("default", "bad-history"), ("night", "bad-head")}
    assert (replayed["actors"], len(replayed["differences"])) == (3, 2)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (tables.BLOBS, "pinned code"),
        (tables.CHILDREN, "its parent does not list it"),
        (tables.HEADS, "missing actor"),
        (tables.KEYS, "its key does not lead to it"),
        (tables.LISTING, "missing from the listing"),
        (tables.TIMERS, "is not armed"),
        (b"h", "missing from the history"),
    ],
)
def test_verify_finds_a_missing_link(cuebook, open_harness, table, problem):
    harness = open_harness()
    harness.system.start_workflow(FAN_OUT, [3, -1, 1])
    harness.settle()
    harness.stop()
    store = Store(LmdbBackend(cuebook.store))
    for row, _ in store.scan(table, 2):
        store.delete(row)
    store.commit()
    store.close()

    assert problem in cuebook("verify", exits=1).stdout


def test_verify_reports_a_file_that_is_cut_short(cuebook, open_harness):
    harness = open_harness()
    harness.system.start_workflow(FAN_OUT, [200]).result()
    harness.stop()
    data = cuebook.store / "data.mdb"
    data.write_bytes(data.read_bytes()[: data.stat().st_size // 2])

    assert "damaged" in cuebook("verify", exits=1).stdout


def test_a_busy_store_verifies_replays_and_backs_up(cuebook):
    with ActorSystem(cuebook.store) as system:
        run = system.start_workflow(FOREVER)
        verified = cuebook.json("verify")
        cuebook("backup", "copy")
        run.terminate()

    assert verified["actors"] > 1
    cuebook("verify", "--store", "copy")
    cuebook("replay", "--store", "copy")


def test_a_backup_of_a_live_store_resumes_with_its_secrets(cuebook, open_harness):
    safe = Module("safe")
    safe.action(lambda secret: len(secret.reveal()), name="measure")
    script = """
load("module:safe", "measure")

def main(w, secret, go):
    gather(go)
    return gather(measure(secret))
"""
    system = open_harness(modules=[safe]).system
    run = system.start_workflow(script, [Sensitive("hunter2"), Channel("go")], key="k")

    assert cuebook.json("backup", "copies/monday")["actors"] == 1

    copy = cuebook.folder / "copies/monday"
    assert {stat.S_IMODE(each.stat().st_mode) & 0o77 for each in (copy, *copy.iterdir())} == {0}
    assert "exists" in cuebook.refuses("backup", "copies/monday")
    with ActorSystem(copy, modules=[safe]) as restored:
        restored.send_to_channel(run.channel_tokens["go"], None)
        assert restored.get("k").result(PATIENCE_S) == 7


def test_purge_takes_only_trees_that_ended_long_enough_ago(cuebook, open_harness):
    harness = open_harness(clock=ManualClock(start=datetime.now(UTC) - timedelta(days=40)))
    harness.system.start_workflow(FAN_OUT, [3], key="old").result()
    harness.clock.advance(timedelta(days=20))
    harness.system.start_workflow(FAN_OUT, [3], key="young").result()
    harness.system.start_workflow(SLEEPER, key="running")
    harness.stop()

    assert "a number and a unit" in cuebook.refuses("purge", "--older-than", "30")
    assert "has not ended" in cuebook.refuses("purge", "running", "--dry-run")
    before = (cuebook.store / "data.mdb").read_bytes()
    assert cuebook.json("purge", "--older-than", "10d", "--dry-run")["trees"] == 2
    assert (
        cuebook("purge", "--older-than", "30d", "--dry-run").stdout == "old\nWould purge 1 tree.\n"
    )
    assert (cuebook.store / "data.mdb").read_bytes() == before
    assert cuebook("purge", "--older-than", "30d").stdout == "Purged 1 tree.\n"

    assert [run["key"] for run in cuebook.json("ls")] == ["young", "running"]
    assert cuebook.json("verify")["actors"] == 5
