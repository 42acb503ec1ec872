"""A sharded store's directory: a manifest, and one ordinary store for each shard."""

import json
from pathlib import Path
from typing import NamedTuple

from cuebook.journal.errors import StoreDamaged

MANIFEST_FILE = "shards.json"


class Manifest(NamedTuple):
    id: str
    """Random, and no secret. It names the shards in Ray."""
    shards: int


def read_manifest(directory: Path) -> Manifest | None:
    """`None` unless the directory is a sharded store's."""
    try:
        return Manifest(**json.loads((directory / MANIFEST_FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError) as error:
        raise StoreDamaged(f"{directory / MANIFEST_FILE} is damaged: {error}") from None


def shard_directory(directory: Path, index: int) -> Path:
    return directory / f"shard-{index}"


def store_directories(directory: Path) -> list[Path]:
    """Each shard's, or just `directory`. A placement `p` is in the one at `p % len(them)`."""
    if (manifest := read_manifest(directory)) is None:
        return [directory]
    return [shard_directory(directory, index) for index in range(manifest.shards)]
