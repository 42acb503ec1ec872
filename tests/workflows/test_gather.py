"""`gather`, `try_gather`, `select`, `sleep` and `future.cancel`."""

import threading
from decimal import Decimal

import pytest

from cuebook.actors import ActorFailed, Module, Status
from tests.support.flows import script


def test_actions_start_together_when_the_workflow_next_waits(flows):
    body = """
    first, second = slow(2, "a"), slow(2, "b")
    print("nothing has started")
    return gather(first) + gather(second)
    """
    assert flows.run(body) == "ab"
    assert flows.seconds == 2
    effects = flows.root.history()[0].effects
    assert [effect.kind for effect in effects] == ["Print", "CallAction", "CallAction"]


def test_an_action_never_starts_if_the_workflow_fails_before_it_waits(flows):
    assert "no" in flows.failure('sleep(SECOND)\nnote("lost")\nfail("no")').message
    assert flows.lab.notes == []


def test_gather_gives_the_shape_that_it_was_given(flows):
    body = """
    return [
        gather([slow(2, 1), slow(1, 2)]),
        gather((note(3),)),
        gather({"x": slow(1, 4), 5: note(6)}),
        gather({"deep": [(note(7), note(8))]}),
        gather([]),
    ]
    """
    assert flows.run(body) == [[1, 2], (3,), {"x": 4, 5: 6}, {"deep": [(7, 8)]}, []]


def test_a_future_can_be_gathered_again_and_gives_a_fresh_copy(flows):
    body = """
    future = slow(1, [1])
    gather(future).append(2)
    sleep(SECOND)
    return gather([future, future])
    """
    assert flows.run(body) == [[1], [1]]
    assert flows.lab.notes == [[1]]


def test_arguments_are_copied_at_the_call(flows):
    assert flows.run("items = [1]\nf = slow(1, items)\nitems.append(2)\nreturn gather(f)") == [1]


def test_the_first_failure_ends_the_workflow_without_waiting_for_the_rest(flows):
    failure = flows.failure('gather([slow(9), broken(3, "late"), broken(1, "early", {"n": 1})])')
    assert flows.seconds == 1
    assert (failure.type, failure.data) == ("ActionError", {"n": 1})
    assert failure.message == "lab.broken failed: ActionError: early"
    assert "workflow.star:5:" in str(failure)
    assert "gather([slow(9)" in str(failure)


def test_among_failures_that_have_all_come_the_journal_s_order_decides(flows):
    body = 'futures = [broken(2, "late"), broken(1, "early")]\nsleep(3 * SECOND)\ngather(futures)'
    assert "early" in flows.failure(body).message


def test_what_is_unresolved_at_a_timeout_keeps_running(flows):
    body = """
    futures = [slow(1, "quick"), slow(4, "slow")]
    early = gather(futures, timeout = 2 * SECOND, timeout_value = "waiting")
    return early, gather(futures[1], timeout = SECOND), gather(futures, timeout = time.hour)
    """
    assert flows.run(body) == (["quick", "waiting"], None, ["quick", "slow"])
    assert flows.seconds == 4


def test_zero_or_less_is_no_wait(flows):
    body = """
    future = slow(1, "x")
    sleep(0 * SECOND)
    sleep(-SECOND)
    seen = [gather(future, timeout = 0 * SECOND), select([future], timeout = -SECOND)]
    return seen + [gather(future)]
    """
    assert flows.run(body) == [None, None, "x"]
    assert flows.effects("SetTimer") == []


def test_try_gather_gives_each_outcome(flows):
    body = """
    dropped = slow(9)
    sleep(SECOND)
    dropped.cancel()
    futures = [slow(1, "ok"), broken(1, "no", [7]), dropped, slow(9)]
    return [
        (value, error and (error.kind, error.type, error.message, error.data))
        for value, error in try_gather(futures, timeout = 2 * SECOND)
    ]
    """
    assert flows.run(body) == [
        ("ok", None),
        (None, ("failed", "ActionError", "no", [7])),
        (None, ("cancelled", "ActionCancelled", "lab.slow was cancelled", None)),
        (None, ("pending", "Pending", "the wait ran out", None)),
    ]


def test_a_result_that_starlark_has_no_type_for_is_that_future_s_error(open_flows):
    odd = Module("odd")
    odd.action(lambda: Decimal(1), name="price")
    body = "f = price()\nsleep(SECOND)\nreturn try_gather(f)[1].message"
    assert "no type for a Decimal" in open_flows([odd]).run(body, 'load("module:odd", "price")')


def test_select_gives_the_first_to_be_ready_and_never_fails(flows):
    body = """
    futures = [slow(3), broken(2), slow(4)]
    picks = [select(futures, timeout = SECOND), select(futures)]
    sleep(3 * SECOND)
    return picks + [select(futures), select((futures[2], futures[0]))]
    """
    assert flows.run(body) == [None, 1, 1, 1]


def test_select_ignores_a_future_from_an_earlier_select(flows):
    body = """
    early, late = slow(2), slow(4)
    picks = [select([early, late], timeout = SECOND), select([late])]
    return picks + [select([late, early])]
    """
    assert flows.run(body) == [None, 0, 1]
    assert flows.seconds == 4


def test_a_select_loop_sees_every_future_once(flows):
    body = """
    pending = [slow(n % 3, n) for n in range(300)]
    seen = [gather(pending.pop(select(pending))) for _ in range(300)]
    return [n % 3 for n in seen] == sorted([n % 3 for n in seen]), sorted(seen)
    """
    assert flows.run(body) == (True, list(range(300)))


def test_select_gives_the_earliest_however_the_list_changes_between_calls(flows):
    body = """
    def pick(items):
        return items[int(w.random() * len(items))]

    made = [slow(1 + n % 3, n) for n in range(30)]
    rank = {}
    for _ in made:
        left = [f for f in made[::-1] if f not in rank]
        rank[left[select(left)]] = len(rank)
    items = made[:8]
    for _ in range(200):
        at = select(items)
        if at != items.index(min(items, key = rank.get)):
            fail("chose", at, "of", [rank[f] for f in items])
        change = pick(["pop", "pop", "replace", "reverse", "keep"])
        if change == "pop":
            items.pop(at)
            items.append(pick(made))
        elif change == "replace":
            items[at] = pick(made)
        elif change == "reverse":
            items = items[::-1]
    return [gather(f) % 3 for f in rank]
    """
    assert flows.run(body) == [0] * 10 + [1] * 10 + [2] * 10


def test_an_action_cancelled_before_the_next_wait_never_starts(flows):
    body = "f = note(1)\nf.cancel()\nsleep(SECOND)\nf.cancel()\nreturn try_gather(f)[1].kind"
    assert flows.run(body) == "cancelled"
    assert flows.lab.notes == []


def test_cancelling_what_has_resolved_changes_nothing(flows):
    assert flows.run("f = slow(1, 5)\ngather(f)\nf.cancel()\nreturn gather(f)") == 5


def test_an_action_that_waits_for_another_workflow_frees_its_slot_after_a_restart_too(
    open_harness,
):
    desk, asked = Module("desk", concurrency=1), threading.Semaphore(0)
    opened = threading.Event()
    desk.action(lambda word: word.upper(), name="shout")
    top = 'load("module:desk", "ask", "shout")\ndef main(w):\n    return '

    @desk.action
    def ask():
        assert opened.wait(30)
        inner = harness.system.get("inner")
        asked.release()
        return inner.result()

    harness = open_harness(modules=[desk])
    harness.system.start_workflow(top + "gather(shout(gather(channel())))", key="inner")
    harness.system.start_workflow(top + "gather(ask())", key="outer")
    opened.set()
    assert asked.acquire(timeout=30)
    opened.clear()
    harness.restart()
    opened.set()
    assert asked.acquire(timeout=30)
    (token,) = harness.get("inner").channel_tokens.values()
    harness.system.send_to_channel(token, "go")
    assert harness.get("outer").result(30) == "GO"


def test_a_workflow_stays_open_for_actions_that_nothing_waited_on(flows):
    flows.start(script('slow(2, "sent")\nreturn "done"'))
    flows.advance(1)
    assert flows.root.info().status == Status.RUNNING
    assert flows.finish() == "done"
    assert flows.lab.notes == ["sent"]


@pytest.mark.parametrize("wait", ["", "sleep(2 * SECOND)"])
def test_it_fails_if_one_of_those_does_and_the_others_still_run(flows, wait):
    failure = flows.failure(f'broken(1, "unseen")\n{wait}\nslow(2, "sent")')
    assert "which nothing waited for" in failure.message
    assert "unseen" in failure.message
    assert "workflow.star:5" in str(failure)
    assert flows.lab.notes == ["sent"]


@pytest.mark.parametrize("last_line", ["pass", 'slow(5, "sent")'])
def test_actions_left_behind_by_a_timeout_or_select_are_cancelled(flows, last_line):
    body = f"""
    gather(slow(4, "timed out"), timeout = SECOND)
    select([slow(1, "winner"), broken(3), slow(3, "loser")])
    {last_line}
    """
    flows.run(body)
    flows.advance(3)
    assert set(flows.lab.notes) - {"sent"} == {"winner"}


@pytest.mark.parametrize(("downtime", "left"), [(20, 30), (590, 0), (-100, 150)])
def test_a_sleep_ends_once_and_on_time_whatever_the_outage(flows, downtime, left):
    flows.start(script('sleep(time.minute)\ngather(note("woke"))'))
    flows.harness.clock.advance(10)
    flows.harness.restart(downtime)
    if left:
        flows.harness.clock.advance(left - 1)
        assert flows.lab.notes == []
    flows.harness.clock.advance(min(left, 1))
    assert flows.root.info().status == Status.DONE
    assert flows.lab.notes == ["woke"]


@pytest.mark.parametrize(
    ("line", "waiting_for"),
    [
        ("sleep(time.hour)", "a sleep until 2030-01-01 01:00:00 +0000 UTC"),
        ("gather(slow(9))", "lab.slow"),
        ("gather([slow(9), slow(9), channel()])", "2 actions and 1 channel"),
        ("select([slow(9), channel()])", "the first of 2 futures or channels"),
    ],
)
def test_info_says_what_a_workflow_waits_for_and_where(flows, line, waiting_for):
    flows.start(script(line))
    flows.advance(1)
    wait, _, retries = flows.root.info().waiting_for.partition("; ")
    assert wait == f"{waiting_for} (workflow.star:5)"
    assert retries.endswith("will be tried again") == ("slow" in line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sleep(5)", "got int, want a duration, such as 5 * time.second"),
        ("gather(note(), timeout = 1.5)", "timeout: got float, want a duration"),
        ("gather(None)", "got NoneType, want a future"),
        ("gather([w.execute_workflow('x')])", "gives (future, key)"),
        ("x = []\nx.append(x)\ngather(x)", "nesting limit"),
        ("select([])", "would wait for ever"),
        ("select([[note()]])", "got list, want futures or channels"),
        ("select(note())", "got future"),
        ("note().cancle()", "did you mean cancel"),
        ("gather(note(), timeuot = SECOND)", "did you mean timeout"),
        ('note(value = {"a": [1, 2, main]})', 'lab.note: kwargs["value"]["a"][2]'),
        ("x = []\nx.append(x)\nnote(x)", "args[0][0]: the value contains itself"),
        ("return [note()]", "main: result[0]: a value of type future"),
    ],
)
def test_misuse_is_an_error_that_says_what_was_wanted(flows, line, words):
    flows.start(script(line))
    with pytest.raises(ActorFailed) as caught:
        flows.finish()
    assert words in str(caught.value)
    assert "Traceback" not in str(caught.value)
