"""A greenlet with a Starlark call stack: `main`, a derived action, a poll or a cleanup.

Every fiber is switched to from the scheduler's turn and switches back there, so none starts on
another's stack.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING
from zlib import crc32

from greenlet import getcurrent, greenlet

from cuebook.journal.effects import (
    EFFECTS_PER_TURN,
    CancelOp,
    Effect,
    SetTimer,
)
from cuebook.journal.packing import Mutable, often_set
from cuebook.starlark_host.language import StarlarkError, Thread, Value
from cuebook.starlark_host.workflow.futures import Future, Place
from cuebook.starlark_host.workflow.stacks import FINISHED, stacks

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.scheduler import Scheduler
    from cuebook.starlark_host.workflow.selection import AnyOf
    from cuebook.starlark_host.workflow.waits import Wait

_SOURCES_REMEMBERED = 16  # Changing it breaks stored histories.


class Stopped(BaseException):
    """Unwinds a task that is no longer wanted."""


def fiber_of(thread: Thread, function: str) -> "Fiber":
    fiber: Fiber | None = thread.host
    if fiber is None:
        raise StarlarkError(
            f"{function}: the top level cannot wait or start anything; do this in main"
        )
    return fiber


@often_set
class Fiber(Mutable):
    scheduler: "Scheduler"
    thread: Thread
    _body: "Callable[[Fiber], None] | None"
    _greenlet: greenlet | None = None
    origin: Place = ("", 0)
    """Where it was started."""
    holds: Value = None
    """What its body keeps outside any Starlark variable, to count as memory."""
    owned: dict[Future, None] = {}
    """What it started, while that is open."""
    unwaited: dict[Future, None] = {}
    """Its actions that are open or have failed, and that nothing has waited on."""
    wait: "Wait | None" = None
    selector: "AnyOf | None" = None
    parked: bool = False
    parks: int = 0
    stopping: bool = False

    def place(self) -> Place:
        """For a builtin: the line that it is at, or its origin if no Starlark is running."""
        return self.thread.position(host_frames=2) or self.origin

    def emit(self, effect: Effect) -> None:
        self.scheduler.outbox.append(effect)
        self.pace()

    def park(self, wait: "Wait", due: int | None) -> bool:
        """Wait until woken. False if that was because `due` came."""
        scheduler, timer = self.scheduler, None
        if self.stopping:
            raise Stopped
        if due is not None:
            timer = scheduler.new_op()
            scheduler.timers[timer] = self
            scheduler.outbox.append(SetTimer(timer, due, self.place()[1]))
        self.wait, self.parked = wait, True
        self.parks += 1
        self._leave()
        self.wait = None
        in_time = timer is None or scheduler.timers.pop(timer, None) is not None
        if timer is not None and in_time:
            scheduler.outbox.append(CancelOp(timer))
        if self.stopping:
            raise Stopped
        return in_time

    def wake(self) -> None:
        if self.parked:
            self.parked = False
            self.scheduler.runnable.append(self)

    def pause(self) -> None:
        """End the turn, and be the first to run in the next."""
        self.scheduler.runnable.appendleft(self)
        self.scheduler.fibers_left = 0
        self._leave()

    def pace(self) -> None:
        """Pause if the turn has effects enough."""
        if len(self.scheduler.outbox) >= EFFECTS_PER_TURN:
            self.pause()

    def pace_compiling(self, source: str) -> None:
        """The shard compiles a child's source and cannot pause, so a turn brings one new text."""
        known, digest = self.scheduler.child_sources, crc32(source.encode(errors="surrogatepass"))
        if digest not in known:
            if known:
                self.pause()
            known.append(digest)
            del known[:-_SOURCES_REMEMBERED]

    def give_way(self) -> None:
        """Let the others run until they all wait."""
        while self.scheduler.runnable:
            self.scheduler.runnable.append(self)
            self._leave()

    def resume(self) -> None:
        job = None
        if (stack := self._greenlet) is None:
            if self._body is None:
                return
            stack, job = stacks.borrow(), [self._body, self]
            self._greenlet = stack
        stack.parent = getcurrent()
        if stack.switch(job) is FINISHED:
            self.close(finished=True)

    def close(self, *, finished: bool = False) -> None:
        """Unwind it where it stands. No Starlark runs."""
        if (stack := self._greenlet) is not None:
            stacks.give_back(stack, is_idle=finished)
        self._greenlet = self._body = None
        if self.selector is not None:
            self.selector.close()
        self.parked = False
        self.owned.clear()
        self.unwaited.clear()
        self.thread.host = self.holds = self.wait = self.selector = None
        self.scheduler.fibers.pop(self, None)

    def _leave(self) -> None:
        self._greenlet.parent.switch()  # type: ignore[union-attr]
