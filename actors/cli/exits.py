"""What the command's exit code means."""

from collections.abc import Iterator
from contextlib import contextmanager

from cuebook.journal.errors import CuebookError, StoreError

FAILED = 1
WRONG_CALL = 2


class WrongCall(CuebookError, ValueError):
    """The command line asks for something that cannot be meant."""


def exit_code_for(error: CuebookError) -> int:
    """The API's refusals of a key or a value are all `LookupError`s or `ValueError`s."""
    return WRONG_CALL if isinstance(error, LookupError | ValueError) else FAILED


def by_signal(number: int) -> int:
    return 128 + number


@contextmanager
def blaming_the_path() -> Iterator[None]:
    """Around the opening of a store: unless it is busy or damaged, the path was wrong."""
    try:
        yield
    except StoreError as error:
        if type(error) is StoreError:
            raise WrongCall(str(error)) from None
        raise
