"""A copy of a store that opens and resumes."""

import os
import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.vault import KEY_FILE


class Backup(NamedTuple):
    path: Path
    actors: int
    bytes: int
    has_secret_key: bool


def back_up(store: Path, destination: Path) -> Backup:
    """It is built aside, so the destination never holds half a copy."""
    with Reader(store) as reader:
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise WrongCall(f"{destination} exists: a backup needs a new or empty directory")
        target = destination.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(prefix=".cuebook-backup-", dir=target.parent))
        try:
            reader.backend.copy_to(draft)
            # After the data, since the key is made before the first secret is stored.
            if has_key := (store / KEY_FILE).exists():
                _sync(Path(shutil.copy(store / KEY_FILE, draft)))
            size = sum(file.stat().st_size for file in draft.iterdir())
            with Reader(draft) as copy:
                actors = copy.actor_count()
            _sync(draft)
            draft.rename(target)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
    _sync(target.parent)
    return Backup(destination, actors, size, has_key)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
