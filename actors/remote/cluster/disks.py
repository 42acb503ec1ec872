"""What is done on a node's own disk: making shards' stores, and recognising them again.

Stores are made only while no node has a manifest, and no shard starts before every node has one.
So a missing store is always a loss, and is never made anew. Each step can be repeated, after a
crash or by two clients at once, with the same result.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel.tables import Tables
from cuebook.actors.remote import layout
from cuebook.actors.vault import KEY_FILE, create_once, new_key
from cuebook.journal.errors import StoreError
from cuebook.journal.stores import LmdbBackend, Store
from cuebook.journal.values import Sensitive

_SHARD_ID = "shard id"


def make_store(directory: Path, index: int, count: int) -> str:
    """Gives the shard's id."""
    with _turn_at(directory):
        if (shard_ids := layout.read_manifest(directory)) is not None:
            return check_count(directory, shard_ids, count)[index]
        own, place = layout.shard_directory(directory, index), f"{index} of {count}, "
        with closing(Store(LmdbBackend(own))) as store:
            if (shard_id := Tables(store).fact(_SHARD_ID)) is None:
                Tables(store).put_fact(_SHARD_ID, shard_id := place + fresh_id())
                store.commit()
        if not shard_id.startswith(place):
            raise StoreError(f"{own} holds shard {shard_id}, and this store is to have {count}")
        return str(shard_id)


def share_key(directory: Path, index: int, key: Sensitive | None) -> Sensitive:
    """Give a shard `key`, or a new one, unless it has one. Gives the one that it has."""
    file = layout.shard_directory(directory, index) / KEY_FILE
    create_once(file, new_key() if key is None else key.reveal().encode())
    return Sensitive(file.read_text())


def publish(directory: Path, shard_ids: list[str]) -> None:
    with _turn_at(directory):
        create_once(directory / layout.MANIFEST_FILE, layout.manifest_bytes(shard_ids))


def check_count(directory: Path, shard_ids: list[str], count: int) -> list[str]:
    if len(shard_ids) != count:
        raise StoreError(
            f"{directory} was made with shards={len(shard_ids)}, and cannot be opened with "
            f"shards={count}: every key's place depends on the number"
        )
    return shard_ids


def check_store(own: Path, shard_id: str) -> None:
    """Without creating it, or running any of its work."""
    with closing(Store(LmdbBackend(own, owner=False))) as store:
        found = Tables(store).fact(_SHARD_ID)
    if found != shard_id:
        what = "a store that is no shard" if found is None else f"shard {found}"
        raise StoreError(f"{own} holds {what}, and not shard {shard_id}")


def refuse_plain_store(directory: Path) -> None:
    if (directory / "data.mdb").exists():
        raise StoreError(f"{directory} is not sharded: open it with ActorSystem(path)")


@contextmanager
def _turn_at(directory: Path) -> Iterator[None]:
    refuse_plain_store(directory)
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise StoreError(f"cannot make a store at {directory}: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
