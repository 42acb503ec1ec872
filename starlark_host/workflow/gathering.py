"""Waiting for futures and channels in any shape, and reading what they give."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from cuebook.journal.codec import NONE
from cuebook.journal.errors import EncodingError
from cuebook.journal.outcomes import Failure
from cuebook.starlark_host.errors import past_limit
from cuebook.starlark_host.language import (
    Dict,
    List,
    StarlarkError,
    Value,
    decode_value,
    new_dict,
    new_list,
    wrong_argument,
)
from cuebook.starlark_host.workflow.boundary import receive
from cuebook.starlark_host.workflow.channels import WITH_CHANNELS, Channel
from cuebook.starlark_host.workflow.failures import FutureFailed
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import OPEN, Error, Future
from cuebook.starlark_host.workflow.scheduler import PACKED_BYTES_PER_STEP
from cuebook.starlark_host.workflow.waits import Awaitable, wait_for, wait_for_all

_WANTED = "a future, a channel, or a list, tuple or dict of them"
_PENDING = Error(Failure("pending", "Pending", "the wait ran out"))


def gather(fiber: Fiber, awaited: Value, due: int | None, timeout_value: Value) -> Value:
    if type(awaited) is Future:  # by far the commonest shape
        wait_for(fiber, awaited, due)
        return _result(fiber, awaited, timeout_value)
    items: list[Awaitable] = []
    shape = _copy_shape(fiber, "gather", awaited, items, 0)
    wait_for_all(fiber, items, due, ends_on_failure=True)
    raise_first_failure(items)
    return _fill(fiber, shape, (_value(fiber, item, timeout_value) for item in items))


def try_gather(fiber: Fiber, awaited: Value, due: int | None) -> Value:
    items: list[Awaitable] = []
    shape = _copy_shape(fiber, "try_gather", awaited, items, 0)
    wait_for_all(fiber, items, due, ends_on_failure=False)
    return _fill(fiber, shape, (_outcome(fiber, item) for item in items))


def raise_first_failure(items: Iterable[Awaitable], remark: str = "") -> None:
    failed = [item for item in items if type(item) is Future and item.failure is not None]
    if failed:
        first = min(failed, key=attrgetter("order"))
        assert first.failure is not None
        raise FutureFailed(first, first.failure, remark)


def _value(fiber: Fiber, item: Awaitable, otherwise: Value) -> Value:
    if isinstance(item, Future):
        return _result(fiber, item, otherwise)
    scheduler = fiber.scheduler
    if (packed := scheduler.inboxes.take(item.id)) is None:
        return otherwise
    scheduler.meter.reset_steps()
    return receive(scheduler.meter, packed)


def _result(fiber: Fiber, future: Future, otherwise: Value) -> Value:
    """A copy of its value. One that Starlark cannot hold fails the future."""
    if future.order == OPEN:
        return otherwise
    meter = fiber.scheduler.meter
    if future.unread:
        # Whether a result came before or during the wait for it must not decide the step limit.
        future.unread = False
        meter.reset_steps()
    if future.failure is None:
        packed = future.value or NONE
        meter.charge(2 + len(packed) // PACKED_BYTES_PER_STEP)
        try:
            return decode_value(packed, meter, WITH_CHANNELS)
        except (EncodingError, StarlarkError) as error:
            future.value, future.failure = (
                None,
                Failure("failed", "EncodingError", f"result: {error}"),
            )
    raise FutureFailed(future, future.failure)


def _outcome(fiber: Fiber, item: Awaitable) -> tuple[Value, Error | None]:
    try:
        value = _value(fiber, item, _PENDING)
    except FutureFailed as failed:
        cause = failed.cause
    else:
        return (None, _PENDING) if value is _PENDING else (value, None)
    try:
        return None, Error(cause, cause.data and receive(fiber.scheduler.meter, cause.data))
    except EncodingError as error:
        return None, Error(replace(cause, message=f"{cause.message} (its data is lost: {error})"))


def _copy_shape(
    fiber: Fiber, function: str, awaited: Value, items: list[Awaitable], depth: int
) -> Value:
    """List the futures and channels, in a copy that no other fiber can change meanwhile."""
    kind = type(awaited)
    if kind is Future or kind is Channel:
        items.append(awaited)
        return None
    if kind is not List and kind is not tuple and kind is not Dict:
        hint = "; w.execute_workflow gives (future, key)" if depth and kind is str else ""
        raise wrong_argument(function, "x", awaited, _WANTED + hint)
    meter = fiber.scheduler.meter
    if depth >= meter.limits.nesting:
        raise past_limit(f"{function}: x is nested too deeply", "nesting", meter.limits.nesting)
    meter.charge(4 + 4 * len(awaited))
    members = awaited.values() if kind is Dict else awaited
    inner = [_copy_shape(fiber, function, member, items, depth + 1) for member in members]
    return dict(zip(awaited, inner, strict=True)) if kind is Dict else kind(inner)


def _fill(fiber: Fiber, shape: Value, values: Iterator[Value]) -> Value:
    if shape is None:
        return next(values)
    filled = new_list()
    fiber.thread.scratch.append(filled)
    try:
        for inner in shape.values() if type(shape) is dict else shape:
            filled.append(_fill(fiber, inner, values))
    finally:
        fiber.thread.scratch.pop()
    if type(shape) is dict:
        return new_dict(zip(shape, filled, strict=True))
    return tuple(filled) if type(shape) is tuple else filled
