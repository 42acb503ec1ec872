import os
import pty
from contextlib import suppress

import pytest

from cuebook.actors import ActorFailed, ActorSystem, Event, Module, Sensitive, definition_from_dsl
from cuebook.actors.testing import ManualClock
from tests.cli.samples import FAN_OUT, LAUNCH, SLEEPER, TURNSTILE

PAY = """
load("module:till", "charge", "refund")

def collect(cents):
    doubled = 2 * cents
    return gather(charge(cents))

def main(w, cents, token = None):
    if collect(cents) > 100:
        fail("too much")
"""


@pytest.fixture
def history(cuebook, open_harness):
    """A closed store with runs of both languages, and no secret key."""
    till = Module("till")
    till.action(lambda cents: cents, name="charge")
    till.action(lambda cents: cents, name="refund")
    machines = [definition_from_dsl(TURNSTILE), definition_from_dsl(LAUNCH)]
    harness = open_harness(modules=[till], machines=machines)
    system, script = harness.system, cuebook.write("pay.star", PAY)
    system.start_workflow(script, [10, Sensitive("hunter2")], key="small")
    system.start_workflow(script, [500], key="large")
    system.start_workflow(FAN_OUT, [5, 1, 2], key="wide")
    system.start_machine("launch", key="launch").send(Event("Fuelled"))
    gate = system.start_machine("turnstile", key="gate")
    gate.send(Event("Coin", {"cents": 3}))
    gate.send(Event("Push"))
    harness.settle()
    harness.stop()
    (cuebook.store / "secret.key").unlink()


pytestmark = pytest.mark.usefixtures("history")


def test_a_tree_or_the_whole_store_replays_without_python_or_the_key(cuebook):
    assert cuebook.json("replay", "wide")["actors"] == 6

    everything = cuebook.json("replay")

    assert (everything["ok"], everything["actors"], everything["differences"]) == (True, 12, [])


def test_a_person_watching_gets_a_progress_bar(cuebook):
    ours, theirs = pty.openpty()
    cuebook.environment["TERM"] = "xterm"
    replaying = cuebook.start("replay", stderr=theirs)
    os.close(theirs)
    seen = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            seen += chunk

    assert b"Replaying" in seen
    assert replaying.communicate()[0].startswith("Replayed 12 histories")


def test_stopping_a_workflow_shows_its_stack_and_variables(cuebook):
    main, collect = cuebook.json("replay", "small", "--to", "0")["state"]["stack"]

    assert (main["line"], main["variables"]["token"]) == (8, "<sensitive>")
    assert (collect["function"], collect["source"]) == ("collect", "return gather(charge(cents))")
    assert collect["variables"] == {"cents": "10", "doubled": "20"}
    assert "has messages 0 to 2" in cuebook.refuses("replay", "small", "--to", "3")


def test_stopping_a_chart_shows_when_its_timers_are_due(cuebook):
    chart = "machine m { initial A  state A { timeout 60 }  final B ok  from A to B on Timeout }"
    with ActorSystem(cuebook.folder / "other", clock=ManualClock(start=0)) as system:
        system.start_machine(definition_from_dsl(chart), key="k")

    output = cuebook("replay", "k", "--to", "0", "--store", "other").stdout

    assert "timer: A, due 1970-01-01T00:01:00Z" in output


def test_stopping_a_chart_shows_its_state_and_context_then(cuebook):
    output = cuebook("replay", "gate", "--to", "1").stdout

    assert 'active path: Open\ncontext: {"takings": 3}' in output


@pytest.mark.parametrize(
    ("edit", "new"),
    [
        ("gather(refund(cents))", {"type": "CallAction", "name": "till.refund", "args": [10]}),
        ("gather(charge(cents + 1))", {"type": "CallAction", "name": "till.charge", "args": [11]}),
        ("0", {"type": "Finish", "status": "DONE"}),
    ],
)
def test_new_code_is_tried_on_each_history_of_its_script(cuebook, edit, new):
    cuebook.write("pay.star", PAY.replace("gather(charge(cents))", edit))

    report = cuebook.json("replay", "--against", "pay.star", exits=1)

    small, large = report["differences"]
    assert (report["actors"], small["key"], large["key"]) == (2, "small", "large")
    assert (small["position"], small["line"]) == (0, 5)
    assert (small["recorded"]["name"], small["recorded"]["args"]) == ("till.charge", [10])
    assert new.items() <= small["new"].items()


def test_code_that_has_only_moved_agrees_even_on_a_failed_run(cuebook):
    cuebook.write("moved.star", "# A new comment.\n" + PAY)

    assert "pay.star, workflow.star" in cuebook.refuses("replay", "--against", "moved.star")
    assert cuebook.json("replay", "--against", "moved.star", "--name", "pay.star")["actors"] == 2


def test_a_new_machine_is_tried_on_its_histories(cuebook):
    cuebook.write("new.stm", TURNSTILE.replace("passed", "left"))

    output = cuebook("replay", "--against", "new.stm", exits=1).stdout

    assert "gate differs at message 2, new.stm:8" in output
    assert '{"outcome": "passed"}' in output
    assert '{"outcome": "left"}' in output


def test_a_refusal_that_another_release_worded_differently_agrees(cuebook, monkeypatch):
    monkeypatch.setattr("cuebook.dsl.chart.restarts.quote", str.upper)
    chart = "machine m { initial A  final A ok { on enter jam } }"
    machine = definition_from_dsl(chart, actions={"jam": lambda stm, event: 1 / 0})
    with ActorSystem(cuebook.folder / "other") as system:
        run = system.start_machine(machine)
        with pytest.raises(ActorFailed):
            run.result()
        with pytest.raises(ValueError, match="NOWHERE"):
            run.redrive("nowhere")

    assert cuebook.json("replay", "--store", "other")["ok"]


def test_new_code_that_can_replace_nothing_is_no_pass(cuebook):
    cuebook.write("nap.star", SLEEPER)
    cuebook.write("pay.star", PAY.replace('"refund"', '"void"'))

    assert "no history" in cuebook.refuses("replay", "gate", "--against", "nap.star", "--name", "x")
    assert "has no void" in cuebook("replay", "small", "--against", "pay.star", exits=1).stderr
