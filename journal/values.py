"""The values that cross a boundary and that Python has no type for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from cuebook.journal.errors import SecretError

SealedParts = tuple[str | bytes, ...]
"""A sensitive string as stored: `bytes` parts are ciphertext, `str` parts were joined to it."""


class Sensitive:
    """A secret. It is encrypted on entry, prints as `<sensitive>`, and actions `reveal()` it."""

    __slots__ = ("_text", "sealed")

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"Sensitive: got {type(text).__name__}, want str")
        self._text: str | None = text
        self.sealed: SealedParts | None = None

    @classmethod
    def from_sealed(cls, sealed: SealedParts, text: str | None = None) -> "Sensitive":
        secret = cls.__new__(cls)
        secret._text = text
        secret.sealed = sealed
        return secret

    def reveal(self) -> str:
        if self._text is None:
            raise SecretError(
                "a sensitive string can be revealed only by an action that is given it"
            )
        return self._text

    def __repr__(self) -> str:
        return "<sensitive>"


@dataclass(frozen=True, slots=True)
class Channel:
    """A workflow's inbox. An action that is passed one can hand out its `token`."""

    name: str
    token: str | None = field(default=None, compare=False, repr=False)


# What follows lets a language store what Python's own types would round or reorder.


class Instant(NamedTuple):
    """A time to the nanosecond. Python reads it as an aware `datetime`."""

    unix_ns: int
    zone: str | int
    """An IANA name, or seconds east of UTC."""


class Span(NamedTuple):
    """A duration to the nanosecond. Python reads it as a `timedelta`."""

    ns: int


class OrderedSet(NamedTuple):
    """A set whose order is kept. Python reads it as a `set`."""

    items: Collection[object]


class Pairs(NamedTuple):
    """A dict whose keys Python might confuse, such as `True` and `1`."""

    items: Collection[tuple[object, object]]
