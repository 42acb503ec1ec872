"""Seeded `.stm` sources: machines that build but are often invalid, and damaged copies of them."""

import random
import re

ACTIONS = {"act": lambda stm, event, **inputs: None}

_TYPES = ["string", "bool", "int", "float", "any"]
_LITERALS = ["1", "0", "-2", "1.5", "2e1", '"a"', '"1"', "true", "false", "[]", '[1, "a"]']
_KINDS = ["Go", "Go", "Stop", "Stop", "Lost", "Timeout", "Cancel", "Expired", "Returned", "error"]
_FIELDS = ["x", "y", "z"]


class MachineWriter:
    """Keeps to what harel and cuebook both mean to accept."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        # Most machines leave most features out, so that one mistake does not mask another.
        self.zeal = self.random.choice([0.3, 0.6, 1.0])

    def pick(self, options):
        return self.random.choice(options)

    def sometimes(self, chance, text):
        return text if self.random.random() < chance * self.zeal else ""

    def several(self, most, write, separator=" "):
        return separator.join(write() for _ in range(self.random.randint(1, most)))

    def source(self):
        events = [f"event {kind} {{ {self.fields(['', '?'])} }}" for kind in ("Go", "Stop")]
        defaults = ["", "?", f" = {self.pick(_LITERALS)}"]
        lines = [
            *events,
            f"guard ready = {self.comparison()}",
            "bind { bound = shop.bound }",
            "fragment Wait(secs: value, until: event, ok: guard, note: action) {",
            "initial Idle state Idle { timeout secs on enter note(after: secs) } final Up up",
            "from Idle to Up on until where ok }",
            "machine m {",
            self.sometimes(0.4, f"ttl {self.pick([0, 9, 9])}"),
            self.sometimes(1.2, f"context {{ {self.fields(defaults)} }}"),
            *self.settings(),
            *self.inside(0, []),
            "}",
        ]
        return "\n".join(filter(None, lines))

    def fields(self, suffixes):
        chosen = self.random.sample(_FIELDS, self.pick([0, 2, 3, 3]))
        return " ".join(f"{key}: {self.pick(_TYPES)}{self.pick(suffixes)}" for key in chosen)

    def settings(self):
        timeout = self.pick(["5", "5", "0", "context x", "context w", 'context ""'])
        return [
            self.sometimes(0.15, f"on {self.pick(['enter', 'exit', 'activity'])} {self.call()}"),
            self.sometimes(0.1, "on activity act"),
            self.sometimes(0.15, f"timeout {timeout}"),
            self.sometimes(0.1, "outcome early"),
            self.sometimes(0.05, "no history"),
            self.sometimes(0.05, f"defer {self.pick(_KINDS)}"),
            self.sometimes(0.05, f"carry {self.pick(_FIELDS)}"),
            self.sometimes(0.1, f"with {{ k: {self.pick([*_FIELDS, 'each'])} }}"),
            self.sometimes(0.1, f"invoke sub{self.pick(['', '', ' for each in x'])}"),
        ]

    def call(self):
        return self.pick(["act", "bound", "shop.other", f"act(k: {self.pick(_LITERALS)})"])

    def name(self):
        self.count += 1
        return f"S{self.count}"

    def inside(self, depth, outer_names):
        names = [self.name() for _ in range(self.random.randint(1, 3))]
        targets = names + outer_names
        lines = [self.pick([f"initial {names[0]}"] * 14 + ["", "initial Nowhere"])]
        for name in names:
            state, inner_targets = self.state(name, depth, targets)
            lines += state
            targets = targets + inner_targets
        for _ in range(self.random.randint(0, 3)):
            lines.append(self.transition(self.pick(names), targets))
        return lines

    def state(self, name, depth, targets):
        """Its lines, and the paths that lead into it."""
        shape = self.pick(["leaf", "final"] * 3 + ["use"] + ["nest", "nest", "fork"] * (depth < 2))
        if shape == "final":
            return [f"final {name} done"], []
        if shape == "use":
            given = f"secs = {self.pick(['3', '3', '1.5'])}, until = Go, ok = ready, note = act"
            return [f"use Wait({given}) as {name}"], [f'"{name}.Up"']
        if shape == "fork":
            regions = [
                line
                for _ in range(2)
                for line in (f"state {self.name()} {{", *self.inside(2, []), "}")
            ]
            return [f"orthogonal {name} {{", *self.settings(), *regions, "}"], []
        first = f'"{name}.S{self.count + 1}"'
        inside = self.inside(depth + 1, targets) if shape == "nest" else []
        return [f"state {name} {{", *self.settings(), *inside, "}"], [first] if inside else []

    def transition(self, source, targets):
        def to():
            return f"to {self.pick(targets)}"

        trigger = self.pick(["", *[self.trigger()] * 3])
        otherwise = self.pick(["", f"else {to()}"])
        form = self.pick(["to"] * 4 + ["choose", "choose", "select", "join"])
        if form == "to":
            return f"from {source} {to()} {trigger} {self.assignments()}"
        if form == "join":
            return f"from {source} join {self.pick(['all', 'any'])} {to()} else {to()}"
        if form == "choose":
            arms = self.several(2, lambda: f"when {self.predicate()} {to()} {self.assignments()}")
            return f"from {source} choose {trigger} {self.assignments()} {{ {arms} {otherwise} }}"
        labels = ["1", '"1"', '"a"', "true", '"True"']
        returns = self.sometimes(
            1, f"returns {{{self.several(2, lambda: self.pick(labels), ',')}}}"
        )
        arms = self.several(2, lambda: f"{self.pick(labels)} {self.pick([to(), to(), 'to Gone'])}")
        return f"from {source} select {self.call()} {returns} {trigger} {{ {arms} {otherwise} }}"

    def trigger(self):
        kinds = self.several(2, lambda: self.pick(_KINDS), " | ")
        return f"on {kinds} {self.sometimes(0.5, f'where {self.predicate()}')}"

    def reference(self):
        return f"{self.pick(['event', 'context'])}.{self.pick(_FIELDS)}"

    def operand(self):
        return self.pick([self.reference(), self.pick(_LITERALS)])

    def comparison(self):
        left = self.pick([self.reference(), self.pick(_FIELDS)])
        return f"{left} {self.pick(['==', '!=', '<', '>=', 'in'])} {self.operand()}"

    def predicate(self):
        one, other = self.comparison(), self.comparison()
        return self.pick([one, one, "ready", f"not ({one} or ready)", f"{one} and {other}"])

    def assignments(self):
        value = self.operand() + self.pick(["", f" {self.pick('+-*/')} {self.operand()}"])
        return self.sometimes(0.4, f"set context.{self.pick(_FIELDS)} = {value}")


def damaged(source, seed, extra_words=()):
    """`source` with one word dropped, repeated, replaced or moved."""
    rng = random.Random(seed)
    words = re.findall(r'"[^"\n]*"|[\w.]+|[=!<>]=|\n|\S', source)
    at = rng.randrange(len(words))
    other = rng.choice([*words, *extra_words])
    words[at : at + 1] = rng.choice([[], [words[at]] * 2, [other], [other, words[at]]])
    return " ".join(words)
