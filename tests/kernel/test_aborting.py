"""The abort protocol, as the kernel runs it for any language."""

import pytest

from cuebook.actors import ActorCancelled, ActorFailed, DeadlineExceeded, Status
from cuebook.actors.api import linker
from cuebook.journal.errors import CuebookError
from tests.support.harness import Probe

CHARGE_THEN_REFUND = """
load("module:probe", "hold", "note")

def refund(charged):
    value, error = try_gather(charged)
    gather(note("refund " + (error.kind if error else value)))

def main(w):
    charged = hold("charge")
    w.on_abort(refund, charged)
    gather(charged)
    gather(note("ship"))
"""
FAMILY = """
load("module:probe", "note")

def wait(w, name):
    w.on_abort(lambda: gather(note("cleaned " + name)))
    sleep(time.hour)
    return name

def middle(w):
    w.execute_workflow(wait, ["bound"])
    w.start_workflow(wait, ["detached"])
    wait(w, "middle")

def main(w):
    w.execute_workflow(middle)
    wait(w, "top")
"""


def statuses(top):
    (middle,) = top.children()
    return [each.info().status.name for each in (top, middle, *middle.children())]


def test_cleanups_run_from_the_bottom_up_and_detached_children_run_on(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    harness.system.start_workflow(FAMILY, key="top")
    top = harness.restart().get("top")

    top.cancel("no longer wanted")

    with pytest.raises(ActorCancelled, match="top was cancelled: no longer wanted"):
        top.result(10)
    assert probe.calls == ["cleaned bound", "cleaned middle", "cleaned top"]
    assert statuses(top) == ["CANCELLED", "CANCELLED", "CANCELLED", "RUNNING"]


def test_terminate_skips_cleanup_and_detached_children(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    top = harness.system.start_workflow(FAMILY)
    harness.settle()

    assert top.terminate().status is Status.CANCELLED

    harness.settle()
    assert probe.calls == []
    assert statuses(top) == ["CANCELLED", "CANCELLED", "CANCELLED", "RUNNING"]


def test_the_cascade_works_when_no_code_can_be_replayed(open_harness, probe, monkeypatch):
    harness = open_harness(modules=[probe.module])
    harness.system.start_workflow(FAMILY, key="top")
    harness.settle()

    def refuse(blob):
        raise CuebookError("this code no longer loads")

    monkeypatch.setattr(linker, "load_program", refuse)
    top = harness.restart().get("top")
    top.cancel()
    harness.settle()

    assert statuses(top) == ["CANCELLED", "CANCELLED", "CANCELLED", "RUNNING"]
    assert "this code no longer loads" in top.info().cleanup_errors[0]


def test_code_that_cannot_be_replayed_waits_and_goes_on_once_it_can(open_harness, monkeypatch):
    harness = open_harness()
    harness.system.start_workflow("def main(w):\n    sleep(time.hour)\n    return 1", key="run")
    with monkeypatch.context() as broken:
        broken.setattr(linker, "load_program", lambda blob: 1 / 0)
        harness.restart(downtime=3600)
        harness.settle()
        assert "its code cannot be run" in harness.get("run").info().waiting_for

    assert harness.restart().get("run").result(10) == 1


def test_a_refund_waits_for_its_charge_and_sees_the_result(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    run = harness.system.start_workflow(CHARGE_THEN_REFUND)
    probe.wait_for("charge")

    assert run.cancel().status is Status.CANCELLING
    harness.clock.advance(59, wait=False)
    assert run.info().status is Status.CANCELLING
    probe.release()

    with pytest.raises(ActorCancelled):
        run.result(10)
    assert probe.calls == ["charge", "refund charge"]
    assert probe.flagged == ["charge"]


@pytest.mark.parametrize("cut_off_by", ["the grace period", "a crash"])
def test_an_action_that_is_cut_off_is_unknown_and_not_run_again(open_harness, probe, cut_off_by):
    harness = open_harness(modules=[probe.module])
    run = harness.system.start_workflow(CHARGE_THEN_REFUND, key="run")
    probe.wait_for("charge")
    run.cancel()

    if cut_off_by == "a crash":
        harness.restart()
    else:
        harness.clock.advance(60, wait=False)

    with pytest.raises(ActorCancelled):
        harness.get("run").result(10)
    assert probe.calls == ["charge", "refund unknown"]


def test_queued_actions_never_start_after_a_cancel(open_harness):
    probe = Probe(concurrency=1)
    harness = open_harness(modules=[probe.module])
    flow = 'load("module:probe", "hold")\ndef main(w):\n    gather([hold(n) for n in range(500)])'
    run = harness.system.start_workflow(flow)
    probe.wait_for(0)

    run.cancel()
    probe.release()

    with pytest.raises(ActorCancelled):
        run.result(10)
    assert probe.calls == [0]


def test_no_action_starts_on_a_reopening_after_the_deadline(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    harness.system.start_workflow(CHARGE_THEN_REFUND, key="run", timeout=60)
    probe.wait_for("charge")

    harness.restart(downtime=70)

    with pytest.raises(DeadlineExceeded, match="the deadline that run set"):
        harness.get("run").result(10)
    assert probe.calls == ["charge", "refund unknown"]


def test_a_run_that_starts_past_its_deadline_runs_no_code(open_harness, probe):
    harness = open_harness(modules=[probe.module])

    with pytest.raises(DeadlineExceeded):
        harness.system.start_workflow(CHARGE_THEN_REFUND, timeout=0).result(10)
    assert probe.calls == []


def test_suspension_holds_timers_and_results_but_not_detached_children(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    harness.system.start_workflow(FAMILY, key="top").suspend()

    top = harness.restart(downtime=7200).get("top")
    harness.settle()
    assert statuses(top) == ["SUSPENDED", "SUSPENDED", "SUSPENDED", "DONE"]

    top.resume()
    assert top.result(10) is None


def test_expiry_lifts_a_suspension(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    top = harness.system.start_workflow(FAMILY, timeout=60)
    top.suspend()

    harness.clock.advance(60)

    assert statuses(top) == ["TIMED_OUT"] * 4
    assert len(probe.calls) == 4


@pytest.mark.parametrize("charge_lands", [True, False])
def test_a_parent_s_refund_waits_for_a_charge_that_its_child_gave_up_on(
    open_harness, probe, charge_lands
):
    flow = """
load("module:probe", "hold", "note")

def give_up(w):
    charged = hold("charge")
    gather(charged, timeout = time.second)
    charged.cancel()
    fail("the bank is slow")

def main(w):
    w.on_abort(lambda: gather(note("refund")))
    gather(w.execute_workflow(give_up)[0])
"""
    harness = open_harness(modules=[probe.module])
    run = harness.system.start_workflow(flow)
    probe.wait_for("charge")
    harness.clock.advance(1, wait=False)
    with pytest.raises(ActorFailed):
        run.children()[0].result(10)
    harness.settle()
    assert (run.info().status, probe.calls) == (Status.CANCELLING, ["charge"])

    if charge_lands:
        probe.release()
    else:
        harness.clock.advance(60)

    with pytest.raises(ActorFailed):
        run.result(10)
    assert probe.calls == ["charge", "refund"]
