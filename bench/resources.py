"""Memory and disk in use. Memory is read from /proc, so it is known only on Linux."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from cuebook.bench.measuring import Figures

_PROC = Path("/proc")
KNOWS_MEMORY = (_PROC / "self/smaps_rollup").exists()


def anonymous_bytes() -> int:
    """This process's memory that no file backs, which leaves out a mapped store."""
    return _bytes_in(_PROC / "self/status", "RssAnon")


def memory_figures() -> Figures:
    """This process's peak resident memory, plus its servers' proportional share now."""
    if not KNOWS_MEMORY:
        return {}
    total = _bytes_in(_PROC / "self/status", "VmHWM")
    for process in _descendants():
        with suppress(OSError):  # It has ended since.
            total += _bytes_in(_PROC / str(process) / "smaps_rollup", "Pss")
    return {"memory_bytes": total}


def disk_bytes(directory: Path) -> int:
    """Leaves out holes, and space that is reserved past a file's end."""
    total = 0
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # Servers delete files as they run.
            stat = path.lstat()
            total += min(stat.st_size, stat.st_blocks * 512)
    return total


def _descendants() -> list[int]:
    children = defaultdict(list)
    for stat in _PROC.glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = stat.read_bytes().rpartition(b")")[2].split()[1]
            children[int(parent)].append(int(stat.parent.name))
    found = children[os.getpid()]
    for process in found:
        found += children[process]
    return found


def _bytes_in(path: Path, field: str) -> int:
    lines = path.read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))
