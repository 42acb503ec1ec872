"""What can go wrong in a step. The texts are journaled, so none quotes Python's own."""

from cuebook.dsl.errors import ContextError
from cuebook.journal.errors import CuebookError, EncodingError, LimitExceeded
from cuebook.journal.outcomes import Failure, failure_from


class ChartError(CuebookError):
    """A step cannot go on, for a reason other than an action's own exception."""


class ExpressionError(ChartError):
    """A `set` cannot be worked out, or its result misfits the declared type."""


class Fault(Exception):
    """A failure on its way out of a step. `on error` cannot catch a fatal one."""

    def __init__(self, failure: Failure, *, fatal: bool = False) -> None:
        self.failure = failure
        self.fatal = fatal


VALUE_ERRORS = (EncodingError, LimitExceeded)
STEP_ERRORS = (Fault, ChartError, ContextError, *VALUE_ERRORS)
"""Users' mistakes. Anything else that a step raises is a bug."""


def as_fault(error: Exception) -> Fault:
    return error if isinstance(error, Fault) else Fault(failure_from(error))
