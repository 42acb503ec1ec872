"""Checks on the options that a system is opened with."""

from collections.abc import Sequence

from cuebook.actors.arguments import Duration, bad_argument, nanoseconds
from cuebook.journal.limits import DEFAULT_LIMITS, Limits

_MOST_SHARDS = 4096


def checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits | None):
        raise bad_argument("limits", limits, "a Limits")
    return limits or DEFAULT_LIMITS


def span_ns(duration: Duration, name: str) -> int:
    if (span := nanoseconds(duration, name)) < 0:
        raise bad_argument(name, duration, "zero or more")
    return span


def patience_s(patience: Duration) -> float:
    return span_ns(patience, "patience") / 1e9


def retention_ns(retention: Duration | None) -> int | None:
    if retention is None:
        return None
    if (span := nanoseconds(retention, "retention")) <= 0:
        raise bad_argument("retention", retention, "more than zero, or None to keep everything")
    return span


def nodes_by_shard(shards: int, nodes: Sequence[str] | None) -> list[str | None]:
    if type(shards) is not int or not 1 <= shards <= _MOST_SHARDS:
        raise bad_argument("shards", shards, f"an int from 1 to {_MOST_SHARDS:,}")
    if nodes is None:
        return [None] * shards
    if not isinstance(nodes, list | tuple) or set(map(type, nodes)) != {str}:
        raise bad_argument("nodes", nodes, "a list of nodes' names")
    return [nodes[index % len(nodes)] for index in range(shards)]
