"""Runs one run's fibers in turns, and keeps track of what they have started.

A fiber runs until it waits, and then the next in the queue does, so their order follows from the
messages alone. A fiber that has used up the turn *pauses* instead: it stays at the head of the
queue and the turn ends with `Yield`. Messages that come before the `Continue` are recorded and
may queue fibers, but run none.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from typing import Self

from cuebook.journal.codec import Packed
from cuebook.journal.effects import (
    EFFECTS_PER_TURN,
    CallAction,
    CancelOp,
    Effect,
    Print,
    Yield,
)
from cuebook.journal.limits import Limits
from cuebook.journal.messages import Resolved
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Mutable, often_set
from cuebook.starlark_host.errors import past_limit
from cuebook.starlark_host.language import Meter, StarlarkError, Thread, Value
from cuebook.starlark_host.workflow.channels import Inboxes
from cuebook.starlark_host.workflow.failures import cancelled
from cuebook.starlark_host.workflow.fibers import Fiber, Stopped
from cuebook.starlark_host.workflow.futures import OPEN, Future, Place

# Replay must end each turn where the journal did, so changing these breaks stored histories.
_STEPS_PER_TURN = 20_000
_FIBERS_PER_TURN = 64
_CALLS_PER_TURN = 256
STEPS_PER_EFFECT = 20
PACKED_BYTES_PER_STEP = 32

_FIBER_BYTES = 8 * 1024
_OPEN_OP_BYTES = 512
_UNSTARTED_CALL_BYTES = 512  # on top of its op's
_LONGEST_PRINT = 16 * 1024
_LARGE_RESULT_BYTES = 1024


def printed(thread: Thread, text: str) -> Print:
    if len(text) > _LONGEST_PRINT:
        text = f"{text[:_LONGEST_PRINT]}... ({len(text):,} characters)"
    thread.meter.charge(STEPS_PER_EFFECT + len(text) // PACKED_BYTES_PER_STEP)
    return Print(text, place[1] if (place := thread.position()) else 0)


@often_set
class Scheduler(Mutable):
    meter: Meter
    inboxes: Inboxes
    runnable: deque[Fiber]
    unstarted: OrderedDict[int, CallAction]
    """Actions that have been called. They start once every fiber waits."""
    now: int = 0
    next_op: int = 1
    last_order: int = OPEN
    kept: list[Value] = []
    """Values that the run holds for the script, to count as its memory."""

    fibers: dict[Fiber, None] = {}
    current: Fiber | None = None
    fibers_left: int = 0
    """How many more may be resumed in this turn."""
    yielded: bool = False
    halted: bool = False
    """While true no fiber runs: the run has finished, or is being aborted."""
    draining: bool = False
    """While true, a fiber that would start anything is stopped."""

    outbox: list[Effect] = []
    """This turn's effects."""
    open: dict[int, Future] = {}
    timers: dict[int, Fiber] = {}
    child_sources: list[int] = []
    """Checksums of the last few."""
    _no_room: str | None = None

    @classmethod
    def within(cls, limits: Limits) -> Self:
        self = cls(meter := Meter(limits, _STEPS_PER_TURN), Inboxes(limits), deque(), OrderedDict())
        meter.on_turn, meter.on_print = self._on_turn, self._on_print
        meter.now, meter.roots = self._now, self._roots
        return self

    def turn(self) -> list[Effect]:
        """Run fibers until they all wait or the turn is used up, and give its effects."""
        if self.yielded or self.halted:
            return []
        runnable, unstarted, effects = self.runnable, self.unstarted, self.outbox
        if runnable:
            self.meter.start_turn()
            self.fibers_left, self._no_room = _FIBERS_PER_TURN, None
            while runnable and self.fibers_left and not self.halted:
                self.fibers_left -= 1
                self.current = fiber = runnable.popleft()
                fiber.resume()
            self.current = None
        if not self.halted:
            if not runnable:
                self.meter.reset_steps()
                while unstarted and len(effects) < EFFECTS_PER_TURN:
                    effects.append(unstarted.popitem(False)[1])
            if runnable or unstarted:
                self.yielded = True
                effects.append(Yield())
        self.outbox = []
        return effects

    def spawn(self, body: Callable[[Fiber], None]) -> Fiber:
        thread = Thread(self.meter)
        thread.host = fiber = Fiber(self, thread, body)
        self.fibers[fiber] = None
        self.runnable.append(fiber)
        return fiber

    def new_op(self) -> int:
        if self.draining:
            raise Stopped
        self.next_op += 1
        return self.next_op - 1

    def bytes_in_flight(self) -> int:
        """What it takes to keep track of the unresolved futures, apart from any values."""
        return (
            len(self.fibers) * _FIBER_BYTES
            + len(self.open) * _OPEN_OP_BYTES
            + len(self.unstarted) * _UNSTARTED_CALL_BYTES
        )

    def check_room_in_flight(self) -> None:
        count = len(self.open) + len(self.fibers) - 1
        if count and self.bytes_in_flight() > (limit := self.meter.limits.memory_bytes):
            raise past_limit(f"{count:,} futures in flight at once", "memory_bytes", limit)

    def track(self, future: Future) -> Future:
        """Take in a new future. Its fiber must wait for it before ending, unless it is a child."""
        if future.op:
            self.open[future.op] = future
        future.owner.owned[future] = None
        if not future.key:
            future.owner.unwaited[future] = None
        return future

    def call_action(self, fiber: Fiber, name: str, arguments: Packed, place: Place) -> Future:
        self.check_room_in_flight()
        op = self.new_op()
        future = self.track(Future(fiber, name, place, op))
        self.unstarted[op] = CallAction(op, name, arguments, False, place[1])
        if len(self.unstarted) % _CALLS_PER_TURN == 0:
            fiber.pause()
        return future

    def resolve(self, resolved: Resolved) -> None:
        if (future := self.open.pop(resolved.op, None)) is None:
            return
        future.unread = True
        size = len(resolved.value or b"")
        if size < _LARGE_RESULT_BYTES:
            self.meter.note(size)
        elif not self._has_room_for(size):
            # The wait goes on as after a success, because the kernel was promised that it would.
            self.settle(future, None, None)
            reason = f"its result was dropped: {self._no_room}"
            future.failure = Failure("failed", "LimitExceeded", reason)
            return
        self.settle(future, resolved.value, resolved.failure)

    def settle(self, future: Future, value: Packed | None, failure: Failure | None) -> None:
        self.last_order = future.order = self.last_order + 1
        future.value, owner = value, future.owner
        owner.owned.pop(future, None)
        if failure is None:
            owner.unwaited.pop(future, None)
        else:
            future.failure = failure
        if waiters := future.waiters:
            future.waiters = ()
            for wait in waiters:
                wait.on_settled(future)

    def cancel(self, future: Future) -> None:
        if future.order != OPEN:
            return
        future.owner.unwaited.pop(future, None)
        if future.task is not None:
            future.task.stopping = True
            future.task.wake()
        elif self.unstarted.pop(future.op, None) is None:
            self.outbox.append(CancelOp(future.op))
            return
        self.open.pop(future.op, None)
        self.settle(future, None, cancelled(future.name))

    def halt(self) -> None:
        """Run no more fibers, and start no more actions."""
        self.halted, self.yielded = True, False
        self.timers.clear()

    def cancel_unstarted(self, fiber: Fiber) -> None:
        for count, op in enumerate(list(self.unstarted), 1):
            self.cancel(self.open[op])
            if not count % _CALLS_PER_TURN:
                fiber.pause()

    def close(self) -> None:
        """Also breaks the cycles, which the collector cannot see."""
        for fiber in list(self.fibers):
            fiber.close()
        self.kept.clear()
        self.open.clear()
        self.unstarted.clear()
        self.timers.clear()
        self.runnable.clear()
        self.current = None
        meter = self.meter
        meter.on_turn = meter.on_print = meter.now = None
        meter.roots = tuple

    def _has_room_for(self, size: int) -> bool:
        """Results pile up while the script is parked, so they are measured as they come."""
        if self._no_room is None:
            try:
                self.meter.allocate(size)
            except StarlarkError as error:
                self._no_room = error.message
        return self._no_room is None

    def _on_turn(self) -> None:
        if self.current is not None:
            self.current.pause()

    def _on_print(self, text: str) -> None:
        assert self.current is not None
        self.current.emit(printed(self.current.thread, text))

    def _now(self) -> int:
        return self.now

    def _roots(self) -> Iterator[Value]:
        yield from self.kept
        # What can be very long is one root, since only what is inside a root is ever sampled.
        yield tuple([call.args for call in self.unstarted.values()])
        for fiber in self.fibers:
            yield fiber.holds
            yield from fiber.thread.scratch
            yield from (future for future in fiber.unwaited if future.failure is not None)
            if fiber.wait is not None:
                yield tuple(fiber.wait.items)
            if fiber.selector is not None and fiber.selector is not fiber.wait:
                fiber.selector.forget_list()  # or it would keep results that nothing counts
