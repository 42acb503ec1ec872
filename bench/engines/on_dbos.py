# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The workloads on DBOS."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from dbos import DBOS

from cuebook.bench.engines.servers import postgres
from cuebook.bench.measuring import Job
from cuebook.bench.workloads import ORDER_EVENTS, step

_step = DBOS.step()(step)


@DBOS.workflow()
def _order() -> str:
    received = {DBOS.recv() for _ in ORDER_EVENTS}
    return "success" if received == set(ORDER_EVENTS) else "failed"


@DBOS.workflow()
def _chain(value: int, length: int) -> int:
    for _ in range(length):
        value = _step(value)
    return value


@DBOS.workflow()
def _fan_out(seed: int, length: int) -> list[int]:
    children = [DBOS.start_workflow(_chain, seed + child, 1) for child in range(length)]
    return [child.get_result() for child in children]


class Dbos:
    def order(self, _seed: int, _length: int) -> Job:
        order = yield partial(DBOS.start_workflow, _order)
        for kind in ORDER_EVENTS:
            yield partial(DBOS.send, order.workflow_id, kind)
        return (yield order.get_result)

    def chain(self, seed: int, length: int) -> Job:
        return (yield DBOS.start_workflow(_chain, seed, length).get_result)

    def fan_out(self, seed: int, length: int) -> Job:
        return (yield DBOS.start_workflow(_fan_out, seed, length).get_result)


@contextmanager
def on_postgres(directory: Path) -> Iterator[Dbos]:
    with postgres(directory) as url, _launched(system_database_url=url) as engine:
        yield engine


@contextmanager
def on_sqlite(directory: Path) -> Iterator[Dbos]:
    path = directory / "dbos.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")  # The file remembers it.
    with _launched(
        system_database_url=f"sqlite:///{path}", notification_listener_polling_interval_sec=0.005
    ) as engine:
        yield engine


@contextmanager
def _launched(**settings: Any) -> Iterator[Dbos]:
    config: Any = {"name": "bench", "log_level": "ERROR", "enable_otlp": False, **settings}
    DBOS(config=config)
    DBOS.launch()
    try:
        yield Dbos()
    finally:
        DBOS.destroy()
