"""Why the kernel refuses a request."""

import pykka

from cuebook.journal.errors import CuebookError


class NotFound(CuebookError, LookupError):
    """No actor has that key, or it has been purged."""


class ActorEnded(CuebookError, pykka.ActorDeadError):
    """The actor has ended, so it takes nothing new."""


class BadToken(CuebookError):
    """The token was not signed by this store, or not for this purpose."""


class PurgeRefused(CuebookError, ValueError):
    """Only a whole tree can be purged, and only once all of it has ended."""


class SendRefused(CuebookError, ValueError):
    """The actor would not take an event or value, and its id is free to use again."""


class SystemClosed(CuebookError):
    """The system has been closed. Whatever it had accepted goes on when it is next opened."""
