"""Detached and awaitable children, and charts as children."""

from datetime import timedelta

import pytest

from cuebook.actors import (
    ActorCancelled,
    ActorFailed,
    BadToken,
    DeadlineExceeded,
    LimitExceeded,
    Limits,
    Sensitive,
    Status,
    definition_from_dsl,
)
from tests.support.flows import PREAMBLE, script

WORKERS = '''
def nap(w, seconds, value = None):
    sleep(seconds * SECOND)
    return gather(note(value))

def crash(w, seconds, message = "crashed"):
    sleep(seconds * SECOND)
    fail(message)

ADD = """
def main(w, a, b):
    sleep(time.second)
    return a + b
"""
'''


def statuses(handle):
    return [child.info().status for child in handle.children()]


def test_a_detached_child_on_the_last_line_outlives_its_parent_and_runs_once(flows):
    key = flows.run('return w.start_workflow(nap, [2], {"value": "later"})', WORKERS)
    assert flows.seconds == 0
    assert flows.finish(key) == "later"
    assert flows.lab.notes == ["later"]
    assert flows.system.get(key).info().parent == "flow"


def test_a_detached_child_runs_even_if_its_parent_fails_at_once(flows):
    flows.failure('w.start_workflow(nap, [1, "later"])\nfail("no")', WORKERS)
    flows.advance(1)
    assert flows.lab.notes == ["later"]


@pytest.mark.parametrize(("timeout", "ends_at"), [("None", 4), ("time.hour", 4), ("2 * SECOND", 2)])
def test_a_detached_child_outlives_its_parent_only_until_the_deadline(flows, timeout, ends_at):
    key = flows.run(f"return w.start_workflow(nap, [9], timeout = {timeout})", WORKERS, timeout=4)
    with pytest.raises(DeadlineExceeded):
        flows.finish(key)
    assert (flows.seconds, flows.root.info().status) == (ends_at, Status.DONE)


@pytest.mark.parametrize(("flow", "words"), [("def main(w:", "<child>:1"), ("absent", "'absent'")])
def test_a_detached_child_that_cannot_start_fails_its_parent(flows, flow, words):
    body = f"sleep(SECOND)\nw.start_workflow({flow!r})\nsleep(SECOND)"
    assert words in str(flows.failure(body))


def test_a_detached_child_s_failure_does_not_reach_its_parent(flows):
    assert flows.run("w.start_workflow(crash, [1])\nsleep(2 * SECOND)\nreturn 1", WORKERS) == 1
    assert statuses(flows.root) == [Status.FAILED]


@pytest.mark.parametrize("flow", ["ADD", "bytes(ADD)", '"adder"', "add"])
def test_a_flow_is_source_as_text_or_bytes_a_registered_name_or_a_def(open_flows, flow):
    flows = open_flows(workflows={"adder": "def main(w, a, b): return a + b"})
    top = WORKERS + "def add(w, a, b):\n    return gather(slow(1, a + b))"
    body = f'future, key = w.execute_workflow({flow}, args = (1,), kwargs = {{"b": 2}})\n'
    total, key = flows.run(body + "sleep(SECOND)\nreturn gather(future), key", top)
    assert total == flows.system.get(key).result() == 3
    assert flows.system.get(key).history()[0].message.fields["key"] == key


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("w.execute_workflow(lambda w: 1)", "got lambda, want a top-level def"),
        ("w.start_workflow(NAMED_LAMBDA)", "got lambda"),
        ("def nap(w):\n    pass\nw.execute_workflow(nap)", "got nap, which is nested or loaded"),
        ("w.execute_workflow(shipped)", "got shipped, which is nested or loaded"),
        ("w.execute_workflow(note)", "got action"),
        ('w.execute_workflow(nap, [{"a": [channel()]}])', 'args[0]["a"][0]: a channel'),
        ('w.start_workflow(ADD, kwargs = {"a": channel()})', 'kwargs["a"]: a channel'),
        ("w.execute_workflow(nap, [nap])", "args[0]: a value of type function"),
        ("w.execute_workflow(nap, kwargs = {1: 2})", "want string keys"),
        ("w.start_workflow(nap)", "nap: missing 1 argument (seconds)"),
        ('w.execute_workflow(nap, ["x" * 3000])', "value_bytes limit of 2,000"),
        ('w.execute_workflow("#" * 3000 + ADD)', "source_bytes limit of 2,000"),
    ],
)
def test_what_cannot_be_a_child_is_refused_at_the_call(open_flows, line, words):
    flows = open_flows(limits=Limits(value_bytes=2000, source_bytes=2000))
    flows.lab.module.file("lib.star", "def shipped(w):\n    pass")
    flows.harness.restart()
    top = 'load("module:lab?file=lib.star", "shipped")\nNAMED_LAMBDA = lambda w: 1' + WORKERS
    assert words in flows.failure(line, top).message
    assert flows.root.children() == []


@pytest.mark.parametrize(
    ("flow", "words"),
    [
        ("'def main(w:'", "<child>:1"),
        ("'(1 // 0)'", "<child>:1:4: division by zero"),
        ("'x = len([])'", "needs a function main"),
        ("'no'", "'no'"),
    ],
)
def test_a_child_that_cannot_start_is_an_error_at_the_gather(flows, flow, words):
    body = f"f, _ = w.execute_workflow({flow})\nsleep(SECOND)\ngather(f)"
    assert words in str(flows.failure(body))
    assert flows.seconds == 1


def test_a_child_s_error_surfaces_at_the_gather_with_the_chain(flows):
    top = WORKERS + "def middle(w):\n    gather(w.execute_workflow(crash, [1, 'root cause'])[0])"
    failure = flows.failure("f, _ = w.execute_workflow(middle)\nsleep(3 * SECOND)\ngather(f)", top)
    assert flows.seconds == 3
    assert failure.message == "child middle failed: fail: root cause"
    text = str(failure)
    assert text.index("in main") < text.index("in middle") < text.index("in crash")
    assert flows.root.children()[0].key in text


def test_a_failure_from_the_deepest_tree_stays_small_and_keeps_its_cause(flows):
    top = """
    def dive(w, depth):
        gather(w.execute_workflow(dive, [depth - 1])[0] if depth else broken(1, "the bottom"))
    """
    failure = flows.failure("dive(w, 1000)", top)
    assert failure.message == "child dive failed: lab.broken failed: ActionError: the bottom"
    assert len(str(failure)) < 20_000
    assert str(failure).endswith("ActionError: the bottom")


def test_five_children_give_their_outcomes_in_argument_order(flows):
    body = """
    futures = [w.execute_workflow(crash if n == 1 else nap, [5 - n, n])[0] for n in range(5)]
    return [error.message if error else value for value, error in try_gather(futures)]
    """
    assert flows.run(body, WORKERS) == [0, "fail: 1", 2, 3, 4]
    assert len(flows.effects("StartChild")) == 5
    keys = {child.key for child in flows.root.children()}
    assert (len(keys), len(set(map(len, keys)))) == (5, 1)


@pytest.mark.parametrize("ending", ["return", "fail", "cancel", "continue"])
def test_however_a_parent_ends_only_its_awaitable_children_are_cancelled(flows, ending):
    last = {"fail": "fail()", "cancel": "sleep(time.hour)", "continue": "w.continue_as_new([1])"}
    source = f"""{PREAMBLE}{WORKERS}
def main(w, again = False):
    if not again:
        w.execute_workflow(nap, [3, "bound"])
        w.start_workflow(nap, [3, "detached"])
        sleep(2 * SECOND)
        {last.get(ending, "return")}
"""
    keys = [child.key for child in flows.start(source).children()]
    flows.advance(2)
    if ending == "cancel":
        flows.root.cancel()
    flows.advance(1)
    assert [flows.system.get(k).info().status for k in keys] == [Status.CANCELLED, Status.DONE]
    assert flows.lab.notes == ["detached"]


def test_cancelling_only_a_child_is_an_ordinary_error_in_its_parent(flows):
    flows.start(script("gather(w.execute_workflow(nap, [9])[0])", WORKERS))
    flows.advance(1)
    flows.root.children()[0].cancel("not needed")
    with pytest.raises(ActorFailed, match=r"child nap was cancelled.*not needed"):
        flows.finish()


def test_a_future_cancels_its_child(flows):
    body = """
    future, _ = w.execute_workflow(nap, [9])
    early = gather(future, timeout = SECOND, timeout_value = "still going")
    future.cancel()
    return early, try_gather(future)[1].kind
    """
    assert flows.run(body, WORKERS) == ("still going", "cancelled")
    assert statuses(flows.root) == [Status.CANCELLED]


def test_annotations_and_the_namespace_reach_every_descendant(flows):
    top = """
    def level(w, depth):
        sleep(SECOND)
        below = gather(w.execute_workflow(level, [depth - 1])[0]) if depth else []
        return [(w.namespace, w.annotations)] + below
    """
    flows.start(script("return level(w, 2)", top), namespace="eu", annotations={"team": "web"})
    assert flows.finish(namespace="eu") == [("eu", {"team": "web"})] * 3


def test_a_detached_child_inherits_them_too(flows):
    top = "def later(w):\n    sleep(SECOND)\n    return w.namespace, w.annotations, w.key"
    flows.start(
        script("return w.start_workflow(later)", top), namespace="eu", annotations={"a": "b"}
    )
    key = flows.finish(namespace="eu")
    assert flows.finish(key, namespace="eu") == ("eu", {"a": "b"}, key)


def test_a_child_has_limits_of_its_own(open_flows):
    flows = open_flows(limits=Limits(held_mail=1))
    top = "def listen(w):\n    c = channel()\n    sleep(2 * SECOND)\n    return gather(c)"
    body = "f, _ = w.execute_workflow(listen)\nreturn listen(w), gather(f)"
    (key,) = [child.key for child in flows.start(script(body, top)).children()]
    flows.send("up")
    flows.send("down", key=key)
    flows.advance(1)
    with pytest.raises(LimitExceeded, match="held_mail"):
        flows.send("one too many", key=key)
    assert flows.finish() == ("up", "down")


def test_a_secret_passes_through_a_child_unread(flows):
    source = PREAMBLE + (
        "def child(w, token):\n    gather(slow(1, 'Bearer ' + token))\n    return str(token)\n"
        "def main(w, token):\n    return gather(w.execute_workflow(child, [token])[0])"
    )
    flows.start(source, [Sensitive("hunter2")])
    assert flows.finish() == "<sensitive>"
    assert flows.lab.notes[0].reveal() == "Bearer hunter2"


def test_each_actor_s_token_reaches_that_actor_alone(flows):
    flows.start(script("try_gather(w.execute_workflow(nap, [9])[0])\nsleep(SECOND)", WORKERS))
    (child,) = flows.root.children()
    key, parents, childs = child.key, flows.root.token, child.token
    flows.advance(1)
    with pytest.raises(BadToken):
        flows.system.with_token(parents).children()
    flows.system.with_token(childs).cancel()
    assert flows.finish() is None
    with pytest.raises(ActorCancelled):
        flows.system.get(key).result()


def test_a_token_reads_its_actor_after_a_restart(flows):
    token = flows.start(script("sleep(2 * SECOND)\nreturn 7")).token
    flows.advance(1)
    assert flows.system.with_token(token).info().status == Status.RUNNING
    flows.advance(1)
    assert flows.system.with_token(token).result() == 7


def test_a_channel_token_that_a_child_hands_out_works(flows):
    top = (
        "def ask(w):\n    reply = channel()\n    try_gather(note(reply))\n    return gather(reply)"
    )
    flows.start(script("return gather(w.execute_workflow(ask)[0])", top))
    flows.advance(1)
    flows.system.send_to_channel(flows.lab.notes[0].token, "approved")
    assert flows.finish() == "approved"


@pytest.mark.parametrize("downtime", [5, 20])
def test_parent_and_children_expire_at_the_root_s_deadline(flows, downtime):
    body = """
    sleep(40 * SECOND)
    w.start_workflow(nap, [25, "detached"])
    gather(w.execute_workflow(nap, [25, "bound"], timeout = time.hour)[0])
    """
    deadline = flows.start(script(body, WORKERS), timeout=60).info().deadline
    flows.harness.clock.advance(50)
    flows.harness.restart(downtime)
    flows.harness.clock.advance(max(10 - downtime, 0))
    tree = [flows.root, *flows.root.children()]
    assert [(h.info().status, h.info().deadline) for h in tree] == [("TIMED_OUT", deadline)] * 3
    assert flows.lab.notes == []
    with pytest.raises(DeadlineExceeded, match="flow set"):
        tree[-1].result()


def test_a_child_s_own_timeout_is_an_error_in_its_parent(flows):
    body = "return try_gather(w.execute_workflow(nap, [9], timeout = 2 * SECOND)[0])[1].kind"
    assert flows.run(body, WORKERS, timeout=60) == "timed_out"
    info = flows.root.children()[0].info()
    assert info.deadline - info.started == timedelta(seconds=2)


DOOR = """
event Open {}
machine door {
  initial Shut
  carry who
  state Shut {}
  final Opened success
  from Shut to Opened on Open
}
"""


@pytest.mark.parametrize("machine", ['"door"', "DOOR"])
def test_a_chart_is_an_awaitable_child_that_takes_events(open_flows, machine):
    flows = open_flows(machines=[definition_from_dsl(DOOR, "door")])
    body = f"""
    future, key = w.execute_machine({machine}, {{"who": "me"}})
    sleep(SECOND)
    delivered = gather(w.send(key, "Open"))
    return delivered, gather(future), gather(w.send(key, "Open", {{}}))
    """
    result = flows.run(body, f"DOOR = {DOOR!r}")
    assert result == ("taken", {"outcome": "success", "who": "me"}, "ended")


def test_an_event_s_data_reaches_the_chart_as_the_types_that_it_was(open_flows):
    door = DOOR.replace("on Open", "on Open set context.who = event.who")
    flows = open_flows(machines=[definition_from_dsl(door)])
    body = """
    future, key = w.execute_machine("door")
    sleep(SECOND)
    w.send(key, "Open", {"who": (b"me", set([1]), time.hour)})
    sleep(SECOND)
    return gather(future)["who"]
    """
    assert flows.run(body) == (b"me", {1}, timedelta(hours=1))


def test_a_chart_is_bound_by_its_own_timeout(flows):
    body = "return try_gather(w.execute_machine(DOOR, timeout = 2 * SECOND)[0])[1].kind"
    assert (flows.run(body, f"DOOR = {DOOR!r}"), flows.seconds) == ("timed_out", 2)


@pytest.mark.parametrize(
    ("count", "report"), [(4, {"outcome": "success", "result": 3}), (0, {"outcome": "failed"})]
)
def test_a_chart_invokes_a_registered_workflow_and_hears_how_it_ended(open_flows, count, report):
    heard = []
    machine = definition_from_dsl(
        """machine m { initial Ask  state Ask { invoke share  with { among: guests } }
           final Told told { on enter hear }  from Ask to Told on Returned }""",
        actions={"hear": lambda stm, event: heard.append(event.data)},
    )
    share = "def main(w, among):\n    sleep(2 * time.second)\n    return 12 // among"
    flows = open_flows(machines=[machine], workflows={"share": share})
    flows.run(f'gather(w.execute_machine("m", {{"guests": {count}}})[0])')
    (data,) = heard
    assert ("division by zero" in data.pop("error", "")) == (count == 0)
    assert data == report


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("w.key", "a key that execute_machine gave"),
        ("w.execute_workflow(nap, [9])[1]", "no events"),
    ],
)
def test_send_reaches_only_a_chart_that_this_workflow_started(flows, key, words):
    assert words in flows.failure(f'sleep(SECOND)\nw.send({key}, "Open")', WORKERS).message


def test_a_turn_gives_the_shard_at_most_one_new_source_to_compile(open_harness):
    flow = """
def main(w):
    texts = ["def main(w): return %d" % n for n in (1, 1, 2, 3, 1, 2)]
    return gather([w.execute_workflow(text)[0] for text in texts])
"""
    run = open_harness().system.start_workflow(flow)

    assert run.result(10) == [1, 1, 2, 3, 1, 2]
    starts = [sum(each.kind == "StartChild" for each in entry.effects) for entry in run.history()]
    assert [count for count in starts if count] == [2, 1, 3]
