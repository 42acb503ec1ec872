"""Seeded machines, and a player that drives one with seeded events, timers and commands.

A *tame* machine and its player keep clear of everything in which cuebook differs from harel on
purpose. A *wild* one does not hold back.
"""

import copy
import random
from collections import defaultdict

EVENTS = ["A", "B", "C", "D"]
OUTCOMES = ["success", "success", "failed", "other"]
CONTEXT = {"n": 0, "m": 2, "tag": "x", "items": [1, 2, 3], "delay": 3}


class ChartWriter:
    def __init__(self, seed, *, wild=False):
        self.random = pick = random.Random(seed)
        self.wild = wild
        self.children = pick.choice([None, None, "regions", "regions", "invoke", "fan-out"])
        # harel loses timers when it recovers from an error.
        self.has_timers = wild or pick.random() < 0.6
        self.has_errors = wild or not self.has_timers
        self.leaves = []
        self.forking = []
        self._count = 0
        self._seconds = pick.sample(range(1, 9), 8)
        self.source = self._machine()

    def chance(self, odds):
        return self.random.random() < odds

    def _machine(self):
        settings = [f"ttl {self.random.randint(6, 12)}"] * (self.has_timers and self.chance(0.25))
        if self.chance(0.3) and (self.wild or self.children != "regions"):
            settings.append(f"defer {self.random.choice(EVENTS)}")
        if self.chance(0.3):
            settings.append("context { n: int  m: float  tag: string?  spare: int = 7 }")
        body = self._body("", depth=0, lane="root", events=EVENTS, outer=[])
        return "\n".join(["machine m {", *settings, *body, "}"])

    def _name(self, letter):
        self._count += 1
        return f"{letter}{self._count}"

    def _body(self, path, depth, lane, events, outer, *, cancellable=False, ends=True):
        """`ends` is for the top of an execution, where finals and automatic moves are safe."""
        count = self.random.randint(2, 4 if depth == 0 else 3)
        names = [self._name("S") for _ in range(count)]
        finals = [self._name("F") for _ in range(self.random.randint(1, 2))] if ends else []
        lines = [f"initial {names[0]}"]
        for index, name in enumerate(names):
            place = f"{path}.{name}".lstrip(".")
            targets, later = names + finals + outer, names[index + 1 :] + finals
            if self._forks(depth, lane, index):
                self.forking.append(place)
                lines += self._forking_state(name, place, depth, lane, later or names, targets)
                continue
            items = self._hooks(place, lane) + self._timeout()
            is_composite = depth < 2 and self.chance(0.25)
            if self.chance(0.12) and (lane == "root" or self.wild):
                items.append(f"defer {self.random.choice(events)}")
            if is_composite:
                items += ["no history"] * self.chance(0.3)
                items += self._body(place, depth + 1, lane, events, names + outer, ends=False)
            elif lane == "root":
                self.leaves.append(place)
            lines += [f"state {name} {{", *items, "}"]
            # harel mishandles what a composite inside another does on its own.
            may_finish = self.wild or (lane == "root" and depth == 1 and index > 0)
            if may_finish and not is_composite and self.chance(0.25):
                continue
            kinds = [self.random.choice(events) for _ in range(self.random.randint(1, 3))]
            kinds += ["Timeout"] * any(item.startswith("timeout") for item in items)
            kinds += ["Cancel"] * (lane == "root" and self.chance(0.15))
            kinds += ["Expired"] * (lane == "root" and self.chance(0.15))
            lines += [self._transition(name, targets, lane, kind) for kind in kinds]
            # A child that fails at once could keep a cycle of `on error` going for ever.
            if (
                self.has_errors
                and (recovery := later if self.wild else targets)
                and self.chance(0.4)
            ):
                lines.append(self._transition(name, recovery, lane, "error"))
            is_top = lane == "root" and depth == 0
            if later and self.chance(0.2) and (self.wild or is_top or not is_composite):
                lines.append(self._transition(name, later, lane, None))
            if cancellable:
                lines.append(f"from {name} to {finals[0]} on Cancel")
        for name in finals:
            hooks = self._hooks(name, lane, may_raise=self.wild, activity=False)
            lines += [f"final {name} {self.random.choice(OUTCOMES)} {{", *hooks, "}"]
        return lines

    def _forks(self, depth, lane, index):
        if self.wild:
            return depth < 3 and self.chance(0.4 / (depth + 1) ** 2)
        if self.children is None or depth > 0 or lane != "root":
            return False
        return not self.forking and index == 1 if self.children == "fan-out" else self.chance(0.4)

    def _forking_state(self, name, place, depth, lane, later, targets):
        pick = self.random.choice
        kind = pick(["regions", "regions", "invoke", "fan-out"]) if self.wild else self.children
        items = self._hooks(place, lane, may_raise=self.wild, activity=self.wild)
        timeout = self._timeout() if self.wild or kind != "invoke" else []
        if kind == "regions":
            items += self._regions(place, depth, bool(timeout))
            lines = [f"orthogonal {name} {{", *items, *timeout, "}"]
        else:
            loop = "for item in items " * (kind == "fan-out")
            child = self._child(name, cancellable=bool(timeout))
            items += ["with { n: n  m: m  item: item }", f"invoke {loop}{{", *child, "}"]
            lines = [f"state {name} {{", *items, *timeout, "}"]
        # Onwards only, since children that finish at once could keep a cycle going for ever.
        onwards = later if name not in later else []
        if onwards and kind == "invoke":
            lines.append(f'from {name} to {pick(onwards)} on Returned where outcome == "success"')
            lines.append(f"from {name} to {pick(onwards)} on Returned set context.n = event.n")
        elif onwards:
            mode = pick(["all", "any"])
            lines.append(f"from {name} join {mode} to {pick(onwards)} else to {pick(onwards)}")
        kinds = ["Timeout"] * bool(timeout)
        if self.wild:
            kinds += self.random.sample([*EVENTS, "Cancel"], 2)
        # Old and new children of one state act in no set order.
        others = targets if self.wild else later
        lines += [f"from {name} to {pick(others)} on {kind}" for kind in kinds]
        if self.wild and onwards and self.chance(0.5):
            lines.append(f"from {name} to {onwards[-1]} on error")
        return lines

    def _regions(self, place, depth, has_timeout):
        trips = self.chance(0.3)
        lines = ["with { n: n  m: m  delay: delay }"] + ["cancel_on_failure"] * trips
        for index in range(self.random.randint(2, 3)):
            name = self._name("R")
            # harel drops a report that comes just after the one that trips the block.
            events = EVENTS[index : index + 1] if trips and not self.wild else EVENTS
            items = self._hooks(name, name, activity=False) + ["carry n"] * self.chance(0.5)
            if self.wild:
                items += self._timeout() + [f"defer {self.random.choice(EVENTS)}"] * self.chance(
                    0.3
                )
            cancellable = self.chance(0.5) if self.wild else trips or has_timeout
            body = self._body(
                f"{place}.{name}", depth + 1, name, events, [], cancellable=cancellable
            )
            if trips and not self.wild:
                body = [line for line in body if not _is_automatic(line)]
            lines += [f"state {name} {{", *items, *body, "}"]
        return lines

    def _child(self, name, *, cancellable):
        lane, wait = f"child of {name}", self._timeout()
        return [
            "carry n  initial Work",
            *self._hooks("machine", lane, activity=False),
            *("state Work {", *self._hooks("Work", lane, activity=False), *wait, "}"),
            "final Good success  final Bad failed",
            f"from Work choose {'on Timeout' * bool(wait)} {{",
            f"when context.item == 2 or context.n > {self.random.randint(0, 3)} to Bad",
            "else to Good set context.n = 2 }",
            *["from Work to Bad on Cancel"] * cancellable,
        ]

    def _timeout(self):
        if not self.has_timers or not self.chance(0.3):
            return []
        seconds = self._seconds[self._count % len(self._seconds)]
        return ["timeout context delay" if self.chance(0.1) else f"timeout {seconds}"]

    def _hooks(self, place, lane, *, may_raise=True, activity=True):
        may_raise = may_raise and self.has_errors and (self.wild or lane == "root")
        hooks = []
        for hook in ("enter", "exit", "activity")[: 2 + activity]:
            if self.chance(0.5):
                risk = may_raise and self.chance(0.06 if hook == "exit" else 0.2)
                action = "flaky" if risk else self.random.choice(["note", "note", "bump"])
                hooks.append(f'on {hook} {action}(at: "{hook} {place}", lane: "{lane}")')
        return hooks

    def _transition(self, source, targets, lane, kind):
        def target():
            return self.random.choice(targets)

        trigger = f"on {kind}" if kind else ""
        if kind == "Timeout" and lane != "root" and not self.wild:
            return f"from {source} to {target()} {trigger}"  # Unmatched, harel lets it escape.
        if kind and self.chance(0.25):
            trigger += f" where {self._predicate()}"
        form = self.random.choices(["to", "choose", "select"], [6, 2, 1])[0]
        if form == "select":
            selector = f'parity(at: "select {source}", lane: "{lane}")'
            branches = f"0 to {target()} else to {target()}"
            return f"from {source} select {selector} {trigger} {{ {branches} }}"
        if form == "to":
            return f"from {source} to {target()} {trigger} {self._set(lane)}"
        otherwise = f"else to {target()} {self._set(lane)}" * self.chance(0.6)
        branch = f"when {self._predicate()} to {target()} {self._set(lane)}"
        return f"from {source} choose {trigger} {self._set(lane)} {{ {branch} {otherwise} }}"

    def _predicate(self, depth=0):
        pick = self.random.choice
        if depth < 2 and self.chance(0.3):
            left, right = self._predicate(depth + 1), self._predicate(depth + 1)
            return pick([f"{left} and {right}", f"({left} or {right})", f"not {left}"])
        left = pick(["event.v", "v", "context.n", "context.m", "context.tag", "context.none"])
        if self.chance(0.15):
            return f"{left} in {pick(['[0, 2]', 'context.items', 'context.tag'])}"
        right = pick(["0", "1", "2", "1.5", '"x"', "true", "context.m", "event.v"])
        return f"{left} {pick(['==', '!=', '<', '<=', '>', '>='])} {right}"

    def _set(self, lane):
        if not self.chance(0.3):
            return ""
        choices = ["n = 1", "m = 0.5", 'tag = "y"', "k = [1]"]
        if self.has_errors and (self.wild or lane == "root"):
            choices += ["n = event.v", "m = context.m / context.n", "n = context.n + 1"]
        return "set " + ", ".join(f"context.{each}" for each in self.random.sample(choices, 2))


def _is_automatic(line):
    return line.startswith("from") and " on " not in line


class Player:
    """Runs one machine on `api`, and says what each move leaves behind."""

    def __init__(self, api, source, store=None, **options):
        self.api = api
        self.now = 1000.0
        self.calls = defaultdict(list)
        actions = {"note": self.note, "bump": self.bump, "flaky": self.flaky, "parity": self.parity}
        self.machines = {"m": api.definition_from_dsl(source, actions=actions)}
        self.use(store or api.DictStore(), **options)

    def use(self, store, **options):
        self.store = store
        self.runner = self.api.DurableRunner(store, self.machines, lambda: self.now, **options)

    def note(self, stm, event, at, lane):
        context = stm.execution_ctx
        data = event and {key: value for key, value in event.data.items() if key != "message"}
        call = at, event and event.kind, data, context.get("n"), context.get("m")
        self.calls[lane, context.get("item")].append(call)

    def bump(self, stm, event, **where):
        self.note(stm, event, **where)
        stm.execution_ctx["n"] = stm.execution_ctx.get("n", 0) + 1

    def flaky(self, stm, event, **where):
        self.bump(stm, event, **where)
        if stm.execution_ctx["n"] % 2:
            raise ValueError("odd")

    def parity(self, stm, event, **where):
        self.note(stm, event, **where)
        return stm.execution_ctx.get("n", 0) % 2

    def play(self, verb, *arguments):
        self.calls, raised = defaultdict(list), None
        if verb != "tick":  # harel loses a timer that is due at the same instant as its last.
            self.now += 1 / 64
        try:
            if verb == "create":
                self.runner.create("m", copy.deepcopy(CONTEXT), "root")
            elif verb == "send":
                kind, data, event_id = arguments
                self.runner.process("root", self.api.Event(kind=kind, data=dict(data), id=event_id))
            elif verb == "tick":
                self.now += 1
                self.runner.fire_due_timers()
            else:
                getattr(self.runner, verb)("root", *arguments)
        except (ValueError, self.api.ExpressionError) as error:
            raised = isinstance(error, ValueError)
        if (execution := self.store.load("root")) is None:
            return None
        context = copy.deepcopy(execution.context)
        context.get("_error", {}).pop("message", None)
        return {
            "path": execution.active_path,
            "status": execution.status.name,
            "outcome": execution.outcome,
            "error": execution.error and execution.error.split(":")[0],
            "context": {key: repr(value) for key, value in context.items()},
            "deferred": [event.id for event in execution.deferred],
            "calls": dict(self.calls),
            "raised": raised,
        }


def next_move(writer, state, number):
    """A move that suits where the machine is now."""
    pick, status, wild = writer.random, state["status"], writer.wild
    event_id = f"e{pick.randint(0, number) if writer.chance(0.05) else number}"
    has_children = state["path"] in writer.forking and not wild
    # harel forgets the id of a broadcast, and uses up that of an event that it did not handle.
    if has_children or status != "RUNNING":
        event_id = f"b{number}"
    if status == "SUSPENDED" and not (wild and writer.chance(0.3)):
        return pick.choice([("resume",), ("resume",), ("tick",)])
    if status == "FAILED" and writer.leaves and writer.chance(0.7):
        return "redrive", pick.choice(writer.leaves)
    if status != "RUNNING" and writer.chance(0.7):
        return "send", "Reset", {}, event_id
    if writer.chance(0.08):
        moves = [("suspend",), ("terminate",)]
        if not has_children:
            moves += [
                ("cancel",),
                ("send", "Cancel", {}, event_id),
                ("send", "Reset", {}, event_id),
            ]
        if writer.leaves and (wild or not writer.has_timers):
            moves.append(
                ("send", "SetState", {"current_state": pick.choice(writer.leaves)}, event_id)
            )
        return pick.choice(moves)
    if writer.has_timers and writer.chance(0.45):
        return ("tick",)
    data = {"v": pick.choice([0, 1, 2, 3])} if writer.chance(0.8) else {}
    return "send", pick.choice(EVENTS), data, event_id
