"""Each engine: what it needs, how it is set up, and what it can run."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from cuebook.bench.workloads import COMPARED, WORKLOADS


@dataclass(frozen=True)
class Engine:
    name: str
    title: str
    opener: str
    """A context manager in this package, which takes a directory."""
    settings: str
    sizes: Mapping[str, float]
    """The workloads that it runs, with the share of each one's size: less where it is slow."""
    packages: tuple[str, ...]
    programs: tuple[str, ...] = ()
    syncs: bool = True
    offline: bool = False

    def missing(self) -> list[str]:
        return [
            *(f"the package {name}" for name in self.packages if version_of(name) is None),
            *(f"the program {name}" for name in self.programs if find_program(name) is None),
        ]


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def find_program(name: str) -> str | None:
    """On the PATH, or where Debian keeps PostgreSQL's programs."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *debian]))


_FULL = dict.fromkeys((workload.name for workload in COMPARED), 1.0)
_DBOS_SIZES = _FULL | {"order": 0.25, "orders": 1 / 32, "children": 0.1}

CUEBOOK = Engine(
    "cuebook",
    "cuebook",
    "on_cuebook:local",
    "Its defaults, through the public API. Each commit is synced.",
    dict.fromkeys(WORKLOADS, 1.0),
    ("cuebook",),
)
CUEBOOK_ON_RAY = Engine(
    "cuebook-ray",
    "cuebook, two shards on Ray",
    "on_cuebook:two_shards",
    "`ActorSystem.on_ray(path, shards=2)`, with its defaults.",
    CUEBOOK.sizes,
    ("ray",),
    offline=True,
)
PEERS = (
    Engine(
        "harel",
        "harel on SQLite",
        "on_harel:on_sqlite",
        '`execution="inline"`, its fastest mode, on one thread. `SqliteStore` as it comes: a '
        "write-ahead log, synced at each commit. Children are a fan-out `invoke`.",
        {"order": 1, "orders": 0.125, "children": 0.05},
        ("harel",),
    ),
    Engine(
        "harel-memory",
        "harel in memory",
        "on_harel:in_memory",
        '`execution="inline"` on `DictStore`. It writes nothing, so it is only a reference.',
        {"order": 1, "orders": 0.25},
        ("harel",),
        syncs=False,
    ),
    Engine(
        "dbos-postgres",
        "DBOS on PostgreSQL",
        "on_dbos:on_postgres",
        "A private server on a Unix socket, with `fsync` and `synchronous_commit` on. Plain "
        "`def` workflows and steps. An order is a workflow that receives two messages.",
        _DBOS_SIZES,
        ("dbos",),
        ("initdb", "postgres"),
    ),
    Engine(
        "dbos-sqlite",
        "DBOS on SQLite",
        "on_dbos:on_sqlite",
        "The same code. The database is switched to a write-ahead log, synced at each commit, "
        "and messages are polled for every 5 ms instead of every second.",
        _DBOS_SIZES,
        ("dbos",),
    ),
    Engine(
        "restate",
        "Restate",
        "on_restate:on_server",
        "One node with one partition and its log synced. `async` handlers and actions, served "
        "by the SDK's own HTTP/2 server on uvloop. An order is a virtual object that keeps the "
        "open checks in its state; the rest are plain services.",
        _FULL | {"order": 0.25, "orders": 0.25},
        ("restate-sdk", "uvicorn", "zttp", "uvloop", "aiohttp"),
        ("restate-server",),
        offline=True,
    ),
    Engine(
        "temporal",
        "Temporal (dev server)",
        "on_temporal:on_dev_server",
        "The development server, which says little about a production cluster, on SQLite with a "
        "write-ahead log and `synchronous=FULL`. `async` activities, no workflow sandbox. An "
        "order is a workflow that waits for two signals.",
        {"order": 0.05, "orders": 0.0125, "sequence": 0.05, "concurrent": 0.1, "children": 0.01},
        ("temporalio", "uvloop"),
        ("temporal",),
        offline=True,
    ),
)
ENGINES = {engine.name: engine for engine in (CUEBOOK, CUEBOOK_ON_RAY, *PEERS)}
