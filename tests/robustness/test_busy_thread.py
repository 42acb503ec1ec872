"""A thread of the application that computes in Python, and so holds the GIL."""

import sys
import threading

import pytest

from cuebook.actors import ActorSystem
from cuebook.actors.kernel import switching
from tests.support.shop import until

TRIVIAL = "def main(w):\n    return 1\n"


@pytest.fixture
def interval():
    """Python's own, which is put back after the test."""
    before = sys.getswitchinterval()
    yield before
    sys.setswitchinterval(before)


@pytest.fixture
def spinning():
    over = threading.Event()

    def spin():
        while not over.is_set():
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    yield over
    over.set()
    thread.join()


def call_until_shortened(system, interval):
    until(lambda: system.start_workflow(TRIVIAL) and sys.getswitchinterval() < interval)


def test_a_shortened_switch_interval_is_put_back_on_closing(tmp_path, interval, spinning):
    with ActorSystem(tmp_path) as system:
        call_until_shortened(system, interval)

    assert sys.getswitchinterval() == interval


def test_it_is_put_back_once_the_thread_has_finished(tmp_path, interval, spinning, monkeypatch):
    monkeypatch.setattr(switching, "_SHORTENED_FOR_S", 0.05)
    with ActorSystem(tmp_path) as system:
        call_until_shortened(system, interval)
        spinning.set()

        until(lambda: system.stats() and sys.getswitchinterval() == interval)


def test_an_interval_that_the_application_chose_is_left_alone(tmp_path, interval, spinning):
    with ActorSystem(tmp_path) as system:
        call_until_shortened(system, interval)
        sys.setswitchinterval(0.008)
        chosen = sys.getswitchinterval()
    with ActorSystem(tmp_path) as system:
        for _ in range(5):
            system.start_workflow(TRIVIAL)
            assert sys.getswitchinterval() == chosen

    assert sys.getswitchinterval() == chosen
