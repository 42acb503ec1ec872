"""`w.on_abort`, and cancellation wherever it lands."""

from itertools import permutations

import pytest

from cuebook.actors import ActorCancelled, ActorFailed, DeadlineExceeded, Limits, Status
from tests.support.flows import script

HOLD = 'load("module:probe", "hold")\n'


@pytest.mark.parametrize(
    ("last_line", "error"),
    [("fail()", ActorFailed), ("sleep(time.hour)", DeadlineExceeded), ("pass", ActorCancelled)],
)
def test_cleanups_run_newest_first_and_may_wait(flows, last_line, error):
    body = f"""
    w.on_abort(undo, "first")
    w.on_abort(slow, 2, "second")
    w.on_abort(lambda: gather(w.execute_workflow(child)[0]))
    sleep(2 * SECOND)
    {last_line}
    """
    top = """
    def undo(name):
        sleep(SECOND)
        gather(note(name))

    def child(w):
        gather(slow(1, "third"))
    """
    flows.start(script(body, top), timeout=3)
    flows.advance(1)
    if error is ActorCancelled:
        flows.root.cancel()
    with pytest.raises(error):
        flows.finish()
    assert flows.lab.notes == ["third", "second", "first"]
    assert flows.root.info().cleanup_errors == []


def test_cleanups_never_run_once_main_has_returned_well(flows):
    flows.failure('w.on_abort(note, "undone")\nbroken(2)')
    assert flows.lab.notes == []


def test_a_result_that_cannot_be_stored_is_not_returning_well(flows):
    flows.failure('w.on_abort(slow, 1, "undone")\nreturn main')
    assert flows.lab.notes == ["undone"]


def test_one_that_fails_or_overruns_is_listed_and_the_rest_still_run(open_flows):
    flows = open_flows(limits=Limits(steps=100_000))
    body = """
    w.on_abort(note, "last")
    w.on_abort(lambda: [None for _ in range(1 << 60) if False])
    w.on_abort(lambda: w.on_abort(note))
    w.on_abort(lambda: w.continue_as_new())
    w.on_abort(broken, 1, "cannot undo")
    w.on_abort(lambda: gather(slow(3, "never")), timeout = 2 * SECOND)
    fail("the reason")
    """
    assert flows.failure(body).message == "fail: the reason"
    flows.advance(1)
    errors = flows.root.info().cleanup_errors
    words = ["within 2s", "cannot undo", "continue_as_new: ", "on_abort: ", "steps limit"]
    assert [word in error for word, error in zip(words, errors, strict=True)] == [True] * 5
    assert flows.lab.notes == ["last"]


def test_a_cleanup_that_hangs_gets_a_minute(flows):
    flows.start(script("w.on_abort(gather, channel())\nfail()"))
    flows.harness.clock.advance(58)
    assert flows.root.info().status == Status.CANCELLING
    with pytest.raises(ActorFailed) as caught:
        flows.finish()
    assert (flows.seconds, len(caught.value.cleanup_errors)) == (60, 1)


def test_a_cleanup_with_the_wrong_arguments_is_refused_when_it_is_registered(flows):
    assert "missing 1 argument (x)" in flows.failure("w.on_abort(lambda x: x)").message


def test_a_cleanup_reads_how_each_future_ended(flows):
    body = """
    futures = [note("landed"), slow(9), w.execute_workflow(idle)[0]]
    futures.append(poll(note, "false", interval = time.hour))
    w.on_abort(lambda: note([v or e.kind for v, e in try_gather(futures)]))
    sleep(SECOND)
    futures.append(note("never started"))
    for _ in futures:
        fail()
    """
    flows.failure(body, "def idle(w):\n    sleep(time.hour)")
    assert flows.lab.notes[-1] == ["landed"] + ["cancelled"] * 4


def test_a_cleanup_can_change_a_list_that_main_was_looping_over(flows):
    body = """
    steps = ["a"]
    w.on_abort(lambda: note(steps.pop()))
    for _ in steps:
        sleep(time.hour)
    """
    flows.start(script(body), timeout=2)
    with pytest.raises(DeadlineExceeded):
        flows.finish()
    assert flows.lab.notes == ["a"]


@pytest.mark.parametrize(
    ("charge", "seen"),
    [
        ("hold", "charge"),
        ("derived_action(hold, lambda invoke, x: invoke(x).upper())", "CHARGE"),
        ("derived_action(hold, lambda invoke, x: invoke(x) + invoke('again'))", "cancelled"),
    ],
)
def test_a_refund_sees_the_charge_that_was_running_at_the_cancel(open_flows, probe, charge, seen):
    flows = open_flows([probe.module])
    body = """
    charged = charge("charge")
    w.on_abort(lambda: [slow(1, v or e.kind) for v, e in [try_gather(charged)]])
    gather(charged)
    gather(note("shipped"))
    """
    run = flows.system.start_workflow(script(body, f"{HOLD}charge = {charge}"), key="flow")
    probe.wait_for("charge")
    run.cancel()
    assert flows.lab.started == []
    probe.release()
    with pytest.raises(ActorCancelled):
        flows.finish()
    assert (flows.lab.notes, probe.calls) == ([seen], ["charge"])


def test_a_cleanup_can_wait_on_a_channel(flows):
    flows.start(script("c = channel()\nw.on_abort(lambda: note(gather(c)))\nfail()"))
    flows.advance(1)
    flows.send("go on")
    with pytest.raises(ActorFailed):
        flows.finish()
    assert flows.lab.notes == ["go on"]


def test_a_cancel_ends_an_hour_s_back_off_at_once(flows):
    flows.start(script("gather(slow(3600))"))
    flows.advance(1)
    flows.root.cancel()
    with pytest.raises(ActorCancelled):
        flows.finish()
    assert flows.seconds == 1


@pytest.mark.parametrize("order", list(permutations(["cancel", "result", "timer"])), ids="-".join)
def test_the_first_of_cancel_result_and_timer_decides_the_one_ending(flows, order):
    at = {event: position + 1 for position, event in enumerate(order)}
    body = f"""
    return gather(slow({at["result"]}, "result"), {at["timer"]} * SECOND, timeout_value = "timer")
    """
    flows.start(script(body))
    flows.advance(at["cancel"])
    flows.root.cancel()
    flows.advance(3 - at["cancel"])
    ended = "cancel" if flows.root.info().status == Status.CANCELLED else flows.root.result()
    assert ended == order[0]
    assert [entry.message.kind for entry in flows.root.history()].count("Ended") == 1


@pytest.mark.parametrize("cancel_at", range(5))
def test_no_action_starts_after_a_cancel_and_each_descendant_ends_once(flows, cancel_at):
    top = """
    def level(w, depth):
        w.on_abort(note, "undo")
        gather(slow(1, "work"))
        gather([w.execute_workflow(level, [depth - 1])[0] for _ in range(2 if depth else 0)])
        gather(slow(1, "work"))
    """
    flows.start(script("level(w, 2)", top))
    flows.advance(cancel_at)
    started, tree = len(flows.lab.started), [flows.root]
    for handle in tree:
        tree += handle.children()
    running = [handle.key for handle in tree if handle.info().status == Status.RUNNING]
    flows.root.cancel()
    flows.advance(3)
    assert len(flows.lab.started) == started
    assert flows.lab.notes.count("undo") == len(running)
    assert {flows.system.get(key).info().status for key in running} == {Status.CANCELLED}
