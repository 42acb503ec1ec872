"""What a run does once it has been aborted and its children and running actions have ended."""

from functools import partial

from cuebook.journal.codec import NONE, Packed
from cuebook.journal.effects import CleanupFailed
from cuebook.journal.outcomes import Failure
from cuebook.starlark_host.language import Duration
from cuebook.starlark_host.workflow.context import Cleanup
from cuebook.starlark_host.workflow.failures import describe_place
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import OPEN
from cuebook.starlark_host.workflow.tasks import start_task
from cuebook.starlark_host.workflow.waits import wait_for


def clean_up(fiber: Fiber, cleanups: list[Cleanup]) -> None:
    _wind_up_tasks(fiber)
    while cleanups:
        if (failure := _run(fiber, cleanups.pop())) is not None:
            fiber.emit(CleanupFailed(failure))


def _wind_up_tasks(fiber: Fiber) -> None:
    """Let derived actions finish on the results they have, so that cleanups can read them."""
    scheduler = fiber.scheduler
    scheduler.meter.reset_steps()
    scheduler.cancel_unstarted(fiber)
    fiber.give_way()
    for other in scheduler.fibers:
        other.stopping = other is not fiber
        other.wake()
    fiber.give_way()
    scheduler.draining = False


def _run(fiber: Fiber, cleanup: Cleanup) -> Failure | None:
    scheduler, name = fiber.scheduler, f"the cleanup {cleanup.function.name}"
    scheduler.meter.reset_steps()
    holds = cleanup.function, cleanup.args
    task = start_task(fiber, name, cleanup.place, partial(_call, cleanup), holds)
    wait_for(fiber, task, scheduler.now + cleanup.timeout_ns)
    if task.order != OPEN:
        return task.failure
    scheduler.cancel(task)
    fiber.give_way()
    reason = f"{name} did not finish within {Duration(cleanup.timeout_ns)!r}"
    trace = f"{describe_place(cleanup.place)}: {reason}"
    return Failure("timed_out", "CleanupTimeout", reason, None, trace)


def _call(cleanup: Cleanup, fiber: Fiber) -> Packed:
    fiber.thread.call(cleanup.function, cleanup.args)
    return NONE
