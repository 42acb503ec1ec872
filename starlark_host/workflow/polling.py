"""A poll: one action, tried at intervals until its result passes a check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cuebook.journal.codec import NONE, Packed
from cuebook.starlark_host.language import Callable, Value
from cuebook.starlark_host.workflow.actions import Action
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import OPEN, Future
from cuebook.starlark_host.workflow.gathering import gather
from cuebook.starlark_host.workflow.tasks import start_task
from cuebook.starlark_host.workflow.waits import sleep_until

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.cel import Condition


@dataclass(frozen=True, slots=True)
class Poll:
    action: Action
    arguments: Packed
    check: "Callable | Condition"
    first_due: int
    interval_ns: int
    give_up_at: int | None
    timeout_value: Packed

    def start(self, fiber: Fiber) -> Future:
        check = self.check if isinstance(self.check, Callable) else None
        holds = self.arguments, self.timeout_value, check
        fiber.scheduler.check_room_in_flight()
        return start_task(fiber, f"a poll of {self.action.name}", fiber.place(), self._work, holds)

    def _work(self, fiber: Fiber) -> Packed:
        scheduler, give_up_at, due = fiber.scheduler, self.give_up_at, self.first_due
        while give_up_at is None or scheduler.now < give_up_at:
            attempt = self.action.start(fiber, self.arguments, fiber.origin)
            result = gather(fiber, attempt, give_up_at, None)
            if attempt.order == OPEN:
                break
            if self._passes(fiber, result):
                return attempt.value or NONE
            # Tries that a slow action or an outage has made late are skipped, not bunched.
            due += self.interval_ns * max(1, -((due - scheduler.now) // self.interval_ns))
            sleep_until(fiber, due if give_up_at is None else min(due, give_up_at))
        return self.timeout_value

    def _passes(self, fiber: Fiber, result: Value) -> bool:
        if isinstance(self.check, Callable):
            return bool(fiber.thread.call(self.check, [result]))
        return self.check.holds(fiber.scheduler.meter, result)
