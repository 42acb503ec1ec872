"""The names that a workflow has besides Starlark's own."""

from typing import TYPE_CHECKING

from cuebook.journal.effects import OpenChannel
from cuebook.starlark_host.language import (
    Callable,
    Duration,
    List,
    Meter,
    StarlarkError,
    Thread,
    Value,
    builtin,
    wrong_argument,
)
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP
from cuebook.starlark_host.workflow import gathering
from cuebook.starlark_host.workflow.actions import Action, DerivedAction
from cuebook.starlark_host.workflow.boundary import (
    Named,
    Positional,
    export,
    export_call,
    keywords,
)
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.fibers import Fiber, fiber_of
from cuebook.starlark_host.workflow.futures import Future
from cuebook.starlark_host.workflow.polling import Poll
from cuebook.starlark_host.workflow.scheduler import STEPS_PER_EFFECT
from cuebook.starlark_host.workflow.selection import wait_for_any
from cuebook.starlark_host.workflow.waits import sleep_until

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.cel import Condition


def nanoseconds(function: str, parameter: str, duration: Value) -> int:
    if type(duration) is not Duration:
        example = duration if type(duration) is int and 0 < duration < 10**9 else 30
        raise wrong_argument(
            function, parameter, duration, f"a duration, such as {example} * time.second"
        )
    return duration.ns


def due_after(fiber: Fiber, function: str, timeout: Value) -> int | None:
    if timeout is None:
        return None
    return fiber.scheduler.now + nanoseconds(function, "timeout", timeout)


@builtin
def gather(thread: Thread, x: Value, timeout: Value = None, timeout_value: Value = None) -> Value:
    fiber = fiber_of(thread, "gather")
    due = None if timeout is None else due_after(fiber, "gather", timeout)
    return gathering.gather(fiber, x, due, timeout_value)


@builtin
def try_gather(thread: Thread, x: Value, timeout: Value = None) -> Value:
    fiber = fiber_of(thread, "try_gather")
    return gathering.try_gather(fiber, x, due_after(fiber, "try_gather", timeout))


@builtin
def select(thread: Thread, items: List | tuple[Value, ...], timeout: Value = None) -> int | None:
    fiber = fiber_of(thread, "select")
    thread.meter.charge(4 + len(items) // SCANNED_PER_STEP)
    if not items and timeout is None:
        raise StarlarkError("select: there are no items and no timeout, so it would wait for ever")
    return wait_for_any(fiber, items, due_after(fiber, "select", timeout))


@builtin
def sleep(thread: Thread, duration: Value) -> None:
    fiber = fiber_of(thread, "sleep")
    sleep_until(fiber, fiber.scheduler.now + nanoseconds("sleep", "duration", duration))


@builtin
def channel(thread: Thread) -> Channel:
    fiber = fiber_of(thread, "channel")
    thread.meter.charge(STEPS_PER_EFFECT)
    made = fiber.scheduler.inboxes.make()
    fiber.emit(OpenChannel(made.id))
    return made


@builtin
def derived_action(thread: Thread, action: Action, transform: Callable) -> Action:
    if thread.host is not None:
        raise StarlarkError("derived_action: it can be made only while the top level runs")
    return DerivedAction(action, transform)


@builtin
def poll(
    thread: Thread,
    action: Action,
    check: str | Callable,
    args: Positional = None,
    kwargs: Named = None,
    *,
    interval: Value,
    timeout: Value = None,
    timeout_value: Value = None,
) -> Future:
    fiber, meter = fiber_of(thread, "poll"), thread.meter
    if (interval_ns := nanoseconds("poll", "interval", interval)) <= 0:
        raise StarlarkError(f"poll: for parameter interval: got {interval!r}, want more than zero")
    if isinstance(check, Action):
        raise wrong_argument("poll", "check", check, "a CEL expression or a function")
    return Poll(
        action,
        export_call(meter, "poll", args or (), keywords("poll", "kwargs", kwargs)),
        _condition(meter, check) if isinstance(check, str) else check,
        fiber.scheduler.now,
        interval_ns,
        due_after(fiber, "poll", timeout),
        export(meter, "poll", "timeout_value", timeout_value, channels=True),
    ).start(fiber)


def _condition(meter: Meter, text: str) -> "Condition":
    from cuebook.starlark_host.workflow.cel import parse_condition  # slow to import

    meter.charge(len(text))
    return parse_condition(text)


PREDECLARED: dict[str, Value] = {
    function.name: function
    for function in (gather, try_gather, select, sleep, channel, derived_action, poll)
}
