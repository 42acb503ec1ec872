"""A whole program in the style of large deployments, restarted at every second."""

import json
from collections import Counter
from pathlib import Path

from cuebook.actors import Module, Sensitive, http_module
from tests.support.http_server import Reply


def test_a_release_train_runs_from_end_to_end(open_flows, server):
    policy, polls, reply_tokens = Module("policy"), Counter(), {}
    regions = {"eu": {"regulated": True, "wave": 2}, "us": {"regulated": False, "wave": 1}}
    policy.constant("REGIONS", regions)
    policy.action(lambda region: ["legal", "ops", "security"], name="required-approvers")
    policy.file("text.star", 'def table(rows):\n    return [" | ".join(row) for row in rows]')

    def host(request):
        if request.headers["Authorization"] != "Bearer s3cret":
            return Reply(401)
        if request.path == "/api/approvals":
            approver = request.json()["value"]["dict_value"]["key_values"][0]["val"]["string_value"]
            reply_tokens[approver] = request.json()["channel_tokens"][0]["token"]
            return Reply(201)
        if request.method == "POST":
            return Reply(201, json.dumps({"id": regions[request.json()["region"]]["wave"]}))
        polls[request.path] += 1
        status = "running" if polls[request.path] < 3 else "success"
        return Reply(200, json.dumps({"status": status, "jobs": 4}))

    server.respond = host
    flows = open_flows([policy, http_module("git-host", server.url)])
    plan = json.dumps([{"kind": "pipeline", "ref": "v2"}, {"kind": "soak"}])
    flows.start(Path(__file__).with_name("release_train.star"), [7, Sensitive("s3cret"), plan])
    for approver, approve in [("ops", True), ("legal", False), ("security", True)]:
        flows.advance(1)
        flows.system.send_to_channel(reply_tokens[approver], {"approve": approve})
    assert flows.finish() == [
        "us | pipeline | success (4 jobs)",
        "us | soak | soaked for 3s",
        "eu | approval | approved by ops, security",
        "eu | pipeline | success (4 jobs)",
        "eu | soak | soaked for 3s",
    ]
    assert polls == {"/api/projects/7/pipelines/1": 3, "/api/projects/7/pipelines/2": 3}
