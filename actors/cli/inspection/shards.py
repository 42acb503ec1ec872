"""A sharded store's parts. An ordinary store is its own only shard."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.requests import Summary
from cuebook.actors.remote.layout import store_directories


def all_shards(store: Path) -> list[Path]:
    return [_on_this_machine(shard, store) for shard in store_directories(store)]


def shard_of(store: Path, namespace: str, key: str) -> Path:
    if (shards := store_directories(store)) == [store]:
        return store
    from cuebook.actors.api.sending import placement_of  # slow to import

    return _on_this_machine(shards[placement_of(namespace, key) % len(shards)], store)


@contextmanager
def reading(store: Path, namespace: str = "", key: str | None = None) -> Iterator[list[Reader]]:
    """Every shard, or only the one that has `key`."""
    shards = all_shards(store) if key is None else [shard_of(store, namespace, key)]
    with ExitStack() as opened:
        yield [opened.enter_context(Reader(shard)) for shard in shards]


def all_roots(readers: Sequence[Reader], *filters: Any) -> Iterator[Summary]:
    roots = [reader.roots(*filters) for reader in readers]
    return iter(heapq.merge(*roots, key=attrgetter("created")))


def _on_this_machine(shard: Path, store: Path) -> Path:
    if shard != store and not shard.is_dir():
        raise WrongCall(
            f"{shard} is not on this machine: run the command on its node, or give --store one "
            "shard's directory"
        )
    return shard
