"""The errors of statecharts."""

from cuebook.journal.errors import CuebookError


class ContextError(CuebookError, ValueError):
    """A context does not fit the fields that its machine declares."""


class EventError(CuebookError, ValueError):
    """An event's data does not fit the fields that its declaration lists."""


class ResolveError(CuebookError):
    """A resolver has no machine of that name."""
