"""A machine that runs one shard, with nothing left to chance: no thread, real clock or real disk.

The host outlives its crashes, and so do its callers, who ask again until they are answered.
"""

from itertools import count
from random import Random

from cuebook.actors.kernel.shard import Shard
from cuebook.actors.kernel.shard_actor import Letter
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import DEFAULT_LIMITS
from tests.simulation.disk import UNREADABLE, Crash, Disk, WatchedStore, WriteError
from tests.simulation.ledger import Ledger
from tests.simulation.violation import Violation, check
from tests.simulation.workers import Workers

SECOND = 10**9
BEGINNING = 1_900_000_000 * SECOND
_MOST_STEPS = 20_000


class Call:
    """A request and what became of it. It is the shard's `ReplyTo`."""

    def __init__(self, host, request, on_answer):
        self._host = host
        self._on_answer = on_answer
        self.request = request
        self.tries = 0
        self.last_asked = 0
        """Rises with each try of any call."""
        self.value = self.error = None

    def done(self):
        return self not in self._host.calls

    def set(self, value=None):
        if not self.done():
            self.value = value
            self._finish()

    def set_exception(self, exc_info):
        error = exc_info[1]
        if self.done():
            return
        if isinstance(error, WriteError) or str(error) == UNREADABLE:
            self._host.to_repeat[self] = None
        elif isinstance(error, CuebookError) and error.__cause__ is None:
            self.error = error
            self._finish()
        else:
            raise Violation(f"a caller was given an internal error: {error!r}") from error

    def _finish(self):
        check(not self._host.disk.changes, "rule 5: an answer left before its commit")
        del self._host.calls[self]
        if self._on_answer is not None:
            self._on_answer(self)


class Host:
    """`options` are the shard's."""

    def __init__(self, deployment, seed=0, trace=None, **options):
        self.deployment = deployment
        """What the next opening runs."""
        self.now = BEGINNING
        self.unregistered = set()
        """Names of actions that the runner does not find."""
        self.slow = set()
        """Names of actions that `settle` leaves running."""
        self.calls = {}
        """Those with no answer yet, in order."""
        self.to_repeat = {}
        self.crashes = 0
        self.ledger = Ledger(self.clock, options.get("limits", DEFAULT_LIMITS), trace)
        self.disk = Disk(self._committed)
        self._options = {
            "clock": self.clock,
            "randomness": Random(seed).randbytes,
            "limits": DEFAULT_LIMITS,
            **options,
        }
        self._steps = 0
        self._tries = count()
        self._open()

    def clock(self):
        return self.now

    def channel_token(self, head, name):
        return self.shard.queries.signer.token(head, name)

    def ask(self, request, on_answer=None):
        self.ledger.requested(request)
        call = Call(self, request, on_answer)
        self.calls[call] = None
        self._submit(call)
        return call

    def tell(self, news):
        self.shard.desk.intake.append(Letter(news, None))

    def has_work(self):
        return bool(self.to_repeat) or self.shard.failure is not None or self.shard.has_work()

    def step(self):
        """One batch and its commit, or the crash that comes instead."""
        self._steps += 1
        check(self._steps < _MOST_STEPS, "the shard never runs out of work")
        while self.to_repeat:
            self._submit(next(iter(self.to_repeat)))
        try:
            self.shard.step()
        except Crash:
            self.crash()
        failure = self.shard.failure
        if failure is not None and not isinstance(failure, WriteError):
            raise Violation(f"a batch failed by itself: {failure}") from failure

    def crash(self):
        self.crashes += 1
        self.close()
        self.ledger.crashed()
        self._open()
        self.to_repeat = dict(self.calls)

    def give_up(self):
        """The callers whose requests have failed do not ask again."""
        while self.to_repeat:
            del self.calls[self.to_repeat.popitem()[0]]

    def close(self):
        """Greenlets are not freed by being forgotten."""
        self.shard.residents.close()

    def settle(self):
        """Do all that can be done without time passing."""
        while True:
            while self.has_work():
                self.step()
            workers = self.workers
            while workers.queued:
                workers.start()
            for landed in [each for each in workers.running if each.flight.name not in self.slow]:
                workers.land(workers.running.index(landed))
            if not self.has_work():
                return

    def advance(self, span_ns):
        """Settle at each timer's own time."""
        end = self.now + span_ns
        self.settle()
        while (due := self.shard.next_due()) is not None and due <= end:
            self.now = max(self.now, due)
            self.settle()
        self.now = end

    def _open(self):
        self.workers = Workers(self)
        self.shard = Shard(
            WatchedStore(self.disk),
            linker=self.deployment.linker,
            runner=self.workers,
            **self._options,
        )

    def _submit(self, call):
        self.to_repeat.pop(call, None)
        call.tries, call.last_asked = call.tries + 1, next(self._tries)
        self.shard.desk.intake.append(Letter(call.request, call))

    def _committed(self, changes):
        if self.workers.landed:
            untaken = {id(letter.message) for letter in self.shard.desk.intake}
            self.ledger.results_stored(
                landed.flight for landed in self.workers.landed if id(landed) not in untaken
            )
        self.ledger.committed(changes)
