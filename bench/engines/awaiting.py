"""Lets a job wait for an engine whose client is asynchronous."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


def waiter(loop: asyncio.AbstractEventLoop, call: Coroutine[Any, Any, Any]) -> Callable[[], Any]:
    """Begin `call`. Waiting for it runs the loop, and so every other call too."""
    task = loop.create_task(call)
    return lambda: task.result() if task.done() else loop.run_until_complete(task)
