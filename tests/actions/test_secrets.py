import logging
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from cuebook.actors import (
    ActionError,
    ActorFailed,
    ActorSystem,
    KeyConflict,
    Module,
    SecretError,
    Sensitive,
    definition_from_dsl,
)

SECRET = "tok/3f9a+c1d7=e5b2"
FLOW = """
load("module:api", "length", "echo", "complain", "explain")

def child(w, token):
    print("the child has", token)
    return gather([length("Bearer " + token), echo(token)])

def main(w, token):
    w.set_progress(token)
    sleep(time.minute)
    print(gather(w.execute_workflow(child, [token])[0]), try_gather(explain(token)))
    gather(complain("Bearer " + token))
"""


def api(revealed):
    module = Module("api")

    @module.action
    def length(header):
        revealed.append(header.reveal())
        return len(header.reveal())

    @module.action
    def echo(token):
        text = token.reveal()
        return {"said": [text, text.encode(), quote(text, safe="")], text: token}

    @module.action
    def complain(header):
        raise ValueError(f"refused {header.reveal()}")

    @module.action
    def explain(token):
        raise ActionError("no", {"sent": token.reveal()})

    return module


@pytest.fixture(autouse=True)
def no_key_in_the_environment(monkeypatch):
    monkeypatch.delenv("CUEBOOK_SECRET_KEY", raising=False)


def test_a_secret_is_in_no_file_log_or_output(open_harness, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "cuebook")
    revealed = []
    harness = open_harness(modules=[api(revealed)])
    harness.system.start_workflow(FLOW, [Sensitive(SECRET)], key="run")
    run = harness.restart(downtime=60).get("run")
    with pytest.raises(ActorFailed, match="refused Bearer <sensitive>") as failure:
        run.result(10)
    (child,) = run.children()
    seen = [str(failure.value), repr([run.info().progress, run.history(), child.history()])]
    harness.stop()

    report = tmp_path / "report.html"
    for verb in (
        ["ls"],
        ["tree", "run"],
        ["show", "run", "--json"],
        ["history", "run"],
        ["history", child.key, "--json"],
        ["replay", "run", "--to", "1"],
        ["replay", child.key, "--to", "0", "--json"],
        ["report", "run", "--output", report],
    ):
        command = [Path(sys.executable).with_name("cuebook"), *verb, "--store", harness.path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seen += [done.stdout, done.stderr]
    seen += [path.read_text("latin-1") for path in (report, *harness.path.iterdir())]

    assert revealed == [f"Bearer {SECRET}"]
    assert "action_failed" in caplog.text
    assert [text for text in (*seen, caplog.text) if "3f9a" + "+c1d7" in text] == []
    assert [text for text in (*seen, caplog.text) if quote(SECRET, safe="") in text] == []


def test_a_chart_keeps_a_secret_in_its_context_for_its_actions(open_harness):
    revealed = []

    def log_in(stm, event):
        revealed.append(stm.execution_ctx["token"].reveal())
        stm.execution_ctx["session"] = "for " + revealed[0]

    source = "machine m { initial In  final In success { on enter log_in } }"
    machine = definition_from_dsl(source, actions={"log_in": log_in})
    harness = open_harness(machines=[machine])

    run = harness.system.start_machine("m", {"token": Sensitive(SECRET)})

    assert run.result(10) == "success"
    assert revealed == [SECRET]
    assert run.info().context["session"] == "for <sensitive>"
    assert SECRET.encode() not in (harness.path / "data.mdb").read_bytes()


def test_only_an_action_can_reveal_a_secret_that_a_workflow_returns(open_harness):
    harness = open_harness()
    flow = "def main(w, token):\n    return token"

    token = harness.system.start_workflow(flow, [Sensitive(SECRET)]).result(10)

    with pytest.raises(SecretError, match="only by an action"):
        token.reveal()


def test_secrets_are_left_out_when_a_used_key_s_arguments_are_compared(open_harness):
    start = open_harness().system.start_workflow
    flow = "def main(w, token, amount):\n    return amount"
    first = start(flow, [Sensitive("old"), 1], key="k")

    assert start(flow, [Sensitive("rotated"), 1], key="k") == first
    with pytest.raises(KeyConflict):
        start(flow, [Sensitive("old"), 2], key="k")


@pytest.mark.parametrize("right_key", ["the right key", None])
def test_the_wrong_key_is_a_clear_error_that_loses_nothing(open_harness, monkeypatch, right_key):
    if right_key:
        monkeypatch.setenv("CUEBOOK_SECRET_KEY", right_key)
    revealed = []
    harness = open_harness(modules=[api(revealed)])
    harness.system.start_workflow(FLOW, [Sensitive(SECRET)], key="run")
    harness.stop()
    before = (harness.path / "data.mdb").read_bytes()

    with monkeypatch.context() as mistake:
        mistake.setenv("CUEBOOK_SECRET_KEY", "another key")
        with pytest.raises(SecretError, match=r"\$CUEBOOK_SECRET_KEY is not the one"):
            ActorSystem(harness.path)

    assert (harness.path / "data.mdb").read_bytes() == before
    assert (harness.path / "secret.key").exists() == (right_key is None)
    harness.restart(downtime=60)
    harness.settle()
    assert revealed == [f"Bearer {SECRET}"]


def test_a_lost_key_file_is_not_replaced_by_a_new_key(open_harness):
    harness = open_harness()
    harness.system.start_workflow("def main(w, token):\n    pass", [Sensitive(SECRET)])
    harness.stop()
    key_file = harness.path / "secret.key"
    assert key_file.stat().st_mode & 0o077 == 0
    key_file.unlink()

    with pytest.raises(SecretError, match=r"restore .*secret\.key"):
        ActorSystem(harness.path)
    assert not key_file.exists()
