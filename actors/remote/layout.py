"""A sharded store's directory: a manifest, and one ordinary store for each shard."""

import json
from pathlib import Path

from cuebook.journal.errors import StoreDamaged, StoreError

MANIFEST_FILE = "shards.json"


def read_manifest(directory: Path) -> list[str] | None:
    """Each shard's id, or `None` unless the directory is a sharded store's."""
    file = directory / MANIFEST_FILE
    try:
        return list(json.loads(file.read_bytes())["shards"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreError(f"cannot read the store at {directory}: {error.strerror}") from None
    except (ValueError, TypeError, KeyError) as error:
        raise StoreDamaged(f"{file} is damaged: {error!r}") from None


def manifest_bytes(shard_ids: list[str]) -> bytes:
    return json.dumps({"shards": shard_ids}, indent=2).encode() + b"\n"


def shard_directory(directory: Path, index: int) -> Path:
    return directory / f"shard-{index}"


def store_directories(directory: Path) -> list[Path]:
    """Each shard's, or just `directory`. A placement `p` is in the one at `p % len(them)`."""
    if (shard_ids := read_manifest(directory)) is None:
        return [directory]
    return [shard_directory(directory, index) for index in range(len(shard_ids))]
