"""The kernel's `ActionRunner`: finds actions, queues them, runs them and reports back."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import Lock
from typing import TYPE_CHECKING

from cuebook.actors.actions.context import ActionContext, running_action
from cuebook.actors.actions.invocation import Boundary, ChartInvocation, Invocation, failed_attempt
from cuebook.actors.actions.module import Action, Module
from cuebook.actors.actions.queues import Gate
from cuebook.actors.actions.workers import WorkerPool
from cuebook.actors.kernel.mail import Attempted
from cuebook.actors.kernel.ports import Clock, Flight
from cuebook.actors.kernel.requests import Began, Landed
from cuebook.journal.outcomes import Failure

if TYPE_CHECKING:
    from cuebook.actors.actions.event_loop import ActionLoop


class Runner:
    def __init__(
        self,
        modules: Iterable[Module],
        chart_action: Callable[[Flight], Action | None],
        boundary: Boundary,
        clock: Clock,
        tell_shard: Callable[[Began | Landed], None],
    ) -> None:
        self._actions: dict[str, Action] = {}
        self._gates: dict[Module | None, Gate] = {}
        for module in modules:
            self._actions |= {
                f"{module.name}.{name}": each for name, each in module.actions.items()
            }
            if module.concurrency is not None:
                self._gates[module] = Gate(module.concurrency)
        self._chart_action = chart_action
        self._boundary = boundary
        self._clock = clock
        self._tell_shard = tell_shard
        # In a context of its own, so that an idle worker keeps nothing of its last action.
        self._pool = WorkerPool(lambda flight: copy_context().run(self._run, flight))
        self._loop: ActionLoop | None = None
        self._loop_lock = Lock()

    def bind(self, flight: Flight) -> bool:
        action = self._chart_action(flight) if flight.step else self._actions.get(flight.name)
        if action is None:
            return False
        flight.binding, flight.timeout_ns = action, action.timeout_ns
        return True

    def launch(self, flights: list[Flight]) -> None:
        if self._gates:
            flights = [
                each for each in flights if not (gate := self._gate(each)) or gate.enter(each)
            ]
        self._pool.submit(flights)

    def timed_out(self, flight: Flight) -> Attempted:
        reason = f"{flight.name} took longer than {(flight.timeout_ns or 0) / 1e9:g} s"
        return failed_attempt(flight, Failure("timed_out", "ActionTimeout", reason))

    @contextmanager
    def waiting_for_tree(self, flight: Flight, root: int) -> Iterator[None]:
        """While an action waits for a tree, that tree may use the action's worker and slot."""
        gate = self._gate(flight)
        self._pool.add_vacancies(1)
        if gate is not None:
            self._admit(gate.lend(root))
        try:
            yield
        finally:
            self._pool.add_vacancies(-1)
            if gate is not None:
                gate.take_back(root)

    def close(self) -> None:
        self._pool.close()
        with self._loop_lock:
            if self._loop is not None:
                self._loop.close()

    def _run(self, flight: Flight) -> None:
        if not flight.claim():
            self._leave_gate(flight)
            return
        if flight.timeout_ns is not None:
            self._tell_shard(Began(flight, self._clock()))
        context = ActionContext(flight, self)
        invocation = (ChartInvocation if flight.step else Invocation)(context, self._boundary)
        running_action.set(context)
        try:
            value = invocation.call()
        except BaseException as error:  # A `SystemExit` would stop every pykka actor there is.
            self._land(flight, invocation.raised(error))
            return
        if issubclass(type(value), Awaitable):  # `isinstance` would run a proxy's own code.
            self._event_loop().finish(flight, invocation, value)
        else:
            self._land(flight, invocation.returned(value))

    def _land(self, flight: Flight, outcome: Attempted) -> None:
        self._tell_shard(Landed(flight, outcome))
        if self._gates:
            self._leave_gate(flight)

    def _gate(self, flight: Flight) -> Gate | None:
        return self._gates.get(flight.binding.module)

    def _leave_gate(self, flight: Flight) -> None:
        if (gate := self._gate(flight)) is not None:
            self._admit(gate.leave(flight))

    def _admit(self, flight: Flight | None) -> None:
        if flight is not None:
            self._pool.submit([flight])

    def _event_loop(self) -> "ActionLoop":
        with self._loop_lock:
            if self._loop is None:
                from cuebook.actors.actions.event_loop import ActionLoop  # asyncio imports slowly

                self._loop = ActionLoop(self._land)
            return self._loop
