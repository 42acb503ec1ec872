# Carries out a plan: a list of steps, each a verb and its arguments.

load("module:sim", "broken", "echo", "flaky", "missing", "stubborn", "timed")

ACTIONS = {
    "broken": broken,
    "echo": echo,
    "flaky": flaky,
    "missing": missing,
    "stubborn": stubborn,
    "timed": timed,
}

def echo_twice(invoke, value):
    return invoke(invoke(value))

twice = derived_action(echo, transform = echo_twice)

def span(seconds):
    return None if seconds == None else seconds * time.second

def start(w, futures, charts, verb, args):
    if verb == "call":
        futures.append(ACTIONS[args[0]](w.random()))
    elif verb == "derive":
        futures.append(twice(len(futures)))
    elif verb == "poll":
        futures.append(poll(action = echo, args = [args[0]], check = bool, interval = span(5), timeout = span(12)))
    elif verb == "child":
        flow = "flow" if args[2] else main
        futures.append(w.execute_workflow(flow, kwargs = {"plan": args[0]}, timeout = span(args[1]))[0])
    elif verb == "detach":
        w.start_workflow(main, kwargs = {"plan": args[0]}, timeout = span(args[1]))
    elif verb == "chart":
        future, key = w.execute_machine(args[0], context = args[1])
        futures.append(future)
        charts.append(key)
    elif verb == "send" and charts:
        futures.append(w.send(charts[-1], args[0]))

def follow(w, plan, inbox, futures):
    charts, seen = [], []
    for step in plan:
        verb, args = step[0], step[1:]
        if verb == "gather":
            seen.append(len(gather(futures, timeout = span(args[0]))))
        elif verb == "try_gather":
            seen.append([error and error.kind for _, error in try_gather(futures, timeout = span(args[0]))])
        elif verb == "select":
            seen.append(select(futures + [inbox], timeout = span(args[0])))
        elif verb == "receive":
            seen.append(gather(inbox, timeout = span(args[0])))
        elif verb == "sleep":
            sleep(span(args[0]))
        elif verb == "cancel" and futures:
            futures[args[0] % len(futures)].cancel()
        elif verb == "on_abort":
            w.on_abort(follow, w, args[0], inbox, futures[:args[2]], timeout = span(args[1]))
        elif verb == "again":
            w.continue_as_new(kwargs = {"plan": args[0], "inbox": inbox})
        elif verb == "fail":
            fail("as planned")
        elif verb == "chatter":
            for line in range(args[0]):
                print(line)
        else:
            start(w, futures, charts, verb, args)
        w.set_progress(len(seen))
    return seen

def main(w, plan = [], inbox = None):
    return follow(w, plan, inbox or channel(), [])
