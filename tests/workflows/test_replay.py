"""A run is a fold over its messages, whatever the process, the batching or the evictions."""

import os
import random
import subprocess
import sys
import tracemalloc

import pytest

from cuebook.actors import Limits, Status
from cuebook.actors.kernel.replay import Divergence, Replay
from cuebook.journal import effects, messages
from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, encode
from cuebook.journal.entries import Entry
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import pack
from cuebook.starlark_host.workflow import CHILD_SOURCE, load, pin
from tests.support.flows import script

LAB = {"lab": ModuleSpec(("note", "slow", "broken", "answer"), {}, {})}
START = messages.Start(
    bytes(16), "key", b"hash", "", EMPTY_LIST, EMPTY_DICT, None, 1, "default", {}, None, False, "~"
)

RACE = """
inbox = channel()
racers = {name: w.execute_workflow(nap, [name])[0] for name in set(["tortoise", "hare"])}
racers["mail"] = inbox
sleep(3 * SECOND)
winner = racers.keys()[select(racers.values())]
gather(note([winner, w.uuid(), set(racers)]))
gather(inbox)
return winner, gather(inbox)
"""
NAP = 'def nap(w, name):\n    sleep(SECOND if name == "hare" else 2 * SECOND)'
RESUME = """
import sys
from cuebook.actors import ActorSystem
with ActorSystem(sys.argv[1]) as system:
    run = system.get("flow")
    (token,) = run.channel_tokens.values()
    system.send_to_channel(token, "go")
    print(run.result(timeout=30))
"""


def program(body, top=""):
    return load(pin(script(body, top), "flow.star", {}, LAB))


@pytest.mark.parametrize(("seed", "resident_bytes"), [("1", 1), ("2", 1 << 26)])
def test_a_race_has_the_same_winner_in_another_process(open_flows, seed, resident_bytes):
    flows = open_flows(limits=Limits(resident_bytes=resident_bytes))
    flows.start(script(RACE, NAP))
    flows.advance(1)
    flows.send("second")
    flows.advance(2)
    flows.harness.stop()
    resumed = subprocess.run(
        [sys.executable, "-c", RESUME, flows.harness.path],
        env=os.environ | {"PYTHONHASHSEED": seed},
        capture_output=True,
        text=True,
    )
    assert resumed.stdout == "('hare', 'go')\n", resumed.stderr


@pytest.mark.parametrize(
    ("changed", "replayed"),
    [("gather(slow(10))", "lab.slow"), ("gather(note(11))", "lab.note"), ("return", None)],
)
def test_other_code_on_the_same_history_is_caught_at_its_line(changed, replayed):
    original = program("gather(note(10))").behaviour()
    history = [pack(Entry(0, START, original.handle(START, 0)))]
    original.close()
    replay = Replay(lambda position: history[position:], lambda _: program(changed), 0)
    with pytest.raises(Divergence) as caught:
        replay.step()
    replay.close()
    assert (caught.value.position, caught.value.recorded.line) == (0, 5)
    assert getattr(caught.value.replayed, "name", None) == replayed


BUSY = """
pending = [note(n) for n in range(6)] + [pair(), w.execute_workflow(main)[0]]
select(pending)
try_gather(pending[:4] + [poll(note, "ret == 1", interval = SECOND, timeout = 3 * SECOND)])
sleep(SECOND)
try_gather([guarded()] + pending, timeout = SECOND)
note(), note()
"""
BUSY_TOP = """
pair = derived_action(note, lambda invoke: [invoke(), invoke()])
guarded = derived_action(note, lambda invoke: gather([note(), note(), note()]))
"""


@pytest.mark.parametrize("seed", range(20))
def test_results_that_the_kernel_is_told_it_may_skip_change_nothing_visible(seed):
    draw, run = random.Random(seed), program(BUSY, BUSY_TOP).behaviour()
    now, owed, caused = 0, [], run.handle(START, 0)
    while not any(type(effect) is effects.Finish for effect in caused):
        for effect in caused:
            if type(effect) is effects.SetTimer:
                owed.append(messages.Fired(effect.op, effect.due))
            elif type(effect) in (effects.CallAction, effects.StartChild):
                failure = Failure("failed", "Oops", "") if draw.random() < 0.2 else None
                value = None if failure else encode(draw.randrange(2))
                owed.append(messages.Resolved(effect.op, value, failure))
        promise, view, caused = run.wait(), run.view(), []
        needed = promise.needed
        while needed > 0:
            message = owed.pop(draw.randrange(len(owed)))
            if type(message) is messages.Fired:
                now, needed = max(now, message.due), 0
            elif message.op in promise.ops:
                needed = 0 if message.failure and promise.ends_on_failure else needed - 1
            caused = run.handle(message, now)
            assert not needed or (caused, run.view()) == ([], view)
    run.close()


def test_a_gather_over_many_needs_waking_only_for_the_last():
    run = program("gather([w.execute_workflow(main)[0] for _ in range(1000)])").behaviour()
    turns = [run.handle(START, 0)]
    while type(turns[-1][-1]) is effects.Yield:
        assert run.wait() is None
        turns.append(run.handle(messages.Continue(), 0))
    assert max(map(len, turns)) <= effects.EFFECTS_PER_TURN + 1
    assert run.wait() == (set(range(1, 1001)), 1000, True)
    run.close()


def test_ten_thousand_reports_replay_their_parent_only_once_for_each_restart(flows, monkeypatch):
    top = "def child(w, n):\n    sleep((1 + n % 2) * SECOND)\n    return n"
    body = "return gather([w.execute_workflow(child, [n])[0] for n in range(10000)])"
    flows.start(script(body, top))
    kind, wakings = type(program("pass").behaviour()), []
    handle = kind.handle

    def counted(self, message, now):
        if type(message) is messages.Start and message.key == "flow":
            wakings.append(flows.seconds)
        return handle(self, message, now)

    monkeypatch.setattr(kind, "handle", counted)
    assert flows.finish() == list(range(10_000))
    assert wakings == [1, 2]


def test_a_child_s_top_level_takes_the_same_turns_whichever_run_does_the_work():
    source = script("return len(TABLE)", "TABLE = [n for n in range(150000)]")
    shared = load(pin(source, CHILD_SOURCE, {}, LAB))

    def side_by_side(count):
        runs = [shared.behaviour() for _ in range(count)]
        turns = [[run.handle(START, 0) for run in runs]]
        while turns[-1][0] == [effects.Yield()]:
            turns.append([run.handle(messages.Continue(), 0) for run in runs])
        for run in runs:
            run.close()
        return list(zip(*turns, strict=True))

    abandoned = shared.behaviour()
    assert abandoned.handle(START, 0) == [effects.Yield()]
    abandoned.close()
    (leader, follower), (latecomer,) = side_by_side(2), side_by_side(1)
    assert leader == follower == latecomer
    assert leader[-1] == [effects.Finish(Status.DONE, encode(150000))]


def test_what_a_child_s_top_level_built_is_shared_by_its_runs_and_freed_with_them():
    size = 8 << 20
    shared = load(pin(script("sleep(SECOND)", f'BIG = "x" * {size}'), CHILD_SOURCE, {}, LAB))
    tracemalloc.start()
    try:
        runs = [shared.behaviour() for _ in range(3)]
        assert all(type(run.handle(START, 0)[0]) is effects.SetTimer for run in runs)
        while runs:
            runs.pop().close()
        left, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert left < size < most < 2 * size


def test_a_parked_run_shows_its_stack_and_variables():
    run = program("count = 3\nwait(note(count))", "def wait(f):\n    gather(f)").behaviour()
    run.handle(START, 0)
    state = run.inspect()
    run.close()
    assert [(call["function"], call["line"]) for call in state["stack"]] == [
        ("main", 7),
        ("wait", 4),
    ]
    assert state["stack"][0]["variables"]["count"] == "3"
    assert state["open"] == [{"op": 1, "name": "lab.note", "started_at": "flow.star:7"}]
