"""Random statecharts. Only an event leads backwards, so each comes to rest when left alone."""

from itertools import count

from tests.simulation.plans import EVENTS, SPANS_S

_PASSED = "with { plan: plan  items: items }"
_HOOKS = ("mark",) * 5 + ("trip",)


class ChartWriter:
    def __init__(self, random, invocable):
        self._random = random
        self._invocable = invocable
        self._numbers = count()

    def machine(self, name, depth):
        ttl = f"ttl {SPANS_S[-1]}" if self._chance(0.15) else ""
        events = "".join(f"event {kind} {{}}\n" for kind in EVENTS)
        return f"{events}machine {name} {{ {ttl}\n{self._block(depth)}}}\n"

    def _chance(self, probability):
        return self._random.random() < probability

    def _name(self):
        return f"S{next(self._numbers)}"

    def _hooks(self):
        return " ".join(
            f"on {moment} {self._random.choice(_HOOKS)}"
            for moment, chance in (("enter", 0.3), ("exit", 0.2))
            if self._chance(chance)
        )

    def _block(self, depth):
        random = self._random
        names = [self._name() for _ in range(random.randint(1, 2))]
        end, stopped = self._name(), self._name()
        lines = [
            f"initial {names[0]}",
            f"final {end} {random.choice(('success', 'success', 'failed'))}",
            f"final {stopped} stopped {{ {self._hooks()} }}",
        ]
        for name, following in zip(names, [*names[1:], end], strict=True):
            kind, body, ways_out = self._state(depth, following, stopped)
            if self._chance(0.3):
                body += f" timeout {random.choice(SPANS_S)}"
                ways_out.append(f"to {following} on Timeout")
            for way, chance in (
                (f"to {names[0]} on Back", 0.3),
                (f"to {stopped} on Cancel", 0.4),
                (f"to {stopped} on error", 0.3),
            ):
                ways_out += [way] * self._chance(chance)
            if kind == "orthogonal" and self._chance(0.3):
                ways_out.append(f"to {following} on Hop")
            if self._chance(0.4):
                body += f" defer {random.choice(EVENTS[:2])}"
            lines.append(f"{kind} {name} {{ {self._hooks()} {body} }}")
            lines += [f"from {name} {way}" for way in ways_out]
        return "\n".join(lines) + "\n"

    def _state(self, depth, following, stopped):
        """Its keyword, its body, and its transitions."""
        random = self._random
        join = f"join {random.choice(('all', 'any'))} to {following} else to {stopped}"
        kinds = ["wait", "wait", "select", "invoke"]
        if depth > 0:
            kinds += ["regions", "regions", "regions", "composite", "fan-out", "invoke"]
        match random.choice(kinds):
            case "wait":
                return "state", "", [f"to {following} on {random.choice(EVENTS[:2])}"]
            case "select":
                return "state", "", [f"select mark on Go {{ 1 to {stopped} else to {following} }}"]
            case "invoke":
                body = f"invoke {random.choice(self._invocable)} {_PASSED}"
                return "state", body, [f"to {following} on Returned"]
            case "fan-out":
                return "state", "invoke flow for item in items with { plan: item }", [join]
            case "composite":
                return "state", self._block(depth - 1), [f"to {following}"]
            case _:
                regions = "".join(
                    f"state {self._name()} {{ {self._hooks()} {self._block(depth - 1)} }}\n"
                    for _ in range(2)
                )
                early = "cancel_on_failure" if self._chance(0.3) else ""
                return "orthogonal", f"{_PASSED} {early}\n{regions}", [join]
