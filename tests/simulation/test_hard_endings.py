"""Hard cases of cancellation, deadlines and cleanup. Each holds with a crash after any commit."""

from itertools import permutations

import pytest

from cuebook.actors import ActorFailed, Retry, definition_from_dsl
from tests.simulation.crashing import with_crashes
from tests.simulation.host import SECOND
from tests.simulation.stage import LOAD, kinds

FAMILY = """
def c(w):
    sleep(time.hour)

def d(w):
    sleep(time.hour)
    gather(note("d ran on"))

def b(w):
    w.execute_workflow(c)
    w.start_workflow(d)
    sleep(time.minute)
    fail("b failed")

def main(w):
    gather(w.execute_workflow(b)[0])
"""


def statuses(*handles):
    return [handle.info().status for handle in handles]


def tree(handle):
    return [handle, *(each for child in handle.children() for each in tree(child))]


@with_crashes
def test_a_child_detached_on_the_last_line_runs_once(stage):
    flow = """
def child(w):
    gather(note("ran"))

def main(w):
    w.start_workflow(child)
"""
    run = stage.open().start_workflow(LOAD + flow)

    assert statuses(*tree(run)) == ["DONE", "DONE"]
    assert stage.calls == ["ran"]


@with_crashes
def test_a_failed_parent_cancels_its_bound_child_and_not_its_detached_one(stage):
    a, b, c, d = tree(stage.open().start_workflow(LOAD + FAMILY))
    stage.advance(60)
    assert statuses(a, b, c, d) == ["FAILED", "FAILED", "CANCELLED", "RUNNING"]

    stage.advance(3600)
    assert (statuses(d), stage.calls) == (["DONE"], ["d ran on"])


@with_crashes
def test_a_cancel_passes_through_a_parent_that_cannot_be_replayed(stage):
    a, b, c, d = tree(stage.open().start_workflow(LOAD + FAMILY))
    stage.host.disk.reads_histories = False
    stage.reopen(at_seconds=60)
    assert "its code cannot be run" in b.info().waiting_for

    a.cancel()
    assert statuses(a, b, c, d) == ["CANCELLED", "CANCELLED", "CANCELLED", "RUNNING"]

    stage.host.disk.reads_histories = True
    stage.advance(3600)
    assert (statuses(d), stage.calls) == (["DONE"], ["d ran on"])


@pytest.mark.parametrize("moves", range(14))
@with_crashes
def test_no_ordinary_action_starts_after_a_cancel_at_any_position(stage, moves):
    flow = """
def leaf(w):
    gather(note("leaf"))
    sleep(time.hour)

def branch(w):
    gather([w.execute_workflow(leaf)[0], note("branch")])

def main(w):
    sleep(time.second)
    gather(note("first"))
    gather([w.execute_workflow(branch)[0], w.execute_workflow(leaf)[0]])
"""
    run, host = stage.open().start_workflow(LOAD + flow), stage.host
    host.now += SECOND
    for _ in range(moves):
        if host.workers.queued and not host.has_work():
            host.workers.start()
            host.workers.land()
        else:
            host.step()
    ran_before = list(stage.runs)

    run.cancel()

    assert stage.runs == ran_before
    for member in tree(run):
        assert (member.info().status, kinds(member).count("Ended")) == ("CANCELLED", 1)


@pytest.mark.parametrize("order", list(permutations(["Abort", "Resolved", "Fired"])), ids="-".join)
@with_crashes
def test_the_journal_decides_a_race_of_cancel_result_and_timer(stage, order):
    flow = "def main(w):\n  return gather(work('result'), timeout = time.minute)"
    run, host = stage.open().start_workflow(LOAD + flow), stage.host
    with stage.paused():
        for racer in order:
            if racer == "Abort":
                run.cancel(block=False)
            elif racer == "Fired":
                host.now += 60 * SECOND
            elif host.workers.running:
                host.workers.land()
            host.step()
    stage.finish_work()

    first = next(kind for kind in kinds(run) if kind in order)
    assert first == order[0] or host.crashes
    assert kinds(run).count("Ended") == 1
    if first == "Abort":
        assert statuses(run) == ["CANCELLED"]
    else:
        assert run.result(timeout=0) == {"Resolved": "result", "Fired": None}[first]


@with_crashes
def test_a_cancel_ends_an_hour_s_back_off_at_once(stage):
    @stage.module.action(retry=Retry(attempts=2, delay=3600))
    def flaky():
        raise ConnectionError(stage.note("tried"))

    flow = 'load("module:stage", "flaky")\ndef main(w):\n  gather(flaky())'
    run = stage.open().start_workflow(flow)
    tries = len(stage.runs)

    run.cancel()
    assert statuses(run) == ["CANCELLED"]
    stage.advance(7200)
    assert len(stage.runs) == tries >= 1


@with_crashes
def test_a_cancelled_region_runs_each_exit_hook_once_from_the_inside_out(stage):
    source = """
machine show {
  initial Both
  orthogonal Both {
    state Stage {
      on exit leave(name: "region")
      initial Act
      state Act {
        on exit leave(name: "outer")
        initial Scene
        state Scene { on exit leave(name: "inner")  invoke sleeper }
        final Over success
        from Scene to Over on Returned
      }
      final Struck cancelled
      from Act to Struck on Cancel
    }
  }
  final Done success
  from Both join all to Done else to Done
}
"""
    chart = definition_from_dsl(source, actions={"leave": lambda _, __, name: stage.note(name)})
    system = stage.open({"sleeper": "def main(w):\n  sleep(time.hour)"}, [chart])
    show, region, sleeper = tree(system.start_machine("show"))

    show.cancel()

    assert stage.calls == ["inner", "outer", "region"]
    assert statuses(show, region, sleeper) == ["CANCELLED", "DONE", "CANCELLED"]


@pytest.mark.parametrize("reopened_at", [55, 70])
@with_crashes
def test_a_deadline_stays_where_it_was_set_across_a_restart(stage, reopened_at):
    flow = """
def child(w):
    future = work("in flight")
    sleep(25 * time.second)
    gather([future, note("too late")])

def main(w):
    sleep(40 * time.second)
    gather(w.execute_workflow(child)[0])
"""
    run = stage.open().start_workflow(LOAD + flow, timeout=60)
    stage.advance(50)
    ran_before = len(stage.runs)

    stage.reopen(reopened_at)
    if reopened_at < 60:
        stage.advance(4)
        assert statuses(*tree(run)) == ["RUNNING", "RUNNING"]
        stage.advance(1)
    else:
        assert len(stage.runs) == ran_before
    stage.finish_work()

    assert statuses(*tree(run)) == ["TIMED_OUT", "TIMED_OUT"]
    assert (stage.seconds, stage.calls) == (max(60, reopened_at), ["in flight"])


@with_crashes
def test_a_cleanup_that_hangs_is_cut_off_and_listed(stage):
    flow = "def main(w):\n  w.on_abort(lambda: gather(work()))\n  gather(channel())"
    run = stage.open().start_workflow(LOAD + flow)
    run.cancel()
    stage.advance(59)
    assert statuses(run) == ["CANCELLING"]

    stage.advance(1)
    (error,) = run.info().cleanup_errors
    assert statuses(run) == ["CANCELLED"]
    assert "did not finish within 1m0s" in error


@with_crashes
def test_a_refund_waits_for_its_charge_and_sees_what_became_of_it(stage):
    flow = """
def refund(charge):
    receipt, error = try_gather(charge)
    gather(note("refund " + (error.kind if error else receipt)))

def main(w):
    charge = work("receipt")
    w.on_abort(refund, charge)
    gather(charge)
"""
    run, host = stage.open().start_workflow(LOAD + flow), stage.host
    (charge,), crashes = host.workers.running, host.crashes

    run.cancel()
    stage.advance(30)
    cut_off = host.crashes > crashes
    assert cut_off or (stage.calls, charge.flight.cancelled) == (["receipt"], True)
    stage.finish_work()

    assert stage.calls == ["receipt", "refund unknown" if cut_off else "refund receipt"]
    assert statuses(run) == ["CANCELLED"]


@with_crashes
def test_a_parent_times_out_though_its_child_s_report_beats_its_timer(stage):
    flow = """
def child(w):
    gather(work())

def main(w):
    gather(w.execute_workflow(child)[0])
"""
    run = stage.open(fires_timers=False).start_workflow(LOAD + flow, timeout=60)
    stage.host.now += 60 * SECOND

    stage.finish_work()

    assert statuses(*tree(run)) == ["TIMED_OUT", "TIMED_OUT"]


@with_crashes
def test_each_of_five_outcomes_is_collected_and_the_failure_replays_the_same(stage):
    flow = """
def child(w, number):
    gather(note(number))
    sleep((5 - number) * time.second)
    if number == 1:
        fail("the second fails")
    return number

def main(w):
    outcomes = try_gather([w.execute_workflow(child, [n])[0] for n in range(5)])
    told = [error.message if error else value for value, error in outcomes]
    gather(note(told))
    sleep(time.minute)
    return told
"""
    run = stage.open().start_workflow(LOAD + flow)
    stage.advance(5)
    stage.reopen(at_seconds=100)

    *started, told = stage.calls
    assert sorted(started) == [0, 1, 2, 3, 4]
    assert run.result(timeout=0) == told == [0, told[1], 2, 3, 4]
    with pytest.raises(ActorFailed, match="the second fails"):
        run.children()[1].result(timeout=0)
    assert "the second fails" in told[1]
