"""How the API reaches a shard, wherever it runs: by requests that are plain data."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from cuebook.actors.api.reply import Reply
from cuebook.dsl.definition import Definition
from cuebook.journal.codec import Packed
from cuebook.journal.limits import Limits


class Script(NamedTuple):
    source: str | bytes
    filename: str
    files: Mapping[str, str]
    """What it loads from its folder."""


class Registered(NamedTuple):
    language: str
    name: str


class Launch(NamedTuple):
    """Pin some code, check the arguments against it, and start a root. Answers with a `Receipt`."""

    code: Script | Registered | Definition
    """A `Definition` holds callables, so it cannot leave its process."""
    namespace: str
    key: str
    placement: int
    args: Packed
    kwargs: Packed
    timeout_ns: int | None
    annotations: dict[str, str]
    settle: bool = False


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
