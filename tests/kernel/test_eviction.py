"""Cost follows the work. Work is counted in replayed messages and rows read, never in time."""

import pytest

from cuebook.actors import Channel, Limits
from cuebook.actors.kernel import residents
from cuebook.actors.kernel.replay import Replay
from cuebook.actors.kernel.tables import Tables

SLOW_REPORTS = """
def child(w, n):
    sleep((n + 1) * time.second)
    return n

def main(w, count):
    return gather([w.execute_workflow(child, [n])[0] for n in range(count)])
"""


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(1) or original(*args))
    return calls


@pytest.mark.parametrize("count", [100, 400])
def test_one_gather_is_linear_when_every_actor_is_evicted(open_harness, monkeypatch, count):
    replayed = count_calls(monkeypatch, Replay, "step")
    monkeypatch.setattr(residents, "_WORK_PER_REPRIEVE", 10**9)  # not even the parent is spared
    harness = open_harness(limits=Limits(resident_bytes=1))
    run = harness.system.start_workflow(SLOW_REPORTS, [count])

    harness.clock.advance(count)

    assert run.result(30) == list(range(count))
    # Each child replays its start, and the parent its history, once.
    assert 1.9 * count < len(replayed) < 2.2 * count


def test_opening_a_store_reads_no_idle_actor(open_harness, monkeypatch):
    harness = open_harness()
    harness.system.start_workflow(SLOW_REPORTS, [300], key="run")
    harness.settle()
    harness.stop()
    heads_read = count_calls(monkeypatch, Tables, "head")

    harness.restart()
    harness.settle()
    assert heads_read == []

    harness.clock.advance(300)
    assert harness.get("run").result(30) == list(range(300))


def test_a_long_history_is_woken_in_slices_and_loses_no_mail(open_harness):
    flow = """
def main(w, inbox):
    for _ in range(700):
        sleep(time.second)
    return [gather(inbox) for _ in range(20)]
"""
    harness = open_harness()
    token = harness.system.start_workflow(flow, [Channel("in")], key="run").channel_tokens["in"]
    harness.clock.advance(700)

    system = harness.restart()
    for sent in [system.send_to_channel(token, n, block=False) for n in range(20)]:
        sent.get()

    assert harness.get("run").result(30) == list(range(20))


@pytest.mark.parametrize(
    "held",
    [
        '["x" * 4000000] + list(range(5000))',
        'list(range(5000)) + ["x" * 4000000]',
        '[n if n % 2 == 0 else str(n) + "x" * 4000 for n in range(2000)]',
    ],
)
def test_what_a_long_list_holds_counts_against_the_budget(open_harness, held):
    harness = open_harness(limits=Limits(resident_bytes=16 << 20))
    for _ in range(12):
        harness.system.start_workflow(f"def main(w):\n    held = {held}\n    sleep(time.hour)")
    harness.settle()

    assert harness.system.stats().resident <= 5
