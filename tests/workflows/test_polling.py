"""`poll`, its CEL checks, and `derived_action`."""

from datetime import UTC, datetime, timedelta

import pytest

from cuebook.actors import ActionError, ActorFailed, Limits, Sensitive, StarlarkError
from tests.support.flows import script


def polling(check, **options):
    settings = {"interval": "2 * SECOND", "timeout": "6 * SECOND", "timeout_value": "'gave up'"}
    rest = ", ".join(f"{name} = {text}" for name, text in ({**settings, **options}).items())
    return f"return gather(poll(action = answer, check = {check}, {rest}))"


@pytest.mark.parametrize(
    "check", ["\"ret[0] != 'busy' && ret[1] > 2\"", "lambda ret: ret[0] != 'busy' and ret[1] > 2"]
)
def test_a_poll_tries_now_and_at_each_interval_until_the_check_holds(flows, check):
    flows.lab.answers += [("busy", 3), ("free", 1), ("free", 3)]
    assert flows.run(polling(check)) == ("free", 3)
    assert flows.lab.note_times == [0, 2, 4]


@pytest.mark.parametrize(("timeout", "tries"), [(6, [0, 2, 4]), (5, [0, 2, 4]), (0, [])])
def test_a_try_due_at_or_after_the_timeout_is_not_made(flows, timeout, tries):
    flows.lab.answers.append(False)
    assert flows.run(polling("'ret'", timeout=f"{timeout} * SECOND")) == "gave up"
    assert (flows.lab.note_times, flows.seconds) == (tries, timeout)


def test_tries_missed_in_an_outage_are_not_made_up(flows):
    flows.lab.answers += [False, False, False, True]
    flows.start(script(polling("'ret'", timeout="None")))
    flows.harness.restart(downtime=9)
    assert flows.finish() is True
    assert flows.lab.note_times == [0, 9, 10, 12]


def test_a_try_still_running_at_the_timeout_is_cancelled(flows):
    body = """
    f = poll(slow, "true", [3], {"value": 1}, interval = SECOND, timeout = 2 * SECOND)
    sleep(4 * SECOND)
    return gather(f)
    """
    assert flows.run(body) is None
    assert (flows.lab.started, flows.lab.notes) == ([1], [])


def test_a_try_that_fails_fails_the_poll(flows):
    flows.lab.answers += [False, ActionError("gone")]
    assert "gone" in flows.failure(polling("'ret'")).message


def test_polls_run_side_by_side_and_can_be_cancelled(flows):
    body = """
    polls = [poll(note, "false", args = [n], interval = n * SECOND) for n in (2, 3)]
    sleep(5 * SECOND)
    for each in polls:
        each.cancel()
    sleep(3 * SECOND)
    return [error.kind for _, error in try_gather(polls)]
    """
    assert flows.run(body) == ["cancelled"] * 2
    assert sorted(flows.lab.notes) == [2, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("check", "result"),
    [
        ("ret[0] == 200 && ret[3] == null", (200, {}, "", None)),
        ("ret[3] != null || ret[0] >= 500", (0, {}, "", "refused")),
        ("ret != 'x' && ret == 1.0 && ret < 1.5 && ret != true", 1),
        ("ret.state in ['done', 'failed'] && !has(ret.error)", {"state": "done"}),
        ("ret['jobs'].all(j, j.ok) && size(ret.jobs) == 1", {"jobs": [{"ok": True}]}),
        ("ret.filter(n, n > 1).map(n, n * 2) == [4] && ret.exists_one(n, n == 1)", [1, 2]),
        ("ret.contains('ok') && ret.startsWith('é') && ret.matches('^.o')", "éok"),
        ("ret.missing == 1 || true", {}),
        ("'a' in ret && ret[1] == b'x'", {"a": 0, 1: b"x"}),
        ("ret[0] > timestamp('2020-01-01T00:00:00Z')", [datetime(2021, 1, 1, tzinfo=UTC)]),
        ("ret >= duration('1m') ? true : false", timedelta(minutes=1)),
        ("ret[0] + 1 == 2", [1, Sensitive("unread"), 2**80]),
    ],
)
def test_a_check_follows_cel(flows, check, result):
    flows.lab.answers.append(result)
    assert flows.run(polling(repr(check))) != "gave up"


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("ret >", "syntax error at column"),
        ("result == 1", "undefined: result"),
        ("ret.startswith('a')", "undefined: startswith .did you mean startsWith"),
        ("ret != None", "CEL spells it null"),
        ("ret.absent == 1", 'cannot be evaluated .* for {"n": 1, "secret": <sensitive>}'),
        ("ret.secret == 'guess'", "cannot be evaluated"),
        ("ret.n", "gives no bool"),
        ("(" * 200 + "true" + ")" * 200, "nested more than"),
        ("true" + " " * 5000, "longer than"),
        ("['ab']" + ".map(a, a + a + a + a + a + a + a + a)" * 14 + " == []", "steps limit"),
        ("[1]" + ".map(a, [a, a, a, a, a, a, a, a])" * 14 + " == []", "steps limit"),
        ("[1, 2, 3, 4, 5, 6, 7, 8].all(a, " * 9 + "true" + ")" * 9, "steps limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_or_runaway_check_fails_with_the_poll_s_place(open_flows, check, words):
    flows = open_flows(limits=Limits(steps=20_000))
    flows.lab.answers.append({"n": 1, "secret": Sensitive("guess")})
    with pytest.raises(ActorFailed, match=words) as caught:
        flows.run(polling(repr(check)))
    assert "workflow.star:5" in str(caught.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("poll(note, 'true', interval = 0 * SECOND)", "want more than zero"),
        ("poll(note, 'true', interval = 5)", "5 * time.second"),
        ("poll(main, 'true', interval = SECOND)", "got function, want action"),
        ("poll(note, note, interval = SECOND)", "got action, want a CEL expression or a function"),
        ("derived_action(note, transform = main)", "only while the top level runs"),
    ],
)
def test_misuse_is_refused_at_the_call(flows, line, words):
    assert words in flows.failure(line).message


DERIVED = """
def _twice(invoke, seconds, value):
    return [invoke(seconds, value), invoke(seconds, value = value + 1)]

twice = derived_action(slow, transform = _twice)
total = derived_action(twice, transform = lambda invoke, n: invoke(1, n)[0] + invoke(1, 10)[1])
relay = derived_action(broken, transform = lambda invoke, *args: invoke(*args))
picky = derived_action(slow, transform = lambda invoke: fail("unhappy with", invoke(1, 5)))
"""


def test_derived_actions_are_in_flight_together_and_can_be_derived_from(flows):
    assert flows.run("return gather([twice(2, 1), twice(2, value = 5), total(3)])", DERIVED) == [
        [1, 2],
        [5, 6],
        14,
    ]
    assert flows.seconds == 4


def test_a_derived_action_can_be_polled(flows):
    top = "state = derived_action(answer, transform = lambda invoke, k: json.decode(invoke())[k])"
    flows.lab.answers += ['{"s": "busy"}', '{"s": "done"}']
    body = "return gather(poll(state, \"ret == 'done'\", args = ['s'], interval = SECOND))"
    assert flows.run(body, top) == "done"


def test_a_derived_action_copies_its_arguments_at_the_call(flows):
    top = "same = derived_action(slow, transform = lambda invoke, x: invoke(1, x))"
    assert flows.run("x = [1]\nf = same(x)\nx.append(2)\nreturn gather(f)", top) == [1]


def test_a_derived_action_fails_as_its_base_or_its_transform_does(flows):
    body = """
    outcomes = try_gather([relay(1, "no", 7), picky()])
    return [(error.type, error.message, error.data) for _, error in outcomes]
    """
    assert flows.run(body, DERIVED) == [
        ("ActionError", "no", 7),
        ("StarlarkError", "fail: unhappy with 5", None),
    ]


def test_the_error_shows_the_transform_s_line_too(flows):
    assert 'fail("unhappy with"' in str(flows.failure("gather(picky())", DERIVED))


def test_cancelling_a_derived_action_cancels_what_it_started(flows):
    body = """
    f = total(1)
    sleep(SECOND / 2)
    f.cancel()
    sleep(3 * SECOND)
    return try_gather(f)[1].kind
    """
    assert flows.run(body, DERIVED) == "cancelled"
    assert (flows.lab.started, flows.lab.notes) == ([1], [])


def test_a_derived_action_that_nothing_waits_on_still_runs_to_its_end(flows):
    flows.run("twice(1, 1)", DERIVED)
    assert flows.lab.notes == [1, 2]


def test_a_transform_s_own_unwaited_action_is_not_lost(flows):
    top = (
        "def _f(invoke):\n    slow(2, 'aside')\n    return invoke(1)\nf = derived_action(note, _f)"
    )
    assert flows.run("return gather(f())", top) == 1
    assert flows.lab.notes == [1, "aside"]


def test_derived_actions_that_breed_without_end_meet_a_limit(open_flows):
    flows = open_flows(limits=Limits(memory_bytes=1 << 20))
    top = "again = derived_action(note, transform = lambda invoke: gather(again()))"
    assert "memory_bytes limit" in flows.failure("gather(again())", top).message


@pytest.mark.parametrize(
    "line", ["note()", "sleep(SECOND)", "channel()", "gather([])", "time.now()", "select([])"]
)
def test_the_top_level_cannot_wait_or_start_anything(flows, line):
    with pytest.raises(StarlarkError, match=r"workflow.star:3:\d+: "):
        flows.start(script("pass", line))
    assert list(flows.system.list()) == []
