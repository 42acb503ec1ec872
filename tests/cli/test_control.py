import json
import signal

import pytest

from cuebook.actors import ActorSystem, Channel, DictResolver, Module, Retry, definition_from_dsl
from cuebook.actors.cli.hosting.control import controlling
from tests.cli.command import read_until
from tests.cli.samples import ASKER, LEDGER, SLEEPER, TURNSTILE
from tests.support.harness import PATIENCE_S
from tests.support.shop import Host

WITH_CLEANUP = """
load("module:probe", "note")

def main(w):
    w.on_abort(lambda: gather(note("cleanup")))
    sleep(24 * time.hour)
"""


@pytest.mark.parametrize("owner_is_up", [True, False], ids=["through the owner", "with no owner"])
def test_an_actor_is_steered(cuebook, open_harness, owner_is_up):
    harness = open_harness(machines=[definition_from_dsl(TURNSTILE)])
    harness.system.start_machine("turnstile", key="gate", namespace="north")
    harness.system.start_workflow(ASKER, [Channel("answer")], key="ask")
    if not owner_is_up:
        harness.stop()
    gate = "gate", "--namespace", "north"

    assert cuebook.json("suspend", *gate)["status"] == "SUSPENDED"
    assert cuebook.json("send", *gate, "Coin", '{"cents": 4}')["delivery"] == "held"
    cuebook("resume", *gate)
    assert cuebook.json("send", *gate, 'Coin:{"cents": 4}')["delivery"] == "ignored"
    ended = cuebook.json("terminate", *gate)
    assert (ended["status"], ended["context"]) == ("CANCELLED", {"takings": 4})
    assert "had already ended" in cuebook("cancel", *gate).stderr
    assert "has ended" in cuebook.refuses("send", *gate, "Push", exits=1)

    assert "its channels are answer" in cuebook.refuses("send", "ask", "reply", "1")
    assert cuebook.json("send", "ask", "answer", "[1]")["delivery"] == "queued"
    assert harness.restart().get("ask").result(PATIENCE_S) == [1]


def test_the_installed_command_steers_a_run(cuebook, open_harness):
    open_harness().system.start_workflow(SLEEPER, key="k")
    cuebook.installed = True

    statuses = [cuebook.json(verb, "k")["status"] for verb in ("suspend", "resume", "terminate")]

    assert statuses == ["SUSPENDED", "RUNNING", "CANCELLED"]


def test_cleanup_waits_for_an_owner_however_long_that_takes(cuebook, open_harness, probe):
    harness = open_harness(modules=[probe.module])
    harness.system.start_workflow(WITH_CLEANUP, key="k")
    harness.stop()

    done = cuebook("cancel", "k", "--reason", "wrong branch")

    assert "CANCELLING" in done.stdout
    assert "No owner is up" in done.stderr
    harness.restart(downtime=3600)
    harness.settle()
    info = harness.get("k").info()
    assert (info.status, info.cleanup_errors, probe.calls) == ("CANCELLED", [], ["cleanup"])
    assert "wrong branch" in info.error


def test_with_no_owner_no_action_runs_even_if_it_could_be_imported(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write(
        "m.stm",
        "event Go {}  machine m { initial A  state A {}  from A to B on Go\n"
        "  final B ok { on enter ledger.stamp } }",
    )
    cuebook.environment["PYTHONPATH"] = str(cuebook.folder)
    cuebook("run", "m.stm", "--key", "k")
    cuebook.installed = True  # Only a new interpreter reads that variable.

    sent = cuebook.json("send", "k", "Go")

    assert sent["waiting_for"] == "an owner that has the action ledger.stamp"
    assert not (cuebook.folder / "ledger.txt").exists()
    assert cuebook("run", "m.stm", "--key", "k").stdout == "ok\n"


def test_with_no_owner_a_run_is_not_failed_for_want_of_its_resolver(cuebook, open_harness):
    late = definition_from_dsl("machine late { initial A  final A ok }")
    harness = open_harness(resolver=DictResolver({"late": late}))
    script = "def main(w, go):\n    gather(go)\n    return gather(w.execute_machine('late')[0])\n"
    harness.system.start_workflow(script, [Channel("go")], key="k")
    harness.stop()

    assert "start its owner" in cuebook.refuses("send", "k", "go", exits=1)

    run = harness.restart().get("k")
    cuebook("send", "k", "go")
    assert run.result(PATIENCE_S) == {"outcome": "ok"}


def test_several_verbs_at_once_take_turns_at_owning(cuebook, open_harness):
    harness = open_harness()
    for key in "abcd":
        harness.system.start_workflow(SLEEPER, key=key)
    harness.stop()

    cancelling = [cuebook.start("cancel", key) for key in "abcd"]

    assert [(process.stderr.read(), process.wait()) for process in cancelling] == [("", 0)] * 4
    assert [info.status for info in harness.restart().list()] == ["CANCELLED"] * 4


@pytest.mark.parametrize("asks_first", [False, True], ids=["at once", "between two requests"])
def test_a_verb_takes_over_from_an_owner_that_exits(cuebook, asks_first):
    host = Host(cuebook.store)
    with ActorSystem.connect(cuebook.store) as system:
        system.start_workflow(SLEEPER, key="k")

    with controlling(cuebook.store) as control:
        handle = control.system.get("k") if asks_first else None
        host.stop()
        (handle or control.system.get("k")).cancel()

    assert cuebook.json("show", "k")["status"] == "CANCELLED"


def test_redrive_tries_a_parked_action_again(cuebook, open_harness):
    answers = [7]
    flaky = Module("flaky")
    flaky.action(lambda: answers[1], name="ask", retry=Retry(attempts=1, then="park"))
    harness = open_harness(modules=[flaky])
    script = 'load("module:flaky", "ask")\ndef main(w):\n    return gather(ask())\n'
    run = harness.system.start_workflow(script, key="k")
    harness.settle()
    answers.append(8)
    cuebook.installed = True

    cuebook("redrive", "k")

    assert run.result(PATIENCE_S) == 8


def test_host_serves_other_processes_and_stops_cleanly_on_sigterm(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write("m.stm", "machine m { initial A  final A ok { on enter stamp } }")
    cuebook.write("echo.star", "def main(w, x):\n    return x\n")
    registered = "--register", "m.stm", "--register", "echo.star"
    host = cuebook.start("host", "--module", "ledger.py", *registered, "--json")
    assert json.loads(host.stdout.readline())["pid"] == host.pid

    with ActorSystem.connect(cuebook.store) as system:
        assert system.start_workflow("echo", [5], key="k").result(PATIENCE_S) == 5
        assert system.start_machine("m").result(PATIENCE_S) == "ok"
    host.send_signal(signal.SIGTERM)

    ended = json.loads(read_until(host.stderr, "actor_ended"))
    assert (ended["key"], ended["status"]) == ("k", "DONE")
    assert (host.wait(), host.stdout.read()) == (0, "")


def test_host_takes_an_application_that_opens_its_own_system(cuebook):
    cuebook.write(
        "engine.py",
        """
        from cuebook.actors import ActorSystem

        def open_system(path):
            return ActorSystem(path, workflows={"seven": "def main(w):\\n    return 7"})
        """,
    )
    assert "no attribute 'missing'" in cuebook.refuses("host", "--app", "engine:missing")
    host = cuebook.start("host", "--app", "engine:open_system")
    read_until(host.stderr, "hosting")

    with ActorSystem.connect(cuebook.store) as system:
        assert system.start_workflow("seven").result(PATIENCE_S) == 7
    host.send_signal(signal.SIGINT)

    assert host.wait() == 0
