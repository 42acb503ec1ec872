import asyncio
import threading

import pytest

from cuebook.actors import ActorFailed, Module, current_action
from cuebook.actors.actions import workers

FAN_OUT = """
load("module:work", "job")

def main(w, count):
    return gather([job(n) for n in range(count)])
"""


def work(job, **options):
    module = Module("work", **options)
    module.action(job, name="job")
    return module


def test_a_hundred_blocking_actions_overlap(open_harness):
    everyone = threading.Barrier(100)
    harness = open_harness(modules=[work(lambda n: everyone.wait(30))])

    assert sorted(harness.system.start_workflow(FAN_OUT, [100]).result(60)) == list(range(100))


def test_thousands_of_async_actions_are_in_flight_at_once(open_harness):
    everyone = asyncio.Barrier(3000)

    async def job(n):
        await everyone.wait()
        return n, current_action().idempotency_key

    harness = open_harness(modules=[work(job)])

    results = harness.system.start_workflow(FAN_OUT, [3000]).result(60)

    assert [n for n, _ in results] == list(range(3000))
    assert len({key for _, key in results}) == 3000


def test_a_module_never_runs_more_than_its_cap(open_harness):
    three, running, most = threading.Barrier(3), [], []

    def job(n):
        running.append(n)
        three.wait(30)
        most.append(len(running))
        three.wait(30)
        running.remove(n)

    harness = open_harness(modules=[work(job, concurrency=3)])

    harness.system.start_workflow(FAN_OUT, [30]).result(60)

    assert set(most) == {3}


def test_a_small_workflow_does_not_queue_behind_a_whole_fan_out(open_harness, probe):
    harness = open_harness(modules=[work(lambda n: probe.hold(n), concurrency=1)])
    big = harness.system.start_workflow(FAN_OUT, [60])
    probe.wait_for(0)
    small = 'load("module:work", "job")\ndef main(w):\n    gather(job("small"))'
    harness.system.start_workflow(small)

    probe.release()
    big.result(30)

    assert probe.calls.index("small") <= 2


def test_a_cancelled_future_cancels_its_async_action(open_harness):
    began, interrupted = threading.Event(), threading.Event()

    async def job():
        began.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            interrupted.set()
            raise

    flow = """
load("module:work", "job")

def main(w):
    future = job()
    gather(future, timeout = time.minute)
    future.cancel()
    return try_gather(future)[1].kind
"""
    harness = open_harness(modules=[work(job)])
    run = harness.system.start_workflow(flow)
    assert began.wait(30)

    harness.clock.advance(60, wait=False)

    assert run.result(10) == "cancelled"
    assert interrupted.wait(30)


@pytest.mark.parametrize("concurrency", [None, 1])
def test_actions_that_wait_for_workflows_do_not_deadlock(open_harness, monkeypatch, concurrency):
    monkeypatch.setattr(workers, "MOST_WORKERS", 2)
    one = 'load("module:work", "job")\ndef main(w, n):\n    return gather(job(n))'

    def job(n):
        return 0 if n == 0 else 1 + harness.system.start_workflow(one, [n - 1]).result()

    harness = open_harness(modules=[work(job, concurrency=concurrency)])

    assert harness.system.start_workflow(FAN_OUT, [6]).result(30) == list(range(6))


def test_an_action_that_waits_for_its_own_ancestor_is_told_the_cycle(open_harness):
    harness = open_harness(modules=[work(lambda n: harness.get("top").result())])
    parent = "def main(w, child):\n    gather(w.execute_workflow(child, [1])[0])"

    with pytest.raises(ActorFailed, match=r"work\.job would wait for top, which waits for ~"):
        harness.system.start_workflow(parent, [FAN_OUT], key="top").result(10)
