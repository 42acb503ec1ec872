"""Futures whose work is done by a fiber of the same run: derived actions, polls and cleanups."""

from collections.abc import Callable

from cuebook.journal.codec import Packed
from cuebook.starlark_host.language import StarlarkError, Value
from cuebook.starlark_host.workflow.failures import cancelled, task_failure
from cuebook.starlark_host.workflow.fibers import Fiber, Stopped
from cuebook.starlark_host.workflow.futures import OPEN, Future, Place
from cuebook.starlark_host.workflow.gathering import raise_first_failure
from cuebook.starlark_host.workflow.waits import wait_for_all


def start_task(
    owner: Fiber, name: str, place: Place, work: Callable[[Fiber], Packed], holds: Value
) -> Future:
    """`work` begins when `owner` next waits. `holds` is what it keeps, to count as memory."""
    scheduler, future = owner.scheduler, Future(owner, name, place)

    def body(fiber: Fiber) -> None:
        value = failure = None
        try:
            if fiber.stopping or scheduler.draining:
                raise Stopped
            value = work(fiber)
            see_actions_out(fiber)
        except StarlarkError as error:
            value, failure = None, task_failure(error, place)
        except Stopped:
            value, failure = None, cancelled(name)
        if failure is not None:
            _cancel_each(fiber, list(fiber.owned))
        future.task = None
        if future.order == OPEN:
            scheduler.settle(future, value, failure)

    future.task = scheduler.spawn(body)
    future.task.holds, future.task.origin = holds, place
    return scheduler.track(future)


def see_actions_out(fiber: Fiber) -> None:
    """At a fiber's end, cancel the actions that it gave up on, and wait for those it ignored."""
    if fiber.selector is not None:
        fiber.selector.close()
    if fiber.owned:
        left = [f for f in fiber.owned if not (f.key or f.waiters or f in fiber.unwaited)]
        _cancel_each(fiber, left)
    if fiber.unwaited:
        ignored = list(fiber.unwaited)
        wait_for_all(fiber, ignored, None, ends_on_failure=False)
        raise_first_failure(ignored, ", which nothing waited for,")


def _cancel_each(fiber: Fiber, futures: list[Future]) -> None:
    for future in futures:
        fiber.scheduler.cancel(future)
        fiber.pace()
