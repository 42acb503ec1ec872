"""Random plans for `plan.star`. Each one ends, unless it waits for a caller."""

EVENTS = ("Go", "Hop", "Back")
MACHINES = ("first", "second", "third")
SPANS_S = (1, 5, 30, 61, 200)

_ACTIONS = ("echo",) * 5 + ("flaky", "flaky", "timed", "timed", "stubborn", "broken", "missing")
_SENT = (*EVENTS, *EVENTS, "Cancel", "Reset")
_WAITS = ("gather", "gather", "try_gather", "try_gather", "select", "receive")


def random_plan(random, depth, in_cleanup=False):
    """A plan whose tree is up to `depth` workflows deeper than its own."""
    plan = []
    if not in_cleanup and random.random() < 0.45:
        cleanup = random_plan(random, depth - 1, in_cleanup=True)
        plan.append(["on_abort", cleanup, random.choice(SPANS_S), 0])
    for _ in range(random.randint(1, 2 + (depth > 0))):
        plan += _starts(random, depth)
        if random.random() < 0.15:
            plan.append(["cancel", random.randrange(8)])
        if not in_cleanup and random.random() < 0.1:
            plan.append(["on_abort", [["try_gather", None]], random.choice(SPANS_S), 8])
        if random.random() < 0.8:
            plan.append([random.choice(_WAITS), _maybe_span(random, 0.35)])
    last = random.random()
    if last < 0.1:
        plan.append(["fail"])
    elif last < 0.35 and not in_cleanup:
        plan.append(["again", random_plan(random, depth - 1)])
    return plan


def random_context(random, depth):
    plan = random_plan(random, depth - 1) if random.random() < 0.8 else []
    return {"plan": plan, "items": [[["call", "echo"]]] * _width(random, least=0)}


def _starts(random, depth):
    kinds = ["call", "call", "calls", "sleep", "derive", "poll", "chatter"]
    if depth > 0:
        kinds += ["child", "child", "child", "children", "detach", "detach", "chart", "chart"]
    match random.choice(kinds):
        case "call":
            return [["call", random.choice(_ACTIONS)]]
        case "calls":
            return [["call", random.choice(_ACTIONS)] for _ in range(random.randint(2, 4))]
        case "sleep":
            return [["sleep", random.choice(SPANS_S)]]
        case "derive":
            return [["derive"]]
        case "poll":
            return [["poll", random.random() < 0.5]]
        case "chatter":
            return [["chatter", random.choice((1, 1, 70))]]
        case "child":
            by_name = random.random() < 0.5
            return [["child", random_plan(random, depth - 1), _maybe_span(random, 0.2), by_name]]
        case "children":
            width = _width(random, least=2)
            return [["child", [["call", random.choice(_ACTIONS)]], None, False]] * width
        case "detach":
            return [["detach", random_plan(random, depth - 1), _maybe_span(random, 0.2)]]
        case _:
            sends = [["send", random.choice(_SENT)] for _ in range(random.randint(0, 2))]
            return [["chart", random.choice(MACHINES), random_context(random, depth - 1)], *sends]


def _width(random, least):
    """Now and then, more than one turn can start."""
    return 70 if random.random() < 0.005 else random.randint(least, 3)


def _maybe_span(random, chance):
    return random.choice(SPANS_S) if random.random() < chance else None
