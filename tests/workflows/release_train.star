"""A release pipeline as large deployments write them: step kinds and gates in registries that
closures fill at top level, one HTTP client built from derived actions, a child for each region."""

load("module:git-host", host_api = "call_api", host_post = "post_value")
load("module:policy", "REGIONS", required = "required-approvers")
load("module:policy?file=text.star", "table")

_STEPS = {}
_GATES = []

def _registry(into):
    def register(kind, **defaults):
        def decorate(run):
            def with_defaults(ctx, spec):
                return run(ctx, **(defaults | {k: v for k, v in spec.items() if k != "kind"}))

            into[kind] = with_defaults
            return run

        return decorate

    return register

step = _registry(_STEPS)

def _authorised(invoke, ctx, method, path, *, payload = None):
    headers = {"Accept": "application/json", "Authorization": "Bearer " + ctx["token"]}
    body = json.encode(payload) if payload != None else None
    return invoke(method, "/api/projects/%d%s" % (ctx["project"], path), headers = headers, body = body)

def _decoded(invoke, *args, **kwargs):
    status, _, body, err = invoke(*args, **kwargs)
    if err != None or status // 100 != 2:
        fail("request failed: {} {}".format(status, err or body))
    return json.decode(body)

api = derived_action(derived_action(host_api, transform = _authorised), transform = _decoded)

def _field_reader(*names):
    def read(invoke, ctx, path):
        found = invoke(ctx, "GET", path)
        return tuple([found.get(name) for name in names])

    return derived_action(api, transform = read)

pipeline_state = _field_reader("status", "jobs")

def _pipeline(ctx, ref, patience):
    created = gather(api(ctx, "POST", "/pipelines", payload = {"ref": ref, "region": ctx["region"]}))
    status, jobs = gather(poll(
        action = pipeline_state,
        args = [ctx, "/pipelines/%d" % created["id"]],
        check = "ret[0] != 'running' && ret[1] > 0",
        interval = 2 * time.second,
        timeout = time.parse_duration(patience),
        timeout_value = ("stuck", 0),
    ))
    return "%s (%d jobs)" % (status, jobs)

def _approval(ctx, quorum):
    replies = {name: channel() for name in gather(required(ctx["region"]))}
    gather([
        host_post(
            "/api/approvals",
            value = {"approver": name, "reply": reply},
            headers = {"Authorization": "Bearer " + ctx["token"]},
        )
        for name, reply in replies.items()
    ])
    agreed = set()
    for _ in range(len(replies)):
        name = replies.keys()[select(replies.values())]
        if gather(replies.pop(name))["approve"]:
            agreed.add(name)
        if len(agreed) == quorum:
            return "approved by " + ", ".join(sorted(agreed))
    fail("no quorum in", ctx["region"])

def _soak(ctx, seconds):
    began = time.now()
    sleep(seconds * time.second)
    return "soaked for %s" % (time.now() - began)

def _gate(name, applies):
    _GATES.append(lambda region: [{"kind": name}] if applies(region) else [])

step("pipeline", ref = "main", patience = "1m")(_pipeline)
step("approval", quorum = 2)(_approval)
step("soak", seconds = 3)(_soak)
_gate("approval", lambda region: REGIONS[region]["regulated"])

def release_region(w, ctx, plan):
    steps = [gate for applies in _GATES for gate in applies(ctx["region"])] + plan
    return [(spec["kind"], _STEPS[spec["kind"]](ctx, spec)) for spec in steps]

def main(w, project, token, plan):
    children = {
        region: w.execute_workflow(
            release_region,
            args = [dict(project = project, token = token, region = region), json.decode(plan)],
        )[0]
        for region in sorted(REGIONS, key = lambda name: REGIONS[name]["wave"])
    }
    return table([(region,) + row for region, rows in gather(children).items() for row in rows])
