"""One actor as of one commit, with everything that it waits for."""

from typing import NamedTuple

from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.head import (
    ACTION,
    ANSWER,
    BACKOFF,
    CHILD,
    PARKED,
    TIMER,
    UNBOUND,
    Head,
    Op,
)
from cuebook.actors.kernel.requests import GetTokens
from cuebook.actors.kernel.tables import Tables

_MOST_WAITS = 20
_KINDS = {
    TIMER: "timer",
    CHILD: "child",
    ANSWER: "answer",
    ACTION: "action",
    BACKOFF: "backoff",
    PARKED: "parked",
    UNBOUND: "unregistered",
}


class Pending(NamedTuple):
    op: int
    kind: str
    name: str | None = None
    """An action's name, or a child's key."""
    attempt: int | None = None
    due: int | None = None
    waiting_for: str | None = None
    """What a child waits for in its turn."""


class State(NamedTuple):
    head: Head
    pending: list[Pending]
    """The oldest few."""
    channels: list[str]
    tokens: tuple[str, dict[str, str]] | None


def read_state(reader: Reader, namespace: str, key: str, *, with_tokens: bool) -> State:
    tables = reader.tables
    with reader.snapshot():
        head = reader.queries.find(namespace, key)
        return State(
            head,
            [_pending(tables, *each) for each in tables.open_ops(head, 0, _MOST_WAITS)],
            tables.channels(head),
            reader.queries.answer(GetTokens(head.id)) if with_tokens else None,
        )


def _pending(tables: Tables, number: int, op: Op) -> Pending:
    pending = Pending(number, _KINDS[op.kind], due=op.ref if op.kind in (TIMER, BACKOFF) else None)
    if op.kind == CHILD and (child := tables.head(op.ref)) is not None:
        return pending._replace(name=child.key, waiting_for=child.waiting_for)
    return pending._replace(name=op.name, attempt=op.attempt) if op.name else pending
