"""Rolls a version out stage by stage. Production needs a person's approval."""

load("module:platform", "call_api", "post_value")

STAGES = ["canary", "staging", "production"]

def _json_request(invoke, method, path, token, payload = None):
    status, _, body, error = invoke(
        method,
        path,
        headers = {"Authorization": "Bearer " + token},
        body = None if payload == None else json.encode(payload),
    )
    if error or status >= 300:
        fail("%s %s: %s" % (method, path, error or status))
    return json.decode(body)

request = derived_action(call_api, transform = _json_request)

def approve(version):
    reply = channel()
    question = {"question": "Release %s to production?" % version, "reply": reply}
    status, _, _, error = gather(post_value("/approvals", value = question))
    if status != 201:
        fail("could not ask for approval:", error or status)
    answer = gather(reply, timeout = 72 * time.hour, timeout_value = "no answer")
    if answer != "approved":
        fail("not approved:", answer)

def deploy(w, stage, version, token):
    path = "/stages/" + stage
    gather(request("PUT", path, token, {"version": version}))
    state = gather(poll(
        action = request,
        args = ["GET", path, token],
        check = "ret.health != 'starting'",
        interval = 30 * time.second,
        timeout = 10 * time.minute,
        timeout_value = {"health": "still starting"},
    ))
    if state["health"] != "healthy":
        fail(stage, "is", state["health"])

def main(w, version, token):
    for stage in STAGES:
        w.set_progress({"stage": stage})
        if stage == "production":
            approve(version)
        future, _ = w.execute_workflow(deploy, args = [stage, version, token])
        gather(future)
    return "%s is live" % version
