"""From a future's `Failure` to an error in the script that gathers it, and back again."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cuebook.journal.outcomes import Failure
from cuebook.starlark_host.language import StarlarkError

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.futures import Future, Place

_LONGEST_MESSAGE = 8_192
_LONGEST_TRACE = 16_384
_HOW_IT_ENDED = {"cancelled": "was cancelled", "timed_out": "timed out", "unknown": "was cut off"}
# Each level of a tree replaces this, so that a message keeps its root cause at any depth.
_ABOUT_A_CHILD = re.compile(r"\Achild [^:\n]* failed: ")


class FutureFailed(StarlarkError):
    """A script gathered a future that had failed."""

    def __init__(self, future: "Future", cause: Failure, remark: str = "") -> None:
        detail = _ABOUT_A_CHILD.sub("", cause.message)
        if cause.kind == "failed" and not cause.trace:
            detail = f"{cause.type}: {detail}"
        ending = _HOW_IT_ENDED.get(cause.kind, "failed")
        super().__init__(f"{future.name}{remark} {ending}: {detail}")
        self.cause = cause
        self.started_at = future.place
        self.source = f"{future.name} ({future.key})" if future.key else future.name


def run_failure(error: StarlarkError, place: "Place") -> Failure:
    """How a run ends on `error`. `place` is shown if no script was running."""
    error.message = _abridged(error.message, _LONGEST_MESSAGE)
    if not isinstance(error, FutureFailed):
        reason = error.__cause__ or error
        return Failure("failed", type(reason).__name__, error.message, None, _trace(error, place))
    cause = error.cause
    trace = _trace(error, error.started_at)
    trace += f"\nCaused by {error.source}, started at {describe_place(error.started_at)}:\n{cause}"
    return Failure(
        "failed", cause.type, error.message, cause.data, _abridged(trace, _LONGEST_TRACE)
    )


def task_failure(error: StarlarkError, place: "Place") -> Failure:
    """How a derived action or a poll ends on `error`: as its base action did, if that is why."""
    failure = run_failure(error, place)
    return replace(error.cause, trace=failure.trace) if isinstance(error, FutureFailed) else failure


def cancelled(name: str) -> Failure:
    return Failure("cancelled", "ActionCancelled", f"{name} was cancelled")


def describe_place(place: "Place") -> str:
    filename, line = place
    return f"{filename}:{line}" if line else filename


def _trace(error: StarlarkError, place: "Place") -> str:
    text = str(error) if error.stack else f"{describe_place(place)}: {error.message}"
    return _abridged(text, _LONGEST_TRACE)


def _abridged(text: str, length: int) -> str:
    """Keeps both ends: where the failure surfaced, and what began it."""
    if len(text) <= length:
        return text
    gap = "\n[...]\n"
    return text[: length // 4] + gap + text[length // 4 + len(gap) - length :]
