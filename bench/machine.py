"""What the figures depend on, besides the code."""

import os
import platform
import re
import statistics
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from cuebook.bench.engines.catalogue import ENGINES, version_of
from cuebook.bench.measuring import timed


def describe_machine(scratch: Path) -> dict[str, Any]:
    packages = (engine.packages[0] for engine in ENGINES.values())
    return {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
        "load": os.getloadavg()[0],
        "sync_s": _sync_seconds(scratch),
        "versions": {package: version_of(package) for package in packages},
    }


def _processor() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return model[1]
    return platform.machine()


def _sync_seconds(scratch: Path) -> float:
    """To overwrite one page and sync it. A few microseconds mean that there is no real disk."""
    with tempfile.TemporaryFile(dir=scratch) as file:

        def write_page() -> None:
            os.pwrite(file.fileno(), bytes(4096), 0)
            getattr(os, "fdatasync", os.fsync)(file.fileno())

        return statistics.median(timed(write_page).seconds for _ in range(101))
