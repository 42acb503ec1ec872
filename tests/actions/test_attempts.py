"""Retries, timeouts and parking, across restarts."""

import sys
import weakref

import pytest

from cuebook.actors import (
    ActionError,
    ActorFailed,
    CuebookError,
    Limits,
    Module,
    Retry,
    Status,
    current_action,
)

CALL = """
load("module:bank", "charge")

def main(w):
    return gather(charge())
"""
TRY = """
load("module:bank", "charge")

def main(w):
    value, error = try_gather(charge())
    return (error.kind, error.type, error.message, error.data) if error else value
"""


def bank(charge, **options):
    module = Module("bank")
    module.action(charge, name="charge", **options)
    return module


def failing(times, seen):
    def charge():
        seen.append((current_action().attempt, current_action().idempotency_key))
        if len(seen) <= times:
            raise ConnectionError("the line is busy")
        return "paid"

    return charge


def test_an_action_without_a_retry_is_tried_once(open_harness):
    seen = []
    harness = open_harness(modules=[bank(failing(1, seen))])

    with pytest.raises(ActorFailed, match="the line is busy"):
        harness.system.start_workflow(CALL).result(10)
    assert len(seen) == 1


def test_attempts_and_back_off_go_on_after_a_restart_with_the_same_key(open_harness):
    seen = []
    retry = Retry(attempts=4, delay=10, factor=3, max_delay=50)
    harness = open_harness(modules=[bank(failing(3, seen), retry=retry)])
    harness.system.start_workflow(CALL, key="pay")
    harness.clock.advance(10)
    harness.restart(downtime=29)
    harness.settle()
    assert len(seen) == 2

    harness.clock.advance(1 + 49)
    assert len(seen) == 3
    harness.clock.advance(1)

    assert harness.get("pay").result(10) == "paid"
    assert [attempt for attempt, _ in seen] == [1, 2, 3, 4]
    assert len({key for _, key in seen}) == 1


def test_a_parked_action_waits_for_a_redrive_of_any_ancestor(open_harness):
    seen = []
    retry = Retry(attempts=2, delay=1, then="park")
    harness = open_harness(modules=[bank(failing(3, seen), retry=retry)])
    parent = "def main(w, child):\n    return gather(w.execute_workflow(child)[0])"
    harness.system.start_workflow(parent, [CALL], key="pay")
    harness.clock.advance(3600)
    run = harness.restart().get("pay")
    assert "parked after attempt 2: the line is busy" in run.children()[0].info().waiting_for

    run.redrive()
    harness.clock.advance(1)

    assert run.result(10) == "paid"
    assert len(seen) == 4
    assert len({key for _, key in seen}) == 1


def test_an_action_error_ends_the_attempts_and_carries_its_data(open_harness):
    seen = []

    def charge():
        seen.append(1)
        raise ActionError("declined", {"code": 51})

    harness = open_harness(modules=[bank(charge, retry=Retry(attempts=5, then="park"))])

    result = harness.system.start_workflow(TRY).result(10)

    assert result == ("failed", "ActionError", "declined", {"code": 51})
    assert seen == [1]


def test_an_attempt_that_overruns_is_flagged_and_tried_again(open_harness, probe):
    def charge():
        return probe.hold("slow") if current_action().attempt == 1 else "second"

    harness = open_harness(modules=[bank(charge, timeout=5, retry=Retry(attempts=2, delay=0))])
    run = harness.system.start_workflow(CALL)
    probe.wait_for("slow")

    harness.clock.advance(5, wait=False)

    assert run.result(10) == "second"
    probe.release()
    while not any(entry.message.kind == "Late" for entry in run.history()):
        harness.settle()
    assert probe.flagged == ["slow"]


def test_time_in_a_module_s_queue_does_not_count_against_the_timeout(open_harness, probe):
    module = Module("bank", concurrency=1)
    module.action(lambda: probe.hold("first"), name="first")
    module.action(lambda: "in time", name="charge", timeout=5)
    harness = open_harness(modules=[module])
    harness.system.start_workflow(CALL.replace("charge", "first"))
    probe.wait_for("first")
    run = harness.system.start_workflow(CALL)

    harness.clock.advance(3600, wait=False)
    run.info()
    probe.release()

    assert run.result(10) == "in time"


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [SystemExit(3), KeyboardInterrupt(), Unprintable()], ids=type)
@pytest.mark.parametrize("is_async", [False, True])
def test_any_exception_becomes_plain_data_and_the_system_lives(open_harness, error, is_async):
    def charge():
        raise error

    async def charge_async():
        charge()

    harness = open_harness(modules=[bank(charge_async if is_async else charge)])

    for _ in range(2):
        kind, name, _, _ = harness.system.start_workflow(TRY).result(10)
        assert (kind, name) == ("failed", type(error).__name__)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("x" * 2000, "2,003 is over the value_bytes limit of 1,000"),
        ({"when": [sys]}, 'result["when"][0]: a value of type module cannot be stored'),
    ],
)
def test_a_result_that_cannot_be_stored_is_an_error_and_not_run_again(open_harness, value, words):
    seen = []
    module = bank(lambda: seen.append(1) or value, retry=Retry(attempts=3, delay=0))
    harness = open_harness(modules=[module], limits=Limits(value_bytes=1000))

    _, _, message, _ = harness.system.start_workflow(TRY).result(10)

    assert words in message
    assert seen == [1]


def test_an_action_in_flight_at_a_stop_runs_again_with_the_same_key(open_harness, probe):
    harness = open_harness(modules=[bank(lambda: probe.hold("charge"))])
    harness.system.start_workflow(CALL, key="pay")
    probe.wait_for("charge")

    harness.restart()
    probe.wait_for("charge", "charge")
    probe.release()

    assert harness.get("pay").result(10) == "charge"
    assert probe.keys[0] == probe.keys[1]


def test_close_lets_a_running_action_land(open_harness, probe):
    def charge():
        harness.system.close()  # From an action, this only begins the closing.
        return probe.note("charge")

    harness = open_harness(modules=[bank(charge)])
    harness.system.start_workflow(CALL, key="pay")
    probe.wait_for("charge")
    harness.system.close()

    assert harness.restart(modules=[]).get("pay").result(10) == "charge"


def test_a_missing_action_leaves_its_workflow_waiting_with_the_reason(open_harness):
    paying = bank(lambda: "paid")
    harness = open_harness(modules=[paying])
    later = CALL.replace("    return", "    sleep(time.hour)\n    return")
    harness.system.start_workflow(later, key="pay")

    harness.restart(downtime=3600, modules=[])
    harness.settle()

    info = harness.get("pay").info()
    assert info.status is Status.RUNNING
    assert info.waiting_for == "the action bank.charge, which is not registered"
    assert harness.restart(modules=[paying]).get("pay").result(10) == "paid"


def test_current_action_outside_an_action_says_so():
    with pytest.raises(CuebookError, match="outside an action"):
        current_action()


def test_an_action_that_returns_a_dead_proxy_fails_its_workflow(open_harness):
    bank = Module("bank")
    bank.action(lambda: weakref.proxy(Module("gone")), name="charge")

    with pytest.raises(ActorFailed, match="cannot be stored"):
        open_harness(modules=[bank]).system.start_workflow(CALL).result(30)
