"""All that has become durable or left the process, checked against the rules as it happens."""

from hashlib import blake2b

from msgspec.structs import astuple

from cuebook.actors.kernel.requests import Command
from cuebook.journal.effects import CallAction
from cuebook.journal.entries import unpack_entry
from cuebook.journal.keys import idempotency_key
from cuebook.journal.messages import Start
from tests.simulation.life import ENDED, Life
from tests.simulation.violation import Violation, check


class Ledger:
    def __init__(self, clock, limits, trace):
        self._clock = clock
        self.limits = limits
        self._trace = trace
        self._latest_time = 0
        self.lives = {}
        """By id, in the order of their first entries. Purged ones stay."""
        self.runs = set()
        self.commands = set()
        """`(actor, verb)` for each that a caller has asked for."""
        self.lost_code = False
        """Whether replay has been made impossible at any time."""
        self._children = {}
        self._stored_attempts = set()
        self._started_attempts = set()  # since the last crash
        self._calls = {}

    @property
    def latest_time(self):
        """The furthest that the clock has been seen to go."""
        self._latest_time = max(self._latest_time, self._clock())
        return self._latest_time

    def fingerprint(self):
        entries = (entry for life in self.lives.values() for entry in life.entries)
        return blake2b(b"".join(entries), digest_size=8).hexdigest()

    def tree(self, root):
        return [life for life in self.lives.values() if life.root is root]

    def requested(self, request):
        if type(request) is Command:
            self.commands.add((request.actor, type(request.control).__name__.lower()))

    def expect(self, child):
        check(child.key not in self._children, "rule 7: a child's key was used twice")
        self._children[child.key] = child
        return child

    def committed(self, changes):
        self._latest_time = self.latest_time
        for actor, position, data in changes:
            entry = data and unpack_entry(data)
            if self._trace:
                self._trace(f"    actor {actor}", *_outline(position, entry))
            try:
                if entry is None:
                    self._purged(self.lives[actor])
                else:
                    life = self.lives.get(actor) or self._born(actor, entry.message)
                    life.record(position, data, entry)
            except Violation as violation:
                violation.add_note(" ".join([f"at actor {actor}", *_outline(position, entry)]))
                raise

    def crashed(self):
        self._started_attempts.clear()
        for life in self.lives.values():
            life.running.clear()

    def results_stored(self, flights):
        self._stored_attempts.update(map(_attempt, flights))

    def action_launched(self, flight):
        life = self.lives.get(flight.actor)
        op = life and life.ops.get(flight.op)
        check(op, "rules 5 and 6: an action was launched before its commit, or after its result")
        check(
            op.in_cleanup or not life.is_overdue(self._clock()),
            "rule 3: an ordinary action was launched past its deadline",
        )

    def action_started(self, flight):
        life, attempt = self.lives[flight.actor], _attempt(flight)
        op = life.ops.get(flight.op)
        check(op and attempt not in self._stored_attempts, "rule 6: a finished action ran again")
        check(attempt not in self._started_attempts, "rule 6: an attempt ran twice with no crash")
        check(life.may_act(op), "rule 4: an action started after it was called off")
        asked = CallAction(flight.op, flight.name, flight.args, flight.step, op.effect.line)
        check(
            (flight.run, asked) == (op.start.run, op.effect),
            "rule 6: not the action that was asked",
        )
        check(flight.attempt == op.attempt, "rule 6: attempts were miscounted")
        if op.retry is not None and op.retry.due is not None:
            check(op.retry.due <= self.latest_time, "a retry did not back off")
        call = self._calls.setdefault(attempt[0], (op, flight.context))
        check(call[0] is op, "rule 7: two calls share an idempotency key")
        check(call[1] == flight.context, "rule 6: a chart's action ran again on another context")
        self._started_attempts.add(attempt)
        op.retry = None
        life.running[flight] = None

    def action_returned(self, flight):
        del self.lives[flight.actor].running[flight]

    def _born(self, actor, start):
        check(type(start) is Start, "rule 2: a history does not begin with Start")
        if start.is_child:
            life = self._children.get(start.key)
            check(life and life.id is None, "rule 5: a child started unasked, or twice")
        else:
            others = (each for each in self.lives.values() if not each.purged)
            check(all(each.key != start.key for each in others), "rule 9: a key started twice")
            life = Life(self, start.key)
        life.id = actor
        self.lives[actor] = life
        return life

    def _purged(self, life):
        if life.parent is None:
            over = all(member.phase == ENDED for member in self.tree(life))
            check(over, "rule 9: a tree was purged before all of it had ended")
        check(life.parent is None or life.root.purged, "rule 9: part of a tree was purged")
        life.purged = True


def _attempt(flight):
    return idempotency_key(flight.run, flight.op), flight.attempt


def _outline(position, entry):
    if entry is None:
        return ["is purged"]
    return [f"#{position}", _brief(entry.message), *(f"-> {_brief(e)}" for e in entry.effects)]


def _brief(record):
    shown = [
        f"{value!s:.60}" for value in astuple(record) if value and not isinstance(value, bytes)
    ]
    return f"{type(record).__name__}({', '.join(shown)})"
