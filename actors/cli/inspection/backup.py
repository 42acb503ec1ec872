"""A copy of a store that opens and resumes."""

import os
import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.inspection.shards import reading
from cuebook.actors.remote.layout import MANIFEST_FILE, store_directories
from cuebook.actors.vault import KEY_FILE
from cuebook.journal.stores.ownership import sync_directory


class Backup(NamedTuple):
    path: Path
    actors: int
    bytes: int
    has_secret_key: bool


def back_up(store: Path, destination: Path) -> Backup:
    """It is built aside, so the destination never holds half a copy."""
    with reading(store) as readers:
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise WrongCall(f"{destination} exists: a backup needs a new or empty directory")
        target = destination.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(prefix=".cuebook-backup-", dir=target.parent))
        try:
            if (store / MANIFEST_FILE).exists():
                _copy_file(store / MANIFEST_FILE, draft)
            for reader, shard in zip(readers, store_directories(draft), strict=True):
                _copy_shard(reader, shard)
            files = [file for file in draft.rglob("*") if file.is_file()]
            size = sum(file.stat().st_size for file in files)
            has_key = any(file.name == KEY_FILE for file in files)
            with reading(draft) as copies:
                actors = sum(copy.actor_count() for copy in copies)
            sync_directory(draft)
            draft.rename(target)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
    sync_directory(target.parent)
    return Backup(destination, actors, size, has_key)


def _copy_shard(reader: Reader, directory: Path) -> None:
    directory.mkdir(mode=0o700, exist_ok=True)
    reader.backend.copy_to(directory)
    # After the data, since the key is made before the first secret is stored.
    if (key := reader.backend.path / KEY_FILE).exists():
        _copy_file(key, directory)
    sync_directory(directory)


def _copy_file(file: Path, directory: Path) -> None:
    with open(shutil.copy(file, directory), "rb") as copy:
        os.fsync(copy.fileno())
