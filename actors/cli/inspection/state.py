"""One actor as of one commit, with everything that it waits for."""

from collections import deque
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
from cuebook.journal.entries import unpack_entry
from cuebook.journal.messages import Retrying

_MOST_WAITS = 20
_MOST_OBSTACLES = 5
_DESCENDANTS_SEARCHED = 1000
_MESSAGES_SEARCHED = 1000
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
    last_error: str | None = None
    """Why an action's last attempt failed."""


class State(NamedTuple):
    head: Head
    pending: list[Pending]
    """The oldest few."""
    obstacles: list[Head]
    """The nearest few bound descendants that are in trouble."""
    channels: list[str]
    tokens: tuple[str, dict[str, str]] | None


def read_state(reader: Reader, namespace: str, key: str, *, with_tokens: bool) -> State:
    tables = reader.tables
    with reader.snapshot():
        head = reader.queries.find(namespace, key)
        pending = [_pending(tables, *each) for each in tables.open_ops(head, 0, _MOST_WAITS)]
        obstacles, channels = _obstacles(tables, head), tables.channels(head)
        tokens = reader.queries.answer(GetTokens(head.id)) if with_tokens else None
    if any(map(_has_failed, pending)):
        errors = _last_errors(reader, head)
        pending = [each._replace(last_error=errors.get(each.op)) for each in pending]
    return State(head, pending, obstacles, channels, tokens)


def _pending(tables: Tables, number: int, op: Op) -> Pending:
    pending = Pending(number, _KINDS[op.kind], due=op.ref if op.kind in (TIMER, BACKOFF) else None)
    if op.kind == CHILD and (child := tables.head(op.ref)) is not None:
        return pending._replace(name=child.key, waiting_for=child.waiting_for())
    return pending._replace(name=op.name, attempt=op.attempt) if op.name else pending


def _has_failed(pending: Pending) -> bool:
    return pending.kind in (_KINDS[BACKOFF], _KINDS[PARKED]) or (pending.attempt or 1) > 1


def _last_errors(reader: Reader, head: Head) -> dict[int, str]:
    """By op. Only the history has them."""
    first = max(head.run_position, head.position - _MESSAGES_SEARCHED)
    messages = (unpack_entry(entry).message for _, entry in reader.entries(head, first))
    return {
        each.op: f"{each.failure.type}: {each.failure.message}"
        for each in messages
        if type(each) is Retrying
    }


def _obstacles(tables: Tables, top: Head) -> list[Head]:
    found: list[Head] = []
    parents, budget = deque([top]), _DESCENDANTS_SEARCHED
    while parents and budget and len(found) < _MOST_OBSTACLES:
        parent = parents.popleft()
        for _, op in tables.open_ops(parent, 0, budget) if parent.open_counts[CHILD] else ():
            budget -= 1
            if op.kind == CHILD and (child := tables.head(op.ref)) is not None:
                parents.append(child)
                blocked = any(child.open_counts[kind] for kind in (BACKOFF, PARKED, UNBOUND))
                if blocked or child.stuck or (child.suspended and not parent.suspended):
                    found.append(child)
    return found[:_MOST_OBSTACLES]
