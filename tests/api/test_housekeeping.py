"""Purging by age, in the foreground and as retention."""

from datetime import timedelta

import pykka
import pytest

from cuebook.actors import ActorSystem, BadArgument, Channel, Event, NotFound, Status
from cuebook.actors.kernel import tables
from cuebook.journal.stores import LmdbBackend, Store
from tests.support import shop

DAY = 86_400
WITH_DETACHED = """
def later(w):
    sleep(5 * 24 * time.hour)

def main(w):
    w.start_workflow(later)
"""
FAMILY = """
def child(w, n):
    return n

def main(w, count):
    by_source = w.execute_workflow("def main(w): return %d" % count)[0]
    by_name = w.execute_workflow("echo")[0]
    gather([by_source, by_name] + [w.execute_workflow(child, [n])[0] for n in range(count)])
"""
RENEWING = """
def main(w, inbox):
    if gather(inbox):
        w.continue_as_new([inbox])
    return VERSION
"""


def keys(system):
    return [info.key for info in system.list()]


def leftovers(harness):
    """The rows that belong to no store as such."""
    harness.settle()
    harness.stop()
    store = Store(LmdbBackend(harness.path, owner=False))
    rows = [key for key, _ in store.scan(b"", 10**6) if key[:1] not in (b"\0", tables.FACTS)]
    store.close()
    harness.restart()
    return rows


def test_a_tree_is_as_old_as_its_last_ending(open_harness):
    harness = open_harness()
    harness.system.start_workflow(WITH_DETACHED, key="root").result()

    harness.clock.advance(4 * DAY)
    assert harness.system.purge(DAY) == 0
    harness.clock.advance(1.5 * DAY)
    assert harness.system.purge(DAY) == 0
    harness.clock.advance(0.5 * DAY)
    assert harness.system.purge(DAY, dry_run=True) == 1
    assert harness.system.purge(DAY) == 1
    assert leftovers(harness) == []


def test_purging_leaves_nothing_of_trees_or_of_their_code(open_harness):
    harness = open_harness(**shop.OPTIONS)
    system = harness.system
    for count in (1, 300):
        system.start_workflow(FAMILY, [count]).result()
    pykka.get_all([system.start_workflow("echo", block=False) for _ in range(200)])
    chart = system.start_machine("tally")
    for kind in ("Close", "Reset", "Close", "Reset", "Close"):
        chart.send(Event(kind))
        harness.clock.advance(1)
    chart.purge()

    assert harness.restart().purge(0) == 202
    assert set(harness.system.stats().counts.values()) == {0}
    assert leftovers(harness) == []


def test_code_stays_for_as_long_as_any_run_can_need_it(open_harness):
    flow = 'def main(w, inbox):\n  return gather(w.execute_workflow("echo", [gather(inbox)])[0])'
    harness = open_harness(workflows={"echo": shop.ECHO})
    for key in ("gone", "stays"):
        harness.system.start_workflow(flow, [Channel("inbox")], key=key)
    harness.get("gone").terminate()
    assert harness.system.purge(0) == 1

    system = harness.restart(workflows={})
    system.send_to_channel(system.get("stays").channel_tokens["inbox"], "pinned")

    assert system.get("stays").result() == "pinned"


def test_code_that_was_collected_can_be_started_again(open_harness):
    harness = open_harness()
    harness.system.start_workflow(shop.COLLECT, [Channel("inbox")]).terminate()
    harness.system.purge(0)
    harness.system.start_workflow(shop.COLLECT, [Channel("inbox")], key="again")

    system = harness.restart()
    system.send_to_channel(system.get("again").channel_tokens["inbox"], 1)

    assert system.get("again").result() == [1]


def test_a_run_that_moves_on_to_newer_code_keeps_the_old_until_it_is_purged(open_harness):
    harness = open_harness(workflows={"flow": RENEWING.replace("VERSION", "'first'")})
    run = harness.system.start_workflow("flow", [Channel("inbox")], key="run")
    token = run.channel_tokens["inbox"]
    for version in ("second", "first", "second", "second"):
        harness.restart(workflows={"flow": RENEWING.replace("VERSION", repr(version))})
        harness.system.send_to_channel(token, True)
        harness.settle()
    harness.system.send_to_channel(token, False)
    assert harness.get("run").result() == "second"

    blobs = [row for row in leftovers(harness) if row.startswith(tables.BLOBS)]
    assert len(blobs) == 4  # two versions, a catalogue and its modules
    harness.get("run").purge()
    assert leftovers(harness) == []


def test_retention_purges_each_tree_at_its_own_time_and_across_restarts(open_harness):
    harness = open_harness(retention=timedelta(days=30), **shop.OPTIONS)
    harness.system.start_workflow("collect", [Channel("inbox")], key="running")
    first = harness.system.start_workflow("echo", key="first")
    harness.clock.advance(10 * DAY)
    harness.system.start_workflow("echo", key="second")

    harness.clock.advance(20 * DAY - 1)
    assert keys(harness.system) == ["running", "first", "second"]
    harness.clock.advance(1)
    assert keys(harness.system) == ["running", "second"]
    with pytest.raises(NotFound):
        first.info()
    harness.restart(downtime=10 * DAY)
    harness.settle()
    assert keys(harness.system) == ["running"]


def test_retention_spares_a_chart_that_was_started_again(open_harness):
    harness = open_harness(retention=DAY, **shop.OPTIONS)
    chart = harness.system.start_machine("tally")
    chart.send(Event("Close"))
    chart.send(Event("Reset"))

    harness.clock.advance(2 * DAY)

    assert chart.info().status is Status.RUNNING


def test_retention_works_in_small_steps(open_harness):
    harness = open_harness(retention=DAY, **shop.OPTIONS)
    pykka.get_all([harness.system.start_workflow("echo", block=False) for _ in range(1000)])
    harness.settle()
    before = harness.system.stats().commits

    harness.clock.advance(DAY)

    assert keys(harness.system) == []
    assert harness.system.stats().commits - before >= 10


def test_retention_runs_by_itself_on_the_real_clock(tmp_path):
    with ActorSystem(tmp_path, retention=0.05) as system:
        system.start_workflow(shop.ECHO)

        assert shop.until(lambda: keys(system) == [])


def test_the_file_stops_growing_under_steady_load(open_harness):
    harness = open_harness(retention=3)
    system, sizes = harness.system, []
    for second in range(60):
        flow = f"{shop.ECHO}# a source of its own: {second} {'.' * 50_000}"
        pykka.get_all([system.start_workflow(flow, ["x" * 2000], block=False) for _ in range(100)])
        harness.clock.advance(1)
        sizes.append((harness.path / "data.mdb").stat().st_size)

    assert sizes[-1] <= sizes[29] * 1.1


@pytest.mark.parametrize("retention", [0, -1, "30d"])
def test_a_retention_that_is_no_span_is_refused(tmp_path, retention):
    with pytest.raises(BadArgument, match="retention"):
        ActorSystem(tmp_path / "store", retention=retention)

    assert not (tmp_path / "store").exists()
