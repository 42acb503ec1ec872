"""What a busy shard does to Python's collector, which is the whole application's."""

import gc
import weakref

import pytest

from cuebook.actors import ActorSystem
from cuebook.actors.kernel import collecting
from tests.support.shop import until

TRIVIAL = "def main(w):\n    return 1\n"
BUSY = """
def child(w):
    pass

def main(w):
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


def test_garbage_of_the_application_is_freed_while_a_shard_stays_busy(tmp_path):
    with ActorSystem(tmp_path) as system:
        system.start_workflow(BUSY).result()
        garbage = weakref.ref(Cycle())

        until(lambda: system.start_workflow(BUSY).result() or garbage() is None)
