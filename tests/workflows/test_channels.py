"""Channels, their tokens, and `continue_as_new`."""

from decimal import Decimal

import pytest

from cuebook.actors import (
    ActorEnded,
    BadToken,
    Channel,
    CuebookError,
    DeadlineExceeded,
    Event,
    Limits,
    Module,
    StarlarkError,
    current_action,
)
from tests.support.flows import KEY, PREAMBLE, script


def test_a_channel_buffers_values_in_order(flows):
    flows.start(script("c = channel()\nsleep(2 * SECOND)\nreturn gather(c), gather([c, c])"))
    flows.send(1)
    flows.advance(1)
    flows.send((2,))
    flows.advance(2)
    flows.send({3: None})
    assert flows.finish() == (1, [(2,), {3: None}])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("return [c]", "result[0]: a channel"),
        ("w.execute_machine('m', {'a': c})", '["a"]: a channel'),
    ],
)
def test_a_channel_is_no_result_and_no_chart_s_context(flows, line, words):
    assert words in flows.failure(f"c = channel()\nsleep(SECOND)\n{line}").message


def test_a_caller_can_pass_a_channel_at_any_depth(flows):
    source = 'def main(w, a, b):\n    return gather({"a": a, "b": b[0]}), a.name, type(a)'
    flows.start(source, [Channel("first")], {"b": [Channel("second")]})
    flows.send("y", "second")
    flows.advance(1)
    flows.send("x", "first")
    assert flows.finish() == ({"a": "x", "b": "y"}, "first", "channel")


@pytest.mark.parametrize("name", ["~channel-1", "", "x" * 256])
def test_a_name_that_could_collide_or_is_too_long_is_refused(flows, name):
    with pytest.raises(StarlarkError, match="name"):
        flows.start("def main(w, c):\n    pass", [Channel(name)])


def test_waits_that_time_out_lose_no_later_value(flows):
    body = """
    c = channel()
    missed = [gather(c, timeout = SECOND, timeout_value = n) for n in range(3)]
    return missed, gather(c, timeout = time.hour)
    """
    flows.start(script(body))
    flows.advance(3)
    flows.send("at last")
    assert flows.finish() == ([0, 1, 2], "at last")


def test_a_timeout_gives_the_values_that_did_come(flows):
    flows.start(script("c = channel()\nreturn try_gather([c, c], timeout = 2 * SECOND)[0]"))
    flows.send("only one")
    assert flows.finish() == ("only one", None)


def test_select_consumes_nothing_and_follows_the_journal(flows):
    body = """
    c, future = channel(), slow(2, "result")
    first = select([future, c])
    sleep(3 * SECOND)
    return first, select([future, c]), gather(c), select([c, future])
    """
    flows.start(script(body))
    flows.advance(1)
    flows.send("value")
    assert flows.finish() == (1, 1, "value", 1)


def test_two_waiters_on_one_channel_get_a_value_each(flows):
    top = "listen = derived_action(note, transform = lambda invoke, c: gather(c))"
    flows.start(script("c = channel()\nreturn gather([listen(c), listen(c)])", top))
    flows.send("a")
    flows.advance(1)
    flows.send("b")
    assert flows.finish() == ["a", "b"]


def test_an_action_can_send_before_it_returns(open_flows):
    bot = Module("bot")

    @bot.action
    def ask(reply):
        flows.system.send_to_channel(reply.token, f"yes, on {reply.name}")

    flows = open_flows([bot])
    body = "c = channel()\ngather(ask(c))\nsleep(SECOND)\nreturn gather(c) == 'yes, on ' + c.name"
    assert flows.run(body, 'load("module:bot", "ask")') is True


def test_a_repeated_idempotency_key_sends_once(flows):
    flows.start(script("c = channel()\nreturn gather([c, c], timeout = 3 * SECOND)"))
    (token,) = flows.root.channel_tokens.values()
    for _ in range(2):
        flows.system.send_to_channel(token, "once", idempotency_key="click")
        flows.advance(1)
    assert flows.finish() == ["once", None]


def test_unread_values_show_in_the_history_and_later_sends_are_refused(flows):
    flows.start(script("c = channel()\nsleep(SECOND)"))
    (token,) = flows.root.channel_tokens.values()
    flows.send("never read")
    flows.finish()
    assert "never read" in [entry.message.fields.get("value") for entry in flows.root.history()]
    with pytest.raises(ActorEnded):
        flows.system.send_to_channel(token, "too late")


@pytest.mark.parametrize(
    ("limits", "value", "words"),
    [
        ({"held_mail": 2}, "third", "held_mail limit of 2"),
        ({"memory_bytes": 100_000}, "x" * 100_000, "memory_bytes limit"),
        ({}, Decimal(1), "no type for a Decimal"),
    ],
    ids=["count", "size", "type"],
)
def test_a_value_that_cannot_be_held_is_refused_and_harms_nothing(open_flows, limits, value, words):
    flows = open_flows(limits=Limits(**limits))
    flows.start(
        script("c = channel()\nsleep(2 * SECOND)\nreturn gather([c] * 3, timeout = SECOND)")
    )
    flows.send(1)
    flows.send(2)
    flows.advance(1)
    with pytest.raises(CuebookError, match=words):
        flows.send(value)
    assert flows.finish() == [1, 2, None]


def test_a_channel_token_does_nothing_else_and_a_workflow_takes_no_events(flows):
    flows.start(script("return gather(channel())"))
    (token,) = flows.root.channel_tokens.values()
    flows.advance(1)
    with pytest.raises(BadToken):
        flows.system.with_token(token)
    with pytest.raises(BadToken):
        flows.system.send_to_channel(flows.root.token, 1)
    with pytest.raises(CuebookError, match="takes no events"):
        flows.root.send(Event("Go"))


TALLY = """
def main(w, inbox, total = 0, left = 3):
    if not left:
        return total
    own = channel()
    sleep(SECOND)
    total = total * 10 + gather(inbox)
    w.continue_as_new(args = [inbox], kwargs = {"total": total, "left": left - 1})
    fail("unreachable")
"""


def test_continue_as_new_keeps_the_key_and_passed_channels_with_their_values(flows):
    flows.start(PREAMBLE + TALLY, [Channel("inbox")])
    token = flows.root.channel_tokens["inbox"]
    flows.system.send_to_channel(token, 1)
    flows.system.send_to_channel(token, 2)
    flows.advance(3)
    assert flows.root.channel_tokens["inbox"] == token
    assert [entry.message.kind for entry in flows.root.history()] == ["Start", "Fired"]
    flows.system.send_to_channel(token, 3)
    assert flows.finish() == 123


def test_a_channel_that_was_not_passed_on_is_shut_and_its_name_is_not_reused(flows):
    flows.start(PREAMBLE + TALLY, [Channel("inbox")])
    before = flows.root.channel_tokens
    flows.send(1, "inbox")
    flows.advance(1)
    (own,) = before.keys() - {"inbox"}
    assert len(flows.root.channel_tokens) == 2
    assert own not in flows.root.channel_tokens
    with pytest.raises(CuebookError, match="no channel"):
        flows.system.send_to_channel(before[own], "stale")


def test_continue_as_new_keeps_the_deadline(flows):
    flows.start(script("sleep(2 * SECOND)\nw.continue_as_new()"), timeout=5)
    with pytest.raises(DeadlineExceeded):
        flows.finish()
    assert flows.seconds == 5


def test_continue_as_new_loses_no_action_and_repeats_no_key(open_flows):
    bills, keys = Module("bills"), []
    bills.action(lambda child: keys.extend([child, current_action().idempotency_key]), name="bill")
    source = """
load("module:bills", "bill")

def audit(w):
    pass

def main(w, month = 1):
    sleep(time.second)
    bill(w.start_workflow(audit))
    if month < 3:
        w.continue_as_new([month + 1])
"""
    flows = open_flows([bills])
    for _ in range(2):
        flows.start(source)
        flows.finish()
        flows.root.purge()
    assert len(set(keys)) == len(keys) == 12


def test_a_registered_workflow_takes_up_its_current_code_when_it_continues(open_flows):
    old = 'def main(w):\n    sleep(2 * time.second)\n    w.continue_as_new(["old"])'
    new = 'def main(w, came_from):\n    return came_from + " to new"'
    flows = open_flows(workflows={"billing": old})
    flows.start("billing")
    flows.harness.restart(workflows={"billing": new})
    assert flows.finish(KEY) == "old to new"


def test_a_workflow_started_from_a_file_continues_on_its_pinned_code(flows, tmp_path):
    source = """
def main(w, again = False):
    sleep(time.second)
    return "old" if again else w.continue_as_new([True])
"""
    (path := tmp_path / "flow.star").write_text(source)
    flows.start(path)
    path.write_text(source.replace("old", "new"))
    assert flows.finish() == "old"
