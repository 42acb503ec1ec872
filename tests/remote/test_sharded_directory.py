"""The command line over a sharded store, whose shards are ordinary owners here and not Ray's."""

import shutil
from contextlib import ExitStack

import pytest

from cuebook.actors import ActorSystem, Channel, Status
from cuebook.actors.remote import layout
from tests.cli.command import Command
from tests.support import shop
from tests.support.shards import keys_on

FLOW = """
def child(w):
    return 1

def main(w, inbox):
    gather(w.execute_workflow(child)[0])
    return gather(inbox)
"""
KEYS = [next(keys_on(n % 2, f"run{n}")) for n in range(4)]


@pytest.fixture
def cuebook(tmp_path):
    command = Command(tmp_path)
    yield command
    command.stop_all()


@pytest.fixture
def system(store):
    store.mkdir()
    (store / layout.MANIFEST_FILE).write_bytes(layout.manifest_bytes(["first", "second"]))
    with ExitStack() as opened:
        for shard in layout.store_directories(store):
            opened.enter_context(ActorSystem(shard))
        system = opened.enter_context(ActorSystem.connect(store))
        for key in KEYS:
            system.start_workflow(FLOW, [Channel("inbox")], key=key)
        shop.until(lambda: system.stats().counts[Status.DONE] == len(KEYS))
        yield system


def test_reading_verbs_see_every_shard(cuebook, system):
    changed = cuebook.write("workflow.star", FLOW.replace("return 1", "return 2"))
    (child,) = system.get(KEYS[1]).children()

    assert [run["key"] for run in cuebook.json("ls")] == KEYS
    assert [(run["key"], len(run["children"])) for run in cuebook.json("tree")] == [
        (key, 1) for key in KEYS
    ]
    assert [cuebook.json("show", key)["key"] for key in (KEYS[0], child.key)] == [
        KEYS[0],
        child.key,
    ]
    assert cuebook.json("replay")["actors"] == 8
    assert len(cuebook.json("replay", "--against", changed, exits=1)["differences"]) == 4


def test_control_and_housekeeping_reach_every_shard(cuebook, system, tmp_path):
    for key in KEYS[:2]:
        assert cuebook.json("terminate", key)["status"] == "CANCELLED"

    assert cuebook.json("purge", "--older-than", "0s")["trees"] == 2
    assert cuebook.json("backup", tmp_path / "copy")["actors"] == 4
    verified = cuebook.json("verify", "--store", tmp_path / "copy")
    assert (verified["ok"], verified["actors"]) == (True, 4)


def test_a_shard_on_another_machine_is_named_and_never_passed_over(cuebook, system, store):
    shutil.move(store / "shard-1", store.with_name("elsewhere"))

    assert "shard-1 is not on this machine" in cuebook.refuses("ls")
    assert cuebook.json("show", KEYS[0])["key"] == KEYS[0]
    assert [run["key"] for run in cuebook.json("ls", "--store", store / "shard-0")] == KEYS[::2]
