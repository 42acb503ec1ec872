"""Orders of events that the kernel once got wrong, each written out so that it cannot drift."""

import pytest

from cuebook.actors import ActorEnded, Channel, Event, Limits, definition_from_dsl
from cuebook.actors.kernel.requests import Purge
from tests.simulation.disk import Fault
from tests.simulation.stage import LOAD, Stage, kinds
from tests.simulation.tuning import ONE_MESSAGE_PER_COMMIT, tuned

DOOR = """
event Open {}
event Close {}
machine door {
  initial Shut
  state Shut {}
  state Ajar { on enter creak }
  final Gone success
  from Shut to Ajar on Open
  from Ajar to Gone on Close
}
"""


@pytest.fixture
def stage():
    stage = Stage()
    with tuned(ONE_MESSAGE_PER_COMMIT):
        yield stage
    stage.close()


def step_with(host, fault):
    host.disk.next_fault = lambda: fault
    host.step()
    host.disk.next_fault = lambda: None


def open_with_door(stage):
    door = definition_from_dsl(DOOR, actions={"creak": lambda stm, event: stage.note(event.kind)})
    return stage.open(machines=[door])


def test_a_send_that_queued_behind_a_step_is_answered_once_and_after_all_that_it_caused(stage):
    flow = 'def main(w):\n  gather(w.execute_machine("door")[0])'
    (door,) = open_with_door(stage).start_workflow(flow).children()
    stage.host.slow.add("creak")
    door.send(Event(kind="Open"), wait="durable")
    closing = door.send(Event(kind="Close"), block=False)

    stage.finish_work()

    assert (closing.get(timeout=0).delivery, closing.get().status) == ("taken", "DONE")


def test_a_send_that_was_called_a_duplicate_is_not_refused_afterwards(stage):
    door = open_with_door(stage).start_machine("door")
    with stage.paused():
        door.terminate(block=False)
        sends = [door.send(Event(kind="Open", id="once"), block=False) for _ in range(2)]

    assert [send.get(timeout=0).delivery for send in sends] == ["ignored", "duplicate"]
    assert kinds(door).count("Unread") == 1


def test_a_full_mailbox_keeps_a_value_whose_sender_can_no_longer_be_told(stage):
    flow = "def main(w, inbox):\n  return gather([inbox, inbox])"
    run = stage.open(limits=Limits(held_mail=1)).start_workflow(flow, [Channel("inbox")])
    token = run.channel_tokens["inbox"]
    run.suspend()
    stage.system.send_to_channel(token, 1)
    with stage.paused():
        run.suspend(block=False)
        second = stage.system.send_to_channel(token, 2, block=False)
        stage.host.step()
        stage.host.crash()
    run.resume()

    assert second.get(timeout=0) == "duplicate"
    assert run.result(timeout=0) == [1, 2]


def test_a_stored_result_is_not_overtaken_by_an_earlier_recovery(stage):
    run = stage.open().start_workflow(LOAD + "def main(w):\n  return gather(work(7))")
    host = stage.host
    with stage.paused():
        for _ in range(4):
            run.resume(block=False)  # mail, to keep what follows waiting in the store
        host.step()
        step_with(host, Fault.WRITE_ERROR)
        host.workers.land()
        host.step()
        host.crash()
        while host.has_work():
            host.step()
            assert not host.workers.queued

    assert (run.result(timeout=0), len(stage.runs)) == (7, 1)


def test_values_keep_their_order_across_continue_as_new(stage):
    flow = """
def main(w, inbox, first = True):
    if first:
        gather(work())
        w.continue_as_new([inbox, False])
    return gather([inbox] * 3)
"""
    run = stage.open().start_workflow(LOAD + flow, [Channel("inbox")])
    token = run.channel_tokens["inbox"]
    run.suspend()
    stage.finish_work()
    stage.system.send_to_channel(token, 1)
    with stage.paused():
        run.resume(block=False)
        stage.host.step()
        stage.system.send_to_channel(token, 2, block=False)
    stage.system.send_to_channel(token, 3)

    assert run.result(timeout=0) == [1, 2, 3]


def test_a_suspension_between_two_runs_holds_the_second_back(stage):
    flow = """
def child(w):
    w.on_abort(lambda: gather(work("cleanup")))
    gather(channel())

def main(w, first = True):
    if first:
        w.execute_workflow(child)
        w.continue_as_new([False])
    return gather(note("second run"))
"""
    run = stage.open().start_workflow(LOAD + flow)
    run.suspend()
    stage.finish_work()
    assert (run.info().status, stage.calls) == ("SUSPENDED", ["cleanup"])

    run.resume()
    assert run.result(timeout=0) == "second run"


def test_a_terminated_chart_that_is_being_reset_can_be_terminated_again(stage):
    door = open_with_door(stage).start_machine("door")
    door.terminate()
    with stage.paused():
        door.send(Event(kind="Reset"), block=False)
        door.terminate(block=False)

    assert door.info().status == "CANCELLED"


def test_a_repeated_start_is_answered_though_a_purge_follows_in_its_commit(stage):
    flow = "def main(w):\n  return 1"
    run = stage.open().start_workflow(flow, key="once")
    with stage.paused():
        again = stage.system.start_workflow(flow, key="once", block=False)
        stage.host.ask(Purge(run._id))

    assert again.get(timeout=0) == run


def test_an_action_keeps_its_timeout_when_the_commit_that_dropped_it_fails(stage):
    stage.module.action(stage.note, name="timed", timeout=5)
    run = stage.open().start_workflow(
        'load("module:stage", "timed")\ndef main(w):\n  sleep(time.second)\n  gather(timed())'
    )
    host = stage.host
    host.slow.add("stage.timed")
    stage.advance(1)
    with stage.paused():
        run.terminate(block=False)
        step_with(host, Fault.WRITE_ERROR)
        host.give_up()
    stage.advance(5)

    assert "took longer than 5 s" in run.info().error


def test_a_commit_that_lands_and_still_fails_leaves_no_action_awaited(stage):
    run = stage.open().start_workflow(LOAD + "def main(w):\n  return gather(work(7))")
    stage.host.workers.land()
    step_with(stage.host, Fault.ERROR_AFTER)

    assert run.result(timeout=0) == 7
    assert stage.host.shard.stats().running_actions == 0


@pytest.mark.parametrize("fault", [Fault.WRITE_ERROR, Fault.ERROR_AFTER])
def test_a_refusal_in_a_failed_commit_is_never_taken_for_an_acceptance(stage, fault):
    door = open_with_door(stage).start_machine("door")
    with stage.paused():
        door.terminate(block=False)
        send = door.send(Event(kind="Open"), block=False)
        stage.host.step()
        step_with(stage.host, fault)
        assert not send.done()


def test_a_reset_that_cannot_be_replayed_is_refused(stage):
    door = open_with_door(stage).start_machine("door")
    door.terminate()
    stage.host.disk.reads_histories = False

    with pytest.raises(ActorEnded, match="cannot be started again"):
        door.send(Event(kind="Reset"))


def test_a_value_that_finds_a_cleanup_broken_is_not_held_by_the_ended_actor(stage):
    flow = "def main(w, inbox):\n  w.on_abort(lambda: gather(inbox))\n  fail()"
    run = stage.open().start_workflow(flow, [Channel("inbox")])
    token = run.channel_tokens["inbox"]
    stage.host.disk.reads_histories, stage.host.ledger.lost_code = False, True
    stage.reopen(at_seconds=0)

    stage.system.send_to_channel(token, 1)

    stage.host.disk.reads_histories = True
    assert (run.info().status, kinds(run).count("Unread")) == ("FAILED", 1)


def test_a_child_that_is_between_two_runs_at_its_deadline_times_out(stage):
    flow = """
def grandchild(w):
    w.on_abort(lambda: gather(work()))
    gather(channel())

def child(w):
    w.execute_workflow(grandchild)
    w.continue_as_new()

def main(w):
    gather(w.execute_workflow(child)[0])
"""
    (child,) = stage.open().start_workflow(LOAD + flow, timeout=10).children()
    stage.advance(10)
    stage.finish_work()

    assert child.info().status == "TIMED_OUT"
