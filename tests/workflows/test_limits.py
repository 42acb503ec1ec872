"""A script that asks for too much fails alone, and one that only lasts long does not fail."""

import pytest

from cuebook.actors import ActorCancelled, Limits, Module, Status
from tests.support.flows import script

SMALL = Limits(steps=20_000, memory_bytes=200_000)
BLOB = 'load("module:blobs", "blob")'


@pytest.fixture
def small(open_flows):
    blobs = Module("blobs")
    blobs.action(lambda: "x" * 10_000, name="blob")
    return open_flows([blobs], limits=SMALL)


@pytest.mark.parametrize("line", ["pass", "note()", "print()", "w.start_workflow(idle)"])
def test_a_runaway_script_lets_others_run_and_can_be_cancelled(open_flows, line):
    flows = open_flows(limits=Limits(steps=1 << 50, memory_bytes=1 << 50))
    body = f'w.on_abort(note, "undone")\nfor _ in range(1 << 60):\n    {line}'
    flows.system.start_workflow(script(body, "def idle(w):\n    pass"), key="flow")
    assert flows.system.start_workflow(script('return gather(note("ran"))')).result(30) == "ran"
    flows.harness.restart()
    assert flows.root.info().status == Status.RUNNING
    flows.root.cancel()
    with pytest.raises(ActorCancelled):
        flows.root.result(30)
    assert flows.lab.notes == ["ran", "undone"]


@pytest.mark.parametrize(
    "line",
    [
        "pass",
        "sleep(0 * SECOND)",
        "gather(done)",
        "select([done])",
        "gather(inbox, timeout = 0 * SECOND)",
        "try_gather(idle())",
        "note().cancel()",
        "w.set_progress(1)",
    ],
)
def test_a_wait_that_does_not_wait_does_not_restart_the_step_limit(small, line):
    body = f"done, inbox = slow(1), channel()\ngather(done)\nfor _ in range(1 << 60):\n    {line}"
    top = "idle = derived_action(note, lambda invoke: None)"
    assert "steps limit of 20,000" in small.failure(body, top).message


@pytest.mark.parametrize("source", ["note()", "inbox"])
def test_the_step_limit_does_not_depend_on_results_coming_early(small, source):
    body = f"""
    inbox = channel()
    sources = [{source} for _ in range(10)]
    sleep(SECOND)
    for each in sources:
        gather(each)
        for _ in range(4000):
            pass
    """
    small.start(script(body))
    for _ in range(10):
        small.send(None)
    assert small.finish() is None


@pytest.mark.parametrize(
    "body",
    [
        'for n in range(40):\n    note("x" * 10000 + str(n))',
        "gather([blob() for _ in range(40)])",
        "held = [blob() for _ in range(40)]\nsleep(SECOND)\ngather(held[-1])",
        "one = blob()\ngather([one] * 40)",
        'for n in range(40):\n    w.on_abort(len, "x" * 10000 + str(n))',
        "held = [gather(blob()) for _ in range(40)]",
    ],
)
def test_what_the_host_holds_for_a_script_counts_as_its_memory(small, body):
    assert "memory_bytes limit" in small.failure(body, BLOB).message


@pytest.mark.parametrize("line", ["note()", "w.execute_workflow(idle)"])
def test_starting_without_end_meets_the_memory_limit(small, line):
    body = f'w.on_abort(note, "undone")\nfor _ in range(1 << 60):\n    {line}'
    message = small.failure(body, "def idle(w):\n    sleep(SECOND)").message
    assert "futures in flight at once: over the memory_bytes limit" in message
    assert small.lab.notes == ["undone"]


def test_results_that_only_an_old_select_listed_are_not_held_against_the_script(small):
    body = """
    select([note()] + [slow(1, "x" * 4000) for _ in range(30)])
    sleep(2 * SECOND)
    return len("y" * 150000)
    """
    assert small.run(body) == 150_000


def test_a_child_s_endless_top_level_lets_others_run_and_can_be_cancelled(open_flows):
    flows = open_flows(limits=Limits(steps=1 << 50))
    endless = script("pass", "[n for n in range(1 << 60) if False]")
    root = flows.system.start_workflow(script(f"gather(w.execute_workflow({endless!r})[0])"))
    assert flows.system.start_workflow(script('return gather(note("ran"))')).result(30) == "ran"
    (child,) = root.children()
    root.cancel()
    with pytest.raises(ActorCancelled):
        child.result(30)


def test_results_and_channels_that_are_dropped_never_add_up(small):
    body = """
    for round in range(40):
        gather([blob(), blob()])
        blob()
        select([channel(), note()])
        if round == 20:
            sleep(SECOND)
    return "done"
    """
    assert small.run(body, BLOB) == "done"


def test_a_huge_print_or_failure_is_cut_short(flows):
    failure = flows.failure('print("x" * 1000000)\nsleep(SECOND)\nfail("y" * 1000000)')
    assert flows.effects("Print")[0]["text"].endswith("x... (1,000,000 characters)")
    assert len(str(failure)) < 20_000


def test_measuring_a_large_run_is_spread_over_turns_that_replay_repeats(open_flows):
    def turns_and_result(memory_bytes):
        flows.harness.restart(limits=Limits(memory_bytes=memory_bytes))
        run = flows.system.start_workflow(script(body))
        flows.harness.settle()
        turns = len(run.history())
        flows.harness.restart(downtime=1)
        return turns, flows.system.get(run.key).result(30)

    flows = open_flows()
    body = 'held = [0] * 400000\n"x" * 3000000\n"x" * 3000000\n"x" * 3000000\n"x" * 3000000'
    body += "\nsleep(SECOND)\nreturn len(held)"
    unmeasured, measured = turns_and_result(1 << 30), turns_and_result(14 << 20)

    assert unmeasured[1] == measured[1] == 400_000
    assert measured[0] > unmeasured[0] + 20
