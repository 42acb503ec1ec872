"""Hard cases of late, racing and repeated messages. Each holds with a crash after any commit."""

from itertools import permutations

import pytest

from cuebook.actors import ActorEnded, Channel, Event, Limits, definition_from_dsl
from cuebook.actors.kernel import residents
from tests.simulation.crashing import play, with_crashes
from tests.simulation.stage import LOAD, kinds
from tests.simulation.tuning import tuned


@with_crashes
def test_a_purged_run_s_timer_and_result_never_reach_the_next_under_its_key(stage):
    flow = "def main(w, word, wait):\n  return gather(work(word), timeout = wait * time.second)"
    system, host = stage.open(), stage.host
    system.start_workflow(LOAD + flow, ["old", 10], key="k").terminate()
    old_results = list(host.workers.running)
    stage.purge("k")
    new = system.start_workflow(LOAD + flow, ["new", 100], key="k")

    for result in old_results:
        host.tell(result)
    stage.advance(50)

    assert kinds(new) == ["Start"]
    stage.finish_work()
    assert new.result(timeout=0) == "new"


@with_crashes
def test_no_key_repeats_across_continue_as_new_or_a_purge(stage):
    flow = """
def receipt(w):
    gather(note(w.key))

def main(w, month = 1):
    gather([note("bill"), w.execute_workflow(receipt)[0]])
    if month < 2:
        sleep(time.hour)
        w.continue_as_new([month + 1])
"""
    system = stage.open()
    for _ in range(2):
        system.start_workflow(LOAD + flow, key="k")
        stage.advance(3600)
        stage.purge("k")

    assert stage.calls.count("bill") == 4
    assert len(set(stage.calls) - {"bill"}) == 4


def slow_fan_out(stage, width):
    flow = """
def child(w, number):
    sleep((1 + number) * time.second)
    return number

def main(w, width):
    return gather([w.execute_workflow(child, [n])[0] for n in range(width)])
"""
    with tuned({(residents, "_WORK_PER_REPRIEVE"): 1 << 60}):  # or a large parent would be spared
        run = stage.open(limits=Limits(resident_bytes=1)).start_workflow(flow, [width])
        parent, replays = run._id, stage.host.disk.replays
        woken_before = replays[parent]
        stage.advance(width)

    assert run.result(timeout=0) == list(range(width))
    assert 1 <= replays[parent] - woken_before <= 1 + stage.host.crashes


@with_crashes
def test_an_evicted_parent_wakes_only_when_its_wait_can_end(stage):
    slow_fan_out(stage, 6)


@pytest.mark.parametrize("width", [100, 1000])
def test_an_evicted_parent_wakes_once_however_many_children_report(width):
    play(slow_fan_out, {"width": width})


@with_crashes
def test_a_report_from_an_earlier_entry_does_not_count_towards_the_join(stage):
    source = """
event Leave {}  event Return {}  event Ready {}
machine hall {
  initial Both
  orthogonal Both {
    state Only {
      initial Waiting
      state Waiting {}
      final Fine success
      final Slow success { on enter linger }
      from Waiting to Fine on Ready
      from Waiting to Slow on Cancel
    }
  }
  state Away {}
  final Joined success
  from Both to Away on Leave
  from Away to Both on Return
  from Both join all to Joined else to Away
}
"""
    chart = definition_from_dsl(source, actions={"linger": lambda stm, event: None})
    hall = stage.open(machines=[chart]).start_machine("hall")
    stage.host.slow.add("linger")
    for kind in ("Leave", "Return"):
        hall.send(Event(kind=kind), wait="durable")

    stage.finish_work()
    assert [region.info().status for region in hall.children()] == ["DONE", "RUNNING"]
    assert hall.info().active_path == "Both"

    hall.send(Event(kind="Ready"))
    assert hall.result(timeout=0) == "success"


@pytest.mark.parametrize("order", list(permutations("ABC")), ids="".join)
@with_crashes
def test_nested_regions_join_once_after_the_last_event(stage, order):
    def region(kind):
        return (
            f"state On{kind} {{ initial Wait  state Wait {{}}  final Got success "
            f"from Wait to Got on {kind} }}"
        )

    source = f"""
event A {{}}  event B {{}}  event C {{}}
machine nest {{
  initial Outer
  orthogonal Outer {{
    state Born {{ initial Done  final Done success }}
    state Deep {{
      initial Inner
      orthogonal Inner {{ {region("A")} {region("B")} }}
      final Both success
      from Inner join all to Both else to Both
    }}
    {region("C")}
  }}
  final Joined success {{ on enter joined }}
  from Outer join all to Joined else to Joined
}}
"""
    chart = definition_from_dsl(source, actions={"joined": lambda stm, event: stage.note("join")})
    nest = stage.open(machines=[chart]).start_machine("nest")
    for kind in order:
        assert (nest.info().active_path, stage.calls) == ("Outer", [])
        nest.send(Event(kind=kind))

    assert (nest.result(timeout=0), stage.calls) == ("success", ["join"])


@with_crashes
def test_waits_that_timed_out_do_not_swallow_a_later_value(stage):
    flow = "def main(w, inbox):\n  return [gather(inbox, timeout = time.minute) for _ in range(4)]"
    run = stage.open().start_workflow(flow, [Channel("inbox")])
    stage.advance(3 * 60)

    stage.system.send_to_channel(run.channel_tokens["inbox"], "at last")

    assert run.result(timeout=0) == [None, None, None, "at last"]


@with_crashes
def test_no_value_is_lost_before_its_action_returns_or_as_its_run_ends(stage):
    flow = """
load("module:stage", "subscribe")

def main(w):
    inbox = channel()
    gather(subscribe(inbox))
    return gather(inbox)
"""
    stage.module.action(lambda inbox: stage.note(inbox).name, name="subscribe")
    system = stage.open()
    stage.host.slow.add("stage.subscribe")
    run = system.start_workflow(flow)
    (inbox,), send = stage.calls, system.send_to_channel
    send(inbox.token, "early")
    send(inbox.token, "unread")
    with stage.paused():
        stage.host.workers.land()
        racing = send(inbox.token, "racing", block=False)
    stage.finish_work()

    kept = [entry.message.fields.get("value") for entry in run.history()]
    try:
        racing.get(timeout=0)
    except ActorEnded:
        assert "racing" not in kept
    else:
        assert kept.count("racing") == 1
    assert (run.result(timeout=0), kept.count("early"), kept.count("unread")) == ("early", 1, 1)
    with pytest.raises(ActorEnded):
        send(inbox.token, "too late")


@pytest.mark.parametrize("winner", range(3))
@with_crashes
def test_a_race_of_children_and_a_channel_has_the_same_winner_on_replay(stage, winner):
    flow = """
def child(w, seconds):
    sleep(seconds * time.second)

def main(w, inbox, waits):
    racers = [w.execute_workflow(child, [wait])[0] for wait in waits] + [inbox]
    sleep(time.minute)
    gather(note(select(racers)))
    sleep(time.minute)
    return select(racers)
"""
    *waits, sent_at = [1 if racer == winner else 2 for racer in range(3)]
    run = stage.open().start_workflow(LOAD + flow, [Channel("inbox"), waits])
    stage.advance(sent_at)
    stage.system.send_to_channel(run.channel_tokens["inbox"], "value")
    stage.advance(60)
    stage.reopen(at_seconds=200)

    assert (stage.calls, run.result(timeout=0)) == ([winner], winner)


@pytest.mark.parametrize(("reopened_at", "fires_at"), [(30, 60), (600, 600), (-100, 60)])
@with_crashes
def test_a_sleep_ends_once_on_time_or_at_once(stage, reopened_at, fires_at):
    run = stage.open().start_workflow("def main(w):\n  sleep(time.minute)")
    stage.advance(10)

    stage.reopen(reopened_at)
    if fires_at > reopened_at:
        stage.advance(fires_at - reopened_at - 1)
        assert run.info().status == "RUNNING"
        stage.advance(1)

    assert (run.info().status, kinds(run).count("Fired")) == ("DONE", 1)
