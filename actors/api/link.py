"""How the API reaches a shard, wherever it runs: by requests that are plain data."""

from collections.abc import Mapping
from typing import Any, Generic, Protocol, TypeVar

from cuebook.actors.api.reply import Reply
from cuebook.actors.kernel.requests import NewRoot
from cuebook.dsl.definition import Definition
from cuebook.journal.limits import Limits
from cuebook.journal.packing import Record


class Script(Record, tag=True):
    source: Any
    """Text, or the bytes of a file."""
    filename: str
    files: Mapping[str, str]
    """What it loads from its folder."""


class Registered(Record, tag=True):
    language: str
    name: str


Code = TypeVar("Code", bound=Script | Registered | Definition)


class Launch(Record, Generic[Code], gc=True):
    """Pin some code, check the arguments against it, and start a root. Answers with a `Receipt`."""

    code: Code
    """A `Definition` holds callables, so it cannot leave its process."""
    root: NewRoot


class Link(Protocol):
    @property
    def shards(self) -> int:
        """The placements below this number reach each shard once."""

    @property
    def limits(self) -> Limits: ...

    def seal(self, text: str) -> bytes:
        """What stands for a secret in an encoded value. Only ciphertext reaches the store."""

    def submit(self, request: object, placement: int, reply: Reply[Any]) -> None:
        """Send a `Launch`, or one of `kernel.requests`, to the shard that has `placement`."""

    def close(self) -> None: ...
