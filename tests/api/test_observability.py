import logging

import pytest
import structlog
from structlog.testing import LogCapture

from cuebook.actors import Channel
from tests.support import shop

FLOW = """
load("module:shop", "decline")

def child(w):
    print("from the child")
    try_gather(decline())

def main(w, inbox):
    gather(w.execute_workflow(child)[0])
    print("before the wait")
    gather(inbox)
    print("after the wait")
"""
ABOUT = {"key": "root", "namespace": "billing", "annotations": {"team": "payments"}}


@pytest.fixture
def events(caplog):
    caplog.set_level(logging.DEBUG, logger="cuebook")
    structlog.configure(processors=[capture := LogCapture()])
    yield capture.entries
    structlog.reset_defaults()


def test_events_say_whose_they_are_and_are_not_repeated_on_replay(open_harness, events):
    harness = open_harness(**shop.OPTIONS)
    token = harness.system.start_workflow(FLOW, [Channel("inbox")], **ABOUT).channel_tokens["inbox"]
    harness.settle()

    system = harness.restart()
    system.send_to_channel(token, None)
    system.get("root", namespace="billing").result()

    (child,) = system.get("root", namespace="billing").children()
    assert [(each.get("text", each["event"]), each["key"], each["parent"]) for each in events] == [
        ("actor_started", "root", None),
        ("actor_started", child.key, "root"),
        ("from the child", child.key, "root"),
        ("action_raised", child.key, "root"),
        ("action_failed", child.key, "root"),
        ("actor_ended", child.key, "root"),
        ("before the wait", "root", None),
        ("after the wait", "root", None),
        ("actor_ended", "root", None),
    ]
    for each in events:
        assert (each["namespace"], each["annotations"]) == ("billing", {"team": "payments"})


def test_nothing_is_printed_unless_the_application_asks(tmp_path):
    program = (
        "import sys; from tests.support.shop import *\n"
        "with ActorSystem(sys.argv[1]) as system:\n"
        "    system.start_workflow('def main(w): print(1); fail(2)').result(block=False)\n"
        "    until(lambda: system.stats().counts['FAILED'])"
    )
    with open(tmp_path / "errors", "w") as errors:
        process = shop.python("-c", program, tmp_path / "store", stderr=errors)

    assert process.communicate()[0] == (tmp_path / "errors").read_text() == ""


def test_stats_show_late_timers_and_running_actions(open_harness, probe):
    harness = open_harness(modules=[probe.module])
    flow = 'load("module:probe", "hold")\ndef main(w):\n  sleep(time.minute)\n  gather(hold(1))'
    harness.system.start_workflow(flow)
    harness.settle()

    harness.clock.advance(67, wait=False)
    probe.wait_for(1)

    stats = harness.system.stats()
    assert (stats.timer_lag_s, stats.running_actions, stats.resident) == (7, 1, 1)
    assert stats.backlog == 0


def test_stats_show_the_backlog_of_a_fan_out(open_harness):
    system = open_harness().system
    flow = "def spin(w):\n  for _ in range(5000000): pass\n"
    system.start_workflow(
        f"{flow}def main(w): gather([w.execute_workflow(spin)[0] for _ in range(9)])"
    )

    assert shop.until(lambda: system.stats().backlog >= 9)
