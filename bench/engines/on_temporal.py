# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The workloads on Temporal's development server, in a network that the trial has to itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from uuid import uuid4

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from cuebook.bench.engines.awaiting import waiter
from cuebook.bench.engines.servers import is_listening, server
from cuebook.bench.measuring import Job
from cuebook.bench.workloads import ORDER_EVENTS, step

_PORT = 7233
_QUEUE = "bench"


@activity.defn
async def run_step(value: int) -> int:
    return step(value)


@workflow.defn
class Order:
    def __init__(self) -> None:
        self._open = set(ORDER_EVENTS)

    @workflow.signal
    def clear(self, kind: str) -> None:
        self._open.remove(kind)

    @workflow.run
    async def run(self) -> str:
        await workflow.wait_condition(lambda: not self._open)
        return "success"


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, value: int, length: int) -> int:
        for _ in range(length):
            value = await workflow.execute_activity(
                run_step, value, start_to_close_timeout=timedelta(minutes=1)
            )
        return value


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self, seed: int, length: int) -> Any:
        return await asyncio.gather(
            *(workflow.execute_child_workflow("Chain", args=[seed + n, 1]) for n in range(length))
        )


class Temporal:
    def __init__(self, loop: asyncio.AbstractEventLoop, client: Client) -> None:
        self._loop = loop
        self._client = client

    def order(self, _seed: int, _length: int) -> Job:
        return self._workflow("Order", [], ORDER_EVENTS)

    def chain(self, seed: int, length: int) -> Job:
        return self._workflow("Chain", [seed, length])

    def fan_out(self, seed: int, length: int) -> Job:
        return self._workflow("FanOut", [seed, length])

    def _workflow(self, name: str, args: list[Any], signals: tuple[str, ...] = ()) -> Job:
        start = self._client.start_workflow(
            name, args=args, id=str(uuid4()), task_queue=_QUEUE, request_eager_start=True
        )
        run = yield waiter(self._loop, start)
        for kind in signals:
            yield waiter(self._loop, run.signal("clear", kind))
        return (yield waiter(self._loop, run.result()))


@contextmanager
def on_dev_server(directory: Path) -> Iterator[Temporal]:
    async def connect() -> tuple[Client, Worker]:
        client = await Client.connect(f"127.0.0.1:{_PORT}")
        return client, Worker(
            client,
            task_queue=_QUEUE,
            workflows=[Order, Chain, FanOut],
            activities=[run_step],
            workflow_runner=UnsandboxedWorkflowRunner(),
        )

    command = [
        *("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"),
        *("--db-filename", str(directory / "temporal.db"), "--log-level", "error"),
        *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"),
    ]
    with server(command, lambda: is_listening(_PORT)):
        loop = uvloop.new_event_loop()
        client, worker = loop.run_until_complete(connect())
        working = loop.create_task(worker.run())
        yield Temporal(loop, client)
        loop.run_until_complete(asyncio.gather(working, loop.create_task(worker.shutdown())))
