"""Calls that go to every shard, and merge the answers."""

import heapq
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from cuebook.actors.api.asking import Address, StatusFilter, statuses_from
from cuebook.actors.api.info import Info
from cuebook.actors.api.link import Link
from cuebook.actors.api.opening import span_ns
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.sending import checked_annotations
from cuebook.actors.api.stats import Stats, merge_stats
from cuebook.actors.arguments import Duration, bad_argument
from cuebook.actors.kernel.requests import GetStats, ListRoots, PurgeEnded, Summary

T = TypeVar("T")


def list_roots(
    link: Link,
    block: bool,
    status: StatusFilter = None,
    namespace: str | None = None,
    annotations: Mapping[str, str] | None = None,
) -> Iterator[Info] | Reply[list[Info]]:
    if not isinstance(namespace, str | None):
        raise bad_argument("namespace", namespace, "a string")
    request = ListRoots(statuses_from(status), namespace, checked_annotations(annotations))
    if block:
        return _merged([Address(link, shard).pages(request) for shard in range(link.shards)])
    return _converse_with_all(link, partial(_add_up, request), lambda each: list(_merged(each)))


def purge(link: Link, older_than: Duration, dry_run: bool) -> Reply[int]:
    request = PurgeEnded(span_ns(older_than, "older_than"), bool(dry_run))
    return _converse_with_all(link, partial(_add_up, request), sum)


def stats(link: Link) -> Reply[Stats]:
    return _converse_with_all(link, _get_stats, merge_stats)


def _converse_with_all(
    link: Link, dialogue: Callable[[], Generator[object, Any, T]], merge: Callable[[list[T]], Any]
) -> Reply[Any]:
    """Hold one `dialogue` with each shard, all at once."""
    parts = [Address(link, shard).converse(dialogue()) for shard in range(link.shards)]
    reply = Reply(lambda _: merge([part.get() for part in parts]))

    def finish_if_last() -> None:
        if all(part.done() for part in parts):
            reply.set()

    for part in parts:
        part.when_done(finish_if_last)
    return reply


def _merged(shards: Iterable[Iterable[Summary]]) -> Iterator[Info]:
    return map(Info, heapq.merge(*shards, key=attrgetter("created")))


def _add_up(request: ListRoots | PurgeEnded) -> Generator[object, Any, Any]:
    """For requests that answer with a part, and with where to go on."""
    total, after = yield request
    while after is not None:
        part, after = yield replace(request, after=after)
        total += part
    return total


def _get_stats() -> Generator[object, Any, Any]:
    return (yield GetStats())
