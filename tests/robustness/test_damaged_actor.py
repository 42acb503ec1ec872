"""Damage to one record harms the actor that it belongs to, and says so."""

from contextlib import closing

import lmdb
import pytest

from cuebook.actors import ActorCancelled, Event, Status, StoreDamaged, definition_from_dsl
from cuebook.actors.kernel import tables
from cuebook.actors.kernel.mail import Suspend, pack_mail
from cuebook.actors.kernel.tables import one, two
from cuebook.journal.stores import LmdbBackend, Store
from tests.support.shop import ECHO, PATIENCE_S

HISTORY = b"h"
VICTIM = 1  # Ids count up.
NAPPER = "def main(w, value):\n    sleep(time.hour)\n    return value\n"
PARENT = """
def child(w):
    sleep(time.hour)

def main(w):
    gather(w.execute_workflow(child)[0])
"""
COUNTER = """
event Tick {}
machine counter {
  context { ticks: int = 0 }
  initial Counting
  state Counting {}
  from Counting to Counting on Tick set context.ticks = context.ticks + 1
}
"""


def flip_last_bits(path, prefix):
    """In the record of every row under `prefix`."""
    with lmdb.open(str(path), max_dbs=2) as env, env.begin(write=True) as transaction:
        rows = env.open_db(b"rows", transaction)
        found = [row for row in transaction.cursor(rows) if row[0].startswith(prefix)]
        assert found
        for key, record in found:
            transaction.put(key, record[:-1] + bytes([record[-1] ^ 1]), db=rows)


def damaged(harness, prefix):
    harness.stop()
    flip_last_bits(harness.path, prefix)
    return harness.restart()


@pytest.fixture
def harness(open_harness):
    harness = open_harness()
    for key in ("victim", "bystander"):
        harness.system.start_workflow(NAPPER, [key], key=key)
    return harness


def check_only_the_victim_is_harmed(harness):
    harness.clock.advance(3600)
    with pytest.raises(StoreDamaged):
        harness.get("victim").result(PATIENCE_S)
    assert harness.get("bystander").result(PATIENCE_S) == "bystander"
    assert harness.system.start_workflow(ECHO, [1]).result() == 1


@pytest.mark.parametrize("table", [tables.HEADS, HISTORY])
def test_a_damaged_head_or_history_stops_only_its_actor(harness, table):
    damaged(harness, one(table, VICTIM))

    check_only_the_victim_is_harmed(harness)


def test_damaged_mail_stops_only_its_actor(harness):
    harness.stop()
    with closing(Store(LmdbBackend(harness.path))) as store:
        store.put(two(tables.MAILBOXES, 0, VICTIM), pack_mail(VICTIM, Suspend()))
        store.empty_log()
    damaged(harness, tables.MAILBOXES)

    check_only_the_victim_is_harmed(harness)


def test_an_actor_whose_history_is_damaged_can_be_cancelled_and_purged(harness):
    victim = damaged(harness, one(HISTORY, VICTIM)).get("victim")
    harness.clock.advance(3600)
    assert "fails its checksum" in victim.info().waiting_for

    victim.cancel()

    with pytest.raises(ActorCancelled):
        victim.result()
    victim.purge()
    assert [info.key for info in harness.system.list()] == ["bystander"]


def test_a_parent_of_a_damaged_child_can_be_terminated_and_purged(open_harness):
    harness = open_harness()
    harness.system.start_workflow(PARENT, key="parent")
    harness.settle()
    parent = damaged(harness, one(tables.HEADS, 2)).get("parent")

    assert parent.terminate().status == Status.CANCELLED
    parent.purge()
    assert harness.system.start_workflow(ECHO, [1]).result() == 1


@pytest.mark.parametrize("table", [tables.TIMERS, tables.USERS])
def test_a_damaged_checksum_of_a_timer_or_a_count_of_users_harms_nobody(harness, table):
    damaged(harness, table).start_workflow(NAPPER, ["third"], key="third")
    harness.clock.advance(3600)

    for key in ("victim", "bystander", "third"):
        assert harness.get(key).result(PATIENCE_S) == key


def test_starting_the_same_code_again_mends_a_damaged_copy(harness):
    damaged(harness, tables.BLOBS).start_workflow(NAPPER, ["third"])
    harness.restart()
    harness.clock.advance(3600)

    assert harness.get("victim").result(PATIENCE_S) == "victim"


def test_a_damaged_snapshot_is_rebuilt_from_the_messages(open_harness, caplog):
    harness = open_harness(machines=[definition_from_dsl(COUNTER)])
    chart = harness.system.start_machine("counter", key="counter")
    [chart.send(Event(kind="Tick"), block=False) for _ in range(300)][-1].get()

    chart = damaged(harness, tables.SNAPSHOTS).get("counter")

    assert chart.send(Event(kind="Tick")).context == {"ticks": 301}
    assert "snapshot_unusable" in caplog.text


def test_a_store_that_is_cut_short_while_open_tells_every_caller(harness):
    waiting = harness.get("victim").result(block=False)
    harness.settle()

    (harness.path / "data.mdb").write_bytes(b"")

    for call in (lambda: harness.system.start_workflow(ECHO), harness.system.stats, waiting.get):
        with pytest.raises(StoreDamaged, match="cut short while it was open"):
            call()
