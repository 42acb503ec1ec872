"""The attempts that are queued or running in this process.

The runner hears of a flight, or of its cancellation, only after the commit that decided it.
"""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from sortedcontainers import SortedDict

from cuebook.actors.kernel.head import ACTION, DRAINING, Head
from cuebook.actors.kernel.mail import Attempted, Release
from cuebook.actors.kernel.ports import Flight
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.messages import Late

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard


class Flights:
    def __init__(self, shard: "Shard") -> None:
        self._shard = shard
        self._open: dict[int, dict[int, Flight]] = {}  # by actor and op, until journaled
        self._steps: Counter[int] = Counter()  # how many of those are charts', by root
        self._abandoned: dict[int, set[Flight]] = {}  # still running, by `Flight.heir`
        self._timeouts: SortedDict[tuple[int, int, int, int], Flight] = SortedDict()
        self._in_doubt: dict[Flight, None] = {}  # since a commit failed
        self.unbound_actors: dict[int, None] = {}
        self._clear_batch()

    def __len__(self) -> int:
        return sum(map(len, self._open.values()))

    def __bool__(self) -> bool:
        return bool(self._open)

    @property
    def next_timeout(self) -> int | None:
        return self._timeouts.peekitem(0)[0][0] if self._timeouts else None

    def get(self, actor: int, op: int) -> Flight | None:
        flights = self._open.get(actor)
        return flights.get(op) if flights else None

    def has_abandoned(self, actor: int) -> bool:
        return actor in self._abandoned

    def has_step_in_tree(self, root: int) -> bool:
        return root in self._steps

    def add(self, flight: Flight, head: Head) -> None:
        self._put(flight)
        self._added.append((flight, head))
        if flight.step:
            flight.cause = self._shard.tickets.extend()

    def remove(self, actor: int, op: int) -> Flight | None:
        flight = self._pop(actor, op)
        if flight is not None:
            self._removed.append(flight)
            self._end_waits(flight)
        return flight

    def stop_all(self, actor: int) -> bool:
        """Withdraw what is queued and flag what is running. Say whether anything may be running."""
        if actor not in self._open:
            return actor in self._abandoned
        flights = self._open[actor].values()
        running = [flight for flight in flights if not self._withdraw(flight)]
        self._to_flag += running
        return bool(running) or actor in self._abandoned

    def abandon(self, actor: int, op: int) -> None:
        flight = self.remove(actor, op)
        if flight is None or self._withdraw(flight):
            return
        if flight.landed is None:
            self._give_up_on(flight)
        elif flight.heir is None:
            self._send_late(flight, flight.landed)

    def bequeath(self, actor: int, heir: int) -> None:
        """From now on it is the heir's cleanup that must not overtake what `actor` abandoned."""
        for flight in self._abandoned.pop(actor, ()):
            self._track(flight, heir)

    def began(self, flight: Flight, time: int) -> None:
        if flight.timeout_ns is not None and self.get(flight.actor, flight.op) is flight:
            flight.timeout_due = time + flight.timeout_ns
            self._time(flight)

    def landed(self, flight: Flight, outcome: Attempted) -> None:
        if (heir := flight.heir) is None or flight not in self._abandoned.get(heir, ()):
            self._report(flight, outcome)
            return
        self._stop_tracking(flight)
        self._send_late(flight, outcome)
        if heir != flight.actor:
            self._shard.post.send_to(heir, Release())

    def expire(self, now: int) -> None:
        while (due := self.next_timeout) is not None and due <= now:
            flight = self._timeouts.peekitem(0)[1]
            self._give_up_on(flight)
            self._report(flight, self._shard.runner.timed_out(flight))

    def committed(self, *, launch: bool) -> None:
        for flight in self._to_flag:
            flight.cancelled = True
        for flight in self._to_interrupt:
            _interrupt(flight)
        ready = []
        for flight, head in self._added:
            if flight.step:
                flight.context = head.view.data
            if not flight.withdrawn:
                ready.append(flight)
        self._clear_batch()
        if ready and launch:
            self._shard.runner.launch(ready)

    def roll_back(self) -> None:
        """A commit can land and still raise, so what it decided is left for `reconcile`."""
        never_launched = {flight for flight, _ in self._added}
        for flight in self._all():
            flight.cause = None
            if flight.withdrawn or flight in never_launched:
                self._pop(flight.actor, flight.op)
        for flight in (*self._removed, *self._to_flag, *self._to_interrupt):
            if not flight.withdrawn and flight not in never_launched:
                self._in_doubt[flight] = None
        self._clear_batch()

    def reconcile(self) -> None:
        """Agree with the store again, and report once more what has really landed."""
        for flight in list(self._in_doubt):
            self._settle_doubt(flight)
            del self._in_doubt[flight]
        for flight in self._all():
            if flight.landed is not None:
                self._report(flight, flight.landed)

    def withdraw_all(self) -> bool:
        """For closing: say whether any action is still running, with a result that is wanted."""
        for flight, _ in self._added:
            self._withdraw(flight)
        running = [each for each in self._all() if not self._withdraw(each)]
        return bool(running)

    def interrupt_all(self) -> None:
        for flight in self._all():
            _interrupt(flight)

    def _settle_doubt(self, flight: Flight) -> None:
        tables, awaited, draining = self._shard.tables, True, False
        with suppress(StoreDamaged):  # Its result will wait in the store with its other mail.
            head = tables.head(flight.actor)
            op = None if head is None else tables.op(head, flight.op)
            awaited = op is not None and (op.kind, op.attempt) == (ACTION, flight.attempt)
            draining = head is not None and head.phase == DRAINING
        if awaited:
            self._pop(flight.actor, flight.op)
            self._put(flight)
            if flight.landed is None:
                self._stop_tracking(flight)
                self._time(flight)
        if flight.heir is not None:
            _interrupt(flight)
        elif draining:
            flight.cancelled = True

    def _all(self) -> list[Flight]:
        return [flight for flights in self._open.values() for flight in flights.values()]

    def _put(self, flight: Flight) -> None:
        self._open.setdefault(flight.actor, {})[flight.op] = flight
        if flight.step:
            self._steps[flight.root] += 1

    def _pop(self, actor: int, op: int) -> Flight | None:
        flights = self._open.get(actor)
        if not flights or (flight := flights.pop(op, None)) is None:
            return None
        if not flights:
            del self._open[actor]
        if flight.step:
            self._steps[flight.root] -= 1
            if not self._steps[flight.root]:
                del self._steps[flight.root]
        return flight

    def _withdraw(self, flight: Flight) -> bool:
        flight.withdrawn = flight.withdrawn or flight.claim()
        return flight.withdrawn

    def _report(self, flight: Flight, outcome: Attempted) -> None:
        flight.landed = outcome
        tickets = self._shard.tickets
        tickets.cause = flight.cause
        self._shard.post.send_to(flight.actor, outcome)
        tickets.cause = None
        self._end_waits(flight)
        if flight.actor in self._shard.quarantined:  # Its mail waits in the store.
            self.remove(flight.actor, flight.op)

    def _end_waits(self, flight: Flight) -> None:
        if flight.cause is not None:
            self._shard.tickets.done(flight.cause)
            flight.cause = None
        if flight.timeout_due is not None:
            self._timeouts.pop(_timeout_key(flight, flight.timeout_due), None)

    def _time(self, flight: Flight) -> None:
        if flight.timeout_due is not None:
            self._timeouts[_timeout_key(flight, flight.timeout_due)] = flight

    def _give_up_on(self, flight: Flight) -> None:
        if flight.heir is None:
            self._track(flight, flight.actor)
        self._to_interrupt.append(flight)

    def _track(self, flight: Flight, heir: int) -> None:
        flight.heir = heir
        self._abandoned.setdefault(heir, set()).add(flight)

    def _stop_tracking(self, flight: Flight) -> None:
        if (heir := flight.heir) is not None:
            flight.heir = None
            self._abandoned[heir].remove(flight)
            if not self._abandoned[heir]:
                del self._abandoned[heir]

    def _send_late(self, flight: Flight, outcome: Attempted) -> None:
        self._shard.post.send_to(flight.actor, Late(flight.op, outcome.value, outcome.failure))

    def _clear_batch(self) -> None:
        self._added: list[tuple[Flight, Head]] = []
        self._removed: list[Flight] = []
        self._to_flag: list[Flight] = []
        self._to_interrupt: list[Flight] = []


def _timeout_key(flight: Flight, due: int) -> tuple[int, int, int, int]:
    return due, flight.actor, flight.op, flight.attempt


def _interrupt(flight: Flight) -> None:
    flight.cancelled = flight.interrupted = True
    if (interrupt := flight.interrupt) is not None:
        interrupt()
