"""What an action can know of its own call, and how it ends one on purpose."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

from cuebook.actors.arguments import Duration, nanoseconds
from cuebook.actors.kernel.ports import Flight
from cuebook.journal.errors import CuebookError
from cuebook.journal.keys import idempotency_key

if TYPE_CHECKING:
    from cuebook.actors.actions.runner import Runner


class ActionError(CuebookError):
    """Fails an action with `data` that the workflow can read.

    It ends the attempts, unless `retry` is true: then the action's `Retry` applies, waiting at
    least `retry_after`.
    """

    def __init__(
        self,
        message: str,
        data: object = None,
        retry: bool = False,
        *,
        retry_after: Duration | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.data = data
        self.retry = retry
        self.retry_after_ns = 0 if retry_after is None else nanoseconds(retry_after, "retry_after")


class ActionContext:
    __slots__ = ("flight", "given_key", "runner")

    def __init__(self, flight: Flight, runner: "Runner") -> None:
        self.flight = flight
        self.runner = runner
        self.given_key: str | None = None

    @property
    def idempotency_key(self) -> str:
        """Unique to this call, and the same on every attempt and after every crash."""
        return self.given_key or idempotency_key(self.flight.run, self.flight.op)

    @property
    def attempt(self) -> int:
        """From 1. An attempt that a crash cut off is repeated under the same number."""
        return self.flight.attempt

    @property
    def last_attempt(self) -> bool:
        retry = self.flight.binding.retry
        return retry is None or bool(retry.is_last(self.attempt))

    @property
    def key(self) -> str:
        """Of the actor that called the action."""
        return self.flight.head.key

    @property
    def cancelled(self) -> bool:
        """Becomes true when the result is no longer wanted. A long action should look at it."""
        return self.flight.cancelled


def is_in_tree(flight: Flight, root: int, placement: int) -> bool:
    """Then the tree cannot settle until the action has returned. Ids repeat across shards."""
    return flight.root == root and flight.head.placement == placement


running_action: ContextVar[ActionContext | None] = ContextVar("cuebook action", default=None)


def current_action() -> ActionContext:
    if (context := running_action.get()) is None:
        raise CuebookError(
            "current_action() was called outside an action; "
            "a thread that an action starts needs contextvars.copy_context()"
        )
    return context
