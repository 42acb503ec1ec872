"""Python's collector: what a busy shard does to it, and what is hidden from it."""

import gc
import sys
import threading
import weakref

import pytest

from cuebook.actors import ActorSystem, DictStore, DurableRunner, Event, Module, definition_from_dsl
from cuebook.actors.kernel import collecting
from cuebook.dsl.chart.behaviour import ChartBehaviour
from tests.robustness import forking
from tests.support.shop import until

TRIVIAL = "def main(w):\n    return 1\n"
BUSY = """
def child(w):
    pass

def main(w):
    gather([w.execute_workflow(child)[0] for _ in range(200)])
"""
ALWAYS_BUSY = """
def child(w):
    pass

def main(w):
    for _ in range(1 << 60):
        gather([w.execute_workflow(child)[0] for _ in range(200)])
"""


@pytest.fixture
def thresholds():
    """Python's own, which are put back after the test."""
    before = gc.get_threshold()
    yield before
    gc.set_threshold(*before)


@pytest.fixture
def raised_for_long(monkeypatch):
    monkeypatch.setattr(collecting, "_RAISED_FOR_S", 60)


def test_only_a_busy_shard_raises_the_threshold_and_closing_puts_it_back(
    tmp_path, thresholds, raised_for_long
):
    with ActorSystem(tmp_path) as system:
        system.start_workflow(TRIVIAL).result()
        assert gc.get_threshold() == thresholds

        system.start_workflow(BUSY).result()
        assert gc.get_threshold()[0] > thresholds[0]
        assert gc.get_threshold()[1:] == thresholds[1:]

    assert gc.get_threshold() == thresholds


def test_a_shard_that_falls_idle_puts_it_back(tmp_path, thresholds):
    with ActorSystem(tmp_path) as system:
        until(lambda: system.start_workflow(BUSY).result() or gc.get_threshold() != thresholds)

        until(lambda: gc.get_threshold() == thresholds)


def test_a_threshold_that_the_application_chose_is_left_alone(
    tmp_path, thresholds, raised_for_long
):
    with ActorSystem(tmp_path) as system:
        system.start_workflow(BUSY).result()
        gc.set_threshold(5000)
    with ActorSystem(tmp_path) as system:
        system.start_workflow(BUSY).result()
        assert gc.get_threshold()[0] == 5000

    assert gc.get_threshold()[0] == 5000


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_of_the_application_is_freed_while_a_shard_stays_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "_RAISED_THRESHOLD", 1 << 30)  # which is never reached
    with ActorSystem(tmp_path) as system:
        run = system.start_workflow(ALWAYS_BUSY)
        until(lambda: gc.get_threshold()[0] == 1 << 30)
        garbage = weakref.ref(Cycle())
        kept = []  # as an application's heap grows

        until(lambda: kept.extend([] for _ in range(1000)) or garbage() is None)
        assert run.info().ended is None


def test_a_fork_of_a_busy_process_has_python_s_threshold(tmp_path, thresholds, raised_for_long):
    with ActorSystem(tmp_path) as system:
        system.start_workflow(BUSY).result()
        assert gc.get_threshold() != thresholds
        child = forking.fork(lambda: gc.get_threshold() != thresholds)

    assert forking.wait(child) == 0


def test_it_is_put_back_before_closing_waits_for_actions(tmp_path, thresholds, raised_for_long):
    began, seen, slow = threading.Event(), [], Module("slow")

    @slow.action
    def watch():
        began.set()
        until(lambda: not system_is_open.is_set() and gc.get_threshold() == thresholds)
        seen.append(system_has_closed.is_set())

    system_is_open, system_has_closed = threading.Event(), threading.Event()
    system_is_open.set()
    with ActorSystem(tmp_path, modules=[slow]) as system:
        system.start_workflow('load("module:slow", "watch")\ndef main(w):\n    gather(watch())')
        assert began.wait(10)
        system.start_workflow(BUSY).result()
        system_is_open.clear()
    system_has_closed.set()

    assert seen == [False]


SLOW_TO_CANCEL = """
event Later {}
machine m {
  initial A
  state A { defer Later }
  final Z cancelled { on enter slow }
  from A to Z on Cancel
}
"""


def test_looking_at_a_chart_in_mid_cleanup_leaves_nothing_behind():
    began, may_end = threading.Event(), threading.Event()
    actions = {"slow": lambda *_: began.set() or may_end.wait(10)}
    chart = definition_from_dsl(SLOW_TO_CANCEL, actions=actions)
    with DurableRunner(DictStore(), {"m": chart}) as runner:
        key = runner.create("m").id
        runner.process(key, Event(kind="Later"))
        (cancelling := threading.Thread(target=runner.cancel, args=[key])).start()
        assert began.wait(10)
        before = sys.getrefcount(ChartBehaviour)  # Each instance counts.

        assert [event.kind for event in runner.store.load(key).deferred] == ["Later"]

        after = sys.getrefcount(ChartBehaviour)
        may_end.set()
        cancelling.join()
    assert after <= before
