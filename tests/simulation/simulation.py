"""One seed's run: a storm of requests and faults, then calm, then the end of everything.

The ledger checks safety at every commit, throughout. Liveness is checked after the storm: first as
it left things, then with every suspension lifted and every action available, and last with every
actor cancelled and every tree purged.
"""

from random import Random

from cuebook.actors.kernel import requests
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import WORKFLOW
from tests.simulation import audit
from tests.simulation.application import SEEDS_PER_APPLICATION, releases
from tests.simulation.callers import Callers
from tests.simulation.disk import Fault
from tests.simulation.host import SECOND, Host
from tests.simulation.life import ENDED
from tests.simulation.plans import SPANS_S
from tests.simulation.tuning import random_sizes, tuned
from tests.simulation.violation import Violation, check

_FOREVER_NS = 10**6 * SECOND
_MOST_ROUNDS = 50


def simulate(seed, trace=None):
    """The seed's `Ledger`. If a promise is broken, an `AssertionError` says how to see it again."""
    random = Random(seed)
    with tuned(random_sizes(random)):
        simulation = Simulation(seed, random, trace)
        try:
            simulation.run()
        except (Violation, Exception) as error:
            what = "\n".join([f"{error}", *getattr(error, "__notes__", ())])
            raise AssertionError(
                f"seed {seed}: {what}\n"
                f"repeat it with: python -m tests.simulation --first {seed} --count 1 --trace"
            ) from error
        finally:
            simulation.host.close()
    return simulation.host.ledger


class Simulation:
    def __init__(self, seed, random, trace):
        self._random = random
        self._trace = trace or (lambda *words: None)
        self._releases = releases(seed // SEEDS_PER_APPLICATION)
        limits = Limits(
            resident_bytes=random.choice((1, 1, 40_000, 1 << 26)),
            held_mail=random.choice((2, 1000, 1000)),
            tree_depth=random.choice((1, 2, *[1000] * 8)),
        )
        retention_ns = random.choice(SPANS_S) * SECOND if random.random() < 0.1 else None
        self.host = Host(self._releases[0], seed, trace, limits=limits, retention_ns=retention_ns)
        self._callers = Callers(self.host, random, trace)

    def run(self):
        host, callers = self.host, self._callers
        self._storm()
        self._trace("the faults stop")
        host.advance(_FOREVER_NS)
        audit.check_at_rest(host, healed=False)
        callers.check_commands()

        self._heal()
        audit.check_at_rest(host, healed=True)
        audit.check_reopening(host)

        self._cancel_everything()
        audit.check_at_rest(host, healed=True)
        audit.check_replay(host)
        audit.check_pinning(
            host, {each.linker.latest(WORKFLOW, "flow").code for each in self._releases}
        )
        callers.check_sends()

        for life, _ in audit.stored(host):
            if life.parent is None:
                callers.purge(life)
        host.settle()
        audit.check_empty(host)
        check(not host.calls, "rule 9: a request was never answered")

    def _storm(self):
        host, random = self.host, self._random
        fault_chance = random.choice((0, 0.03, 0.1, 0.3))
        faults = random.sample(list(Fault), random.randint(1, len(Fault)))
        host.disk.next_fault = lambda: (
            self._fault(faults) if random.random() < fault_chance else None
        )
        host.unregistered = set(random.choice(([], ["sim.missing"], ["sim.missing", "trip"])))
        moves, weights = self._moves()
        self._callers.start()
        for _ in range(random.choice((0, 0, 1, 2))):
            self._hurry()
        for move in random.choices(moves, weights, k=random.randint(20, 110)):
            move()
        host.disk.next_fault = lambda: None
        if host.ledger.lost_code:
            host.disk.reads_histories = True
            host.crash()

    def _moves(self):
        """Each seed leaves some kinds of move out, so that the others go deeper."""
        callers, random = self._callers, self._random
        moves = {self._step: 30, self._start_action: 8, self._land_action: 8, self._hurry: 8}
        optional = {
            callers.start: 4,
            callers.send: 14,
            callers.await_end: 1,
            callers.purge: 2,
            lambda: callers.command("cancel"): 2,
            lambda: callers.command("terminate"): 1,
            lambda: callers.command("suspend"): 3,
            lambda: callers.command("resume"): 3,
            lambda: callers.command("redrive"): 1,
            self._repeat_result: 1,
            self._reach_next_timer: 8,
            self._jump: 2,
            self._redeploy: 1,
        }
        moves |= {move: weight * random.choice((0, 1, 1, 2)) for move, weight in optional.items()}
        if random.random() < 0.1:
            moves[self._toggle_histories] = 3
        return list(moves), list(moves.values())

    def _fault(self, faults):
        self._trace(f"  {(fault := self._random.choice(faults)).name}")
        return fault

    def _step(self):
        if self.host.has_work():
            self._trace("step")
            self.host.step()

    def _hurry(self):
        for _ in range(3):
            for move in (self._step, self._step, self._start_action, self._land_action):
                move()

    def _start_action(self):
        if queued := self.host.workers.queued:
            index = self._random.randrange(len(queued))
            self._trace("start", _named(queued[index]))
            self.host.workers.start(index)

    def _land_action(self):
        if running := self.host.workers.running:
            index = self._random.randrange(len(running))
            self._trace("land", _named(running[index].flight))
            self.host.workers.land(index)

    def _repeat_result(self):
        if landed := self.host.workers.landed:
            result = self._random.choice(landed)
            self._trace("land again", _named(result.flight))
            self.host.tell(result)

    def _reach_next_timer(self):
        if (due := self.host.shard.next_due()) is not None and due > self.host.now:
            self._trace(f"the clock moves {(due - self.host.now) / SECOND:+} s")
            self.host.now = due

    def _jump(self):
        seconds = self._random.choice(SPANS_S) * self._random.choice((1, 1, -1))
        self._trace(f"the clock jumps {seconds:+} s")
        self.host.now += seconds * SECOND

    def _redeploy(self):
        self._trace("crash, and deploy")
        self.host.deployment = self._random.choice(self._releases)
        self.host.crash()

    def _toggle_histories(self):
        disk, self.host.ledger.lost_code = self.host.disk, True
        disk.reads_histories = not disk.reads_histories
        self._trace(f"histories can be read: {disk.reads_histories}")

    def _unended(self):
        return [life for life in self.host.ledger.lives.values() if life.phase != ENDED]

    def _heal(self):
        host = self.host
        if host.unregistered:
            host.unregistered = set()
            host.ask(requests.Rebind())
        for _ in range(_MOST_ROUNDS):
            host.advance(_FOREVER_NS)
            for life in self._unended():
                if life.suspended:
                    self._callers.command("resume", life)
                if any(op.retry for op in life.ops.values()):
                    self._callers.command("redrive", life)
            if not host.has_work():
                return

    def _cancel_everything(self):
        """In rounds, because a cleanup can start detached children."""
        for _ in range(_MOST_ROUNDS):
            self.host.advance(_FOREVER_NS)
            if not (unended := self._unended()):
                return
            for life in unended:
                if not life.bound:
                    self._callers.command("cancel", life)
        raise Violation(f"rule 4: {unended[0]} cannot be cancelled")


def _named(flight):
    return f"{flight.name} of actor {flight.actor}, op {flight.op}, attempt {flight.attempt}"
