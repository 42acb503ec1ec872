"""The guide's and the reference's examples do what the pages say."""

import ast
import json
import re
import runpy
import threading
from pathlib import Path

import pytest

from cuebook.actors import (
    ActionError,
    ActorCancelled,
    ActorFailed,
    Module,
    Sensitive,
    Status,
    http_module,
)
from tests.support.http_server import Reply

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = DOCS / "examples" / "workflows"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_guide_shows_each_example_file_as_it_is():
    shown = blocks("workflows.md", "starlark") + blocks("workflows.md", "python")
    files = [path.read_text() for path in EXAMPLES.iterdir() if path.is_file()]
    assert len(files) == len(shown) - 1
    assert set(files) < set(shown)


def test_the_first_workflow_prints_what_the_guide_shows(capsys):
    runpy.run_path(str(EXAMPLES / "pay.py"))
    assert [capsys.readouterr().out] == blocks("workflows.md", "text")


@pytest.mark.parametrize("source", blocks("workflow-reference.md", "starlark"), ids=["1", "2"])
def test_a_reference_example_gives_what_it_says(flows, source):
    flows.start(source)
    assert flows.finish() == ast.literal_eval(source.rpartition("# gives ")[2])


@pytest.mark.parametrize("answer", ["approved", "rejected", None])
def test_the_rollout_reaches_production_only_once_approved(open_flows, server, answer):
    deployed = {}

    def platform(request):
        if request.path == "/approvals":
            return Reply(201)
        if request.headers["Authorization"] != "Bearer s3cret":
            return Reply(401)
        if request.method == "PUT":
            deployed[request.path] = ["healthy", "starting", request.json()["version"]]
        return Reply(200, json.dumps({"health": deployed[request.path].pop()}))

    server.respond = platform
    flows = open_flows([http_module("platform", server.url)])
    flows.start(EXAMPLES / "rollout.star", kwargs={"version": "2.0", "token": Sensitive("s3cret")})
    flows.advance(1)
    flows.harness.clock.advance(3600)
    flows.harness.restart()
    assert flows.root.info().progress == {"stage": "production"}
    assert list(deployed) == ["/stages/canary", "/stages/staging"]
    if answer:
        flows.system.send_to_channel(
            server.requests[-1].json()["channel_tokens"][0]["token"], answer
        )
    flows.harness.clock.advance(72 * 3600)
    if answer == "approved":
        assert flows.root.result() == "2.0 is live"
    else:
        assert f"not approved: {answer or 'no answer'}" in flows.root.info().error
    assert ("/stages/production" in deployed) == (answer == "approved")


@pytest.fixture
def travel(open_flows, probe):
    module = Module("travel")
    module.action(lambda item: probe.note(f"undo {item}"), name="unbook")

    @module.action
    def book(item):
        if item == "sold out":
            raise ActionError("no rooms")
        return (probe.hold if item == "slow" else probe.note)(item).upper()

    return open_flows([module])


def test_the_saga_undoes_nothing_if_all_goes_well(travel, probe):
    assert travel.start(EXAMPLES / "saga.star", [["a", "b"]]).result() == {"a": "A", "b": "B"}
    assert probe.calls == ["a", "b"]


def test_the_saga_undoes_earlier_steps_in_reverse(travel, probe):
    with pytest.raises(ActorFailed, match="no rooms"):
        travel.start(EXAMPLES / "saga.star", [["flight", "car", "sold out", "tour"]]).result()
    assert probe.calls == ["flight", "car", "undo car", "undo flight"]


def test_the_saga_undoes_a_step_that_a_crash_cut_off(travel, probe):
    run = travel.system.start_workflow(EXAMPLES / "saga.star", [["flight", "slow"]], key="flow")
    probe.wait_for("slow")
    run.cancel()
    travel.harness.restart()
    with pytest.raises(ActorCancelled):
        travel.root.result()
    assert probe.calls == ["flight", "slow", "undo slow", "undo flight"]


def test_the_fan_out_does_ten_thousand_with_at_most_fifty_in_flight(open_flows):
    images, halfway = Module("images"), threading.Event()

    @images.action
    def resize(image):
        if image == 5000:
            halfway.set()
        if image % 1000 == 0:
            raise ActionError("corrupt")

    flows = open_flows([images])
    flows.system.start_workflow(EXAMPLES / "fan_out.star", key="flow")
    assert halfway.wait(60)
    flows.harness.restart()
    assert flows.root.result() == {"resized": 9990, "failed": 10}
    in_flight = most = 0
    for entry in flows.root.history():
        in_flight += sum(effect.kind == "CallAction" for effect in entry.effects)
        in_flight -= entry.message.kind == "Resolved"
        most = max(most, in_flight)
    assert most == 50


def test_the_billing_loop_charges_each_month_on_a_short_history(open_flows):
    shop, charges = Module("shop"), []
    shop.action(lambda *args: charges.append(args), name="charge")
    flows = open_flows([shop], workflows={"billing": blocks("workflows.md", "starlark")[-1]})
    flows.start("billing", ["C1"])
    for _ in range(3):
        flows.harness.restart()
        flows.harness.clock.advance(365 * 24 * 3600)
    assert flows.root.info().status == Status.DONE
    assert charges == [("C1", 900)] * 36
    assert len(flows.root.history()) == 3
