"""What callers are told when a run did not end well, or a call cannot be met."""

from typing import Any

import pykka

from cuebook.journal.codec import decode
from cuebook.journal.errors import CuebookError
from cuebook.journal.outcomes import Failure


class KeyConflict(CuebookError):
    """The key names a run that was started with other arguments."""


class WouldDeadlock(CuebookError):
    """A caller asked to wait for something that is waiting for that caller."""


class WaitTimeout(CuebookError, TimeoutError, pykka.Timeout):
    """The wait ran out. What was waited for goes on."""


class BadEnding(CuebookError):
    """A run ended without a result. Its text gives the place and the chain of causes."""

    def __init__(self, key: str, failure: Failure, cleanup_errors: tuple[str, ...] = ()) -> None:
        super().__init__(key, failure, cleanup_errors)
        self.key = key
        self.failure = failure
        self.type = failure.type
        self.message = failure.message
        self.cleanup_errors = cleanup_errors

    @property
    def data(self) -> Any:
        """What an `ActionError` carried."""
        return None if self.failure.data is None else decode(self.failure.data)

    def __str__(self) -> str:
        return self.failure.trace or self.message


class ActorFailed(BadEnding):
    def __str__(self) -> str:
        return f"{self.key} failed: {self.failure}"


class ActorCancelled(BadEnding):
    pass


class DeadlineExceeded(BadEnding):
    pass
