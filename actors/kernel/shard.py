"""One store, its actors, and the loop that commits their work in batches.

Each `step` takes requests, fires timers, handles mail and commits it all at once. Only then does
anything leave: answers, action starts, log events. If the batch fails, memory is thrown away and
rebuilt from the store, exactly as after a crash, so it can never run ahead of what is durable.

A shard has no thread of its own. `ShardActor` gives it one; a simulation calls `step` itself.
"""

from collections import deque
from logging import ERROR, WARNING
from time import perf_counter_ns

from cuebook.actors.kernel.answers import Answers
from cuebook.actors.kernel.code import Code
from cuebook.actors.kernel.desk import Desk
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.flights import Flights
from cuebook.actors.kernel.log import EventLog, log_now
from cuebook.actors.kernel.mail import Recover
from cuebook.actors.kernel.ports import ActionRunner, Clock, Linker, Randomness
from cuebook.actors.kernel.post import Post
from cuebook.actors.kernel.purging import Purger
from cuebook.actors.kernel.queries import Queries
from cuebook.actors.kernel.requests import Stats
from cuebook.actors.kernel.residents import Residents
from cuebook.actors.kernel.retention import Retention
from cuebook.actors.kernel.tables import AWAKE, Tables
from cuebook.actors.kernel.tickets import Tickets
from cuebook.actors.kernel.timers import Timers
from cuebook.actors.kernel.tokens import SIGNING_SECRET
from cuebook.journal.errors import CuebookError, StoreDamaged, StoreError, is_passing
from cuebook.journal.limits import Limits
from cuebook.journal.stores import Store

_INTAKE = 256
# With this many trees waiting for a turn, little new work is let in, so callers slow down.
_CROWDED_TREES = 4096
_INTAKE_WHEN_CROWDED = 16


class Shard:
    def __init__(
        self,
        store: Store,
        *,
        linker: Linker,
        runner: ActionRunner,
        clock: Clock,
        randomness: Randomness,
        limits: Limits,
        fires_timers: bool = True,
        retention_ns: int | None = None,
    ) -> None:
        self.store = store
        self.tables: Tables = Tables(store)
        self.runner = runner
        self.clock = clock
        self.randomness = randomness
        self.limits = limits
        self._linker = linker
        self._fires_timers = fires_timers
        self._retention_ns = retention_ns
        if self.tables.fact(SIGNING_SECRET) is None:
            self.tables.put_fact(SIGNING_SECRET, randomness(32))
            store.commit()

        # These outlive a failed batch.
        self.desk = Desk(self)
        self.answers = Answers(self)
        self.queries = Queries(self.tables)
        self.flights = Flights(self)
        self.log = EventLog()
        self.quarantined: dict[int, str] = {}
        """Actors whose mail broke a batch, and why. They are left alone until the next opening."""
        self.unreadable: dict[int, str] = {}
        """Actors that got stuck on damage, and why. They can still be cancelled."""
        self.suspect = 0
        """The actor to blame if something is raised now."""
        self.launches_actions = True
        self.failure: Exception | None = None
        """Why the last batch could not be committed."""
        self._logged_failures: set[str] = set()  # since the last commit
        self._commits = 0
        self._commit_ns: deque[int] = deque(maxlen=1024)
        self._load()

    def step(self) -> None:
        try:
            if self.failure is not None:
                self._reload()
            self._work()
            self._commit()
        except Exception as error:
            self._roll_back(error)

    def has_work(self) -> bool:
        if self.post.busy_trees or self.desk.intake or self.purger.busy:
            return True
        due = self.next_due()
        return due is not None and due <= self.clock()

    def next_due(self) -> int | None:
        timer = self.timers.next_due if self._fires_timers else None
        return _earlier(_earlier(timer, self.flights.next_timeout), self.retention.next_due)

    def stats(self) -> Stats:
        return Stats(
            {str(status): count for status, count in self.residents.counts.items() if count},
            len(self.residents),
            self.post.backlog + len(self.desk.intake),
            len(self.flights),
            self.timers.lag_ns,
            self._commits,
            list(self._commit_ns),
        )

    def quarantine(self, actor: int, error: CuebookError) -> None:
        if actor not in self.quarantined:
            self.quarantined[actor] = f"this actor has been set aside: {error}"
            log_now(ERROR, "actor_set_aside", actor=actor, error=str(error))
        self.answers.fail_waiters(actor, StoreDamaged(self.quarantined[actor]))

    def close(self) -> None:
        """On the thread that called `step`, because greenlets cannot leave it."""
        try:
            self.flights.interrupt_all()
            self.residents.close()
        finally:
            self.store.close()
            self.desk.fail_everyone(SystemClosed("the system was closed before it could answer"))

    def _load(self) -> None:
        self.tickets = Tickets()
        self.code = Code(self.tables, self._linker)
        self.residents = Residents(self)
        self.timers = Timers(self)
        self.post = Post(self)
        self.purger = Purger(self)
        self.retention = Retention(self, self._retention_ns)
        self.post.restore()
        self.flights.reconcile()
        # After the mail above, which may hold the results of these actors' actions.
        for key, _ in self.tables.rows(AWAKE):
            self.post.send_to(int.from_bytes(key[1:]), Recover())
        self.store.backend.release()

    def _reload(self) -> None:
        self.store.rollback()
        self._load()
        self.failure = None

    def _work(self) -> None:
        intake = _INTAKE if self.post.busy_trees < _CROWDED_TREES else _INTAKE_WHEN_CROWDED
        self.suspect = 0
        self.log.begin_batch()
        self.desk.take(intake)
        now = self.clock()
        self.flights.expire(now)
        if self._fires_timers:
            self.timers.fire_due(now, intake)
        self.purger.work(now)
        self.post.run()
        self.suspect = 0

    def _commit(self) -> None:
        self.post.save()
        self.residents.save()
        self.suspect = 0
        self.code.save()
        began = perf_counter_ns()
        if self.store.commit():
            self._commit_ns.append(perf_counter_ns() - began)
            self._commits += 1
            if self._logged_failures:
                self._logged_failures.clear()
                log_now(WARNING, "store_recovered")
        self.log.committed()
        self.flights.committed(launch=self.launches_actions)
        self.desk.committed()
        self.answers.committed()
        self.residents.evict()
        self.store.backend.release()

    def _roll_back(self, cause: Exception) -> None:
        error = cause if isinstance(cause, CuebookError) else _internal_error(cause)
        passing = is_passing(error)
        culprit, self.suspect = 0 if passing else self.suspect, 0
        lineage = self.residents.lineage(culprit)
        isolated = bool(culprit) or self.desk.choked_on_request
        repeated = str(error) in self._logged_failures
        if not (repeated or culprit):
            self._logged_failures.add(str(error))
            log_now(ERROR, "batch_failed", error=str(error))
        self.failure = error
        self.log.roll_back()
        self.flights.roll_back()
        self.residents.close()
        try:
            self.store.rollback()
            self.residents = Residents(self)
        except StoreError as unreadable:
            self.failure, isolated = unreadable, False
            self.desk.fail_everyone(unreadable)  # Without its log, the store would look older.
        if isolated and culprit:
            self._set_aside(lineage, error)
        self.desk.roll_back(error, try_again=isolated)
        if repeated and not (passing or isolated):  # Nothing will move until someone mends it.
            self.answers.fail_all_waiters(error)
        self.tickets = Tickets()
        self.store.backend.release()

    def _set_aside(self, lineage: list[int], error: CuebookError) -> None:
        """An actor that began in the lost batch is gone, so blame whatever would begin it again."""
        for actor in lineage:
            if not self.residents.is_unused(actor):
                self.quarantine(actor, error)
                return
        self.desk.refuse_start(lineage[-1], error)


def _earlier(one: int | None, other: int | None) -> int | None:
    return one if other is None else other if one is None else min(one, other)


def _internal_error(cause: Exception) -> CuebookError:
    error = CuebookError(f"internal error in cuebook: {cause!r}")
    error.__cause__ = cause
    return error
