"""The base of every cuebook error, and the errors of values and stores."""


class CuebookError(Exception):
    """Anything that cuebook raises on purpose."""


class LimitExceeded(CuebookError, ValueError):
    """Input is past one of the `Limits`. The text names the limit and the size."""


class EncodingError(CuebookError, ValueError):
    """A value cannot be stored. The text names the path to it."""


class SecretError(CuebookError):
    """A sensitive string cannot be sealed or revealed here."""


class StoreError(CuebookError):
    """The store cannot be opened, read or written."""


class StoreBusy(StoreError):
    """Another owner has the store open."""


class StoreDamaged(StoreError):
    """Stored bytes are not what was written."""


def is_passing(error: Exception) -> bool:
    """Whether it is the disk's trouble, such as being full, and so no actor's fault."""
    return isinstance(error, StoreError) and not isinstance(error, StoreDamaged)
