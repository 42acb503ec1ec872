# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The workloads on Restate. The ports are fixed, because the trial has a network to itself."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import aiohttp
import restate
import uvloop

from cuebook.bench.engines.awaiting import waiter
from cuebook.bench.engines.servers import is_listening, server
from cuebook.bench.measuring import Job
from cuebook.bench.workloads import ORDER_EVENTS, step

_INGRESS, _ADMIN, _SERVICES = 8080, 9070, 9080
_SETTINGS = {
    "RESTATE_BIND_IP": "127.0.0.1",
    "RESTATE_LISTEN_MODE": "tcp",
    "RESTATE_DEFAULT_NUM_PARTITIONS": "1",
    "RESTATE_DISABLE_TELEMETRY": "true",
    "RESTATE_DISABLE_PROMETHEUS": "true",
    "RESTATE_LOG_FILTER": "error",
}

_orders = restate.VirtualObject("orders")
_work = restate.Service("work")


@_orders.handler()
async def place(context: restate.ObjectContext, checks: list[str]) -> None:
    context.set("open", checks)


@_orders.handler()
async def clear(context: restate.ObjectContext, kind: str) -> str | None:
    checks: Any = await context.get("open")
    checks.remove(kind)
    context.set("open", checks)
    return None if checks else "success"


async def _step(value: int) -> int:
    return step(value)


@_work.handler()
async def chain(context: restate.Context, request: list[int]) -> int:
    value, length = request
    for _ in range(length):
        value = await context.run_typed("step", _step, value=value)
    return value


@_work.handler()
async def fan_out(context: restate.Context, request: list[int]) -> list[int]:
    seed, length = request
    children = [context.service_call(chain, [seed + child, 1]) for child in range(length)]
    return [await child for child in children]


class Restate:
    def __init__(self, loop: asyncio.AbstractEventLoop, client: aiohttp.ClientSession) -> None:
        self._loop = loop
        self._client = client

    def order(self, _seed: int, _length: int) -> Job:
        order = f"orders/{uuid4()}"
        yield self.post(f"{order}/place", ORDER_EVENTS)
        for kind in ORDER_EVENTS:
            outcome = yield self.post(f"{order}/clear", kind)
        return outcome

    def chain(self, seed: int, length: int) -> Job:
        return (yield self.post("work/chain", [seed, length]))

    def fan_out(self, seed: int, length: int) -> Job:
        return (yield self.post("work/fan_out", [seed, length]))

    def post(self, path: str, body: object, port: int = _INGRESS) -> Callable[[], Any]:
        async def call() -> Any:
            async with self._client.post(f"http://127.0.0.1:{port}/{path}", json=body) as response:
                return await response.json(content_type=None)

        return waiter(self._loop, call())


@contextmanager
def on_server(directory: Path) -> Iterator[Restate]:
    async def connect() -> aiohttp.ClientSession:
        while not is_listening(_SERVICES):
            await asyncio.sleep(0.02)
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)

    command = ["restate-server", "--base-dir", str(directory)]
    with server(command, lambda: is_listening(_INGRESS), env=os.environ | _SETTINGS):
        loop = uvloop.new_event_loop()
        app = restate.app([_orders, _work])
        serving = loop.create_task(restate.serve(app, host="127.0.0.1", port=_SERVICES))
        engine = Restate(loop, loop.run_until_complete(connect()))
        engine.post("deployments", {"uri": f"http://127.0.0.1:{_SERVICES}"}, _ADMIN)()
        yield engine
        serving.cancel()
