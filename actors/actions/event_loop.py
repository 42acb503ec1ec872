"""The event loop that a system's `async` actions share."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import Any

from cuebook.actors.actions.invocation import Invocation
from cuebook.actors.doorbell import Doorbell
from cuebook.actors.kernel.mail import Attempted
from cuebook.actors.kernel.ports import Flight


class ActionLoop:
    def __init__(self, land: Callable[[Flight, Attempted], None]) -> None:
        self._land = land
        self._loop = asyncio.new_event_loop()
        self._doorbell = Doorbell(self._loop)
        self._tasks: set[asyncio.Task[None]] = set()  # The loop holds them only weakly.
        self._closing = asyncio.Event()
        Thread(target=self._serve, name="cuebook-async-actions", daemon=True).start()

    def finish(self, flight: Flight, invocation: Invocation, pending: Awaitable[Any]) -> None:
        """Await the rest of an action, in the caller's context."""
        self._soon(self._begin, flight, invocation, pending)

    def close(self) -> None:
        self._soon(self._closing.set)

    def _soon(self, callback: Callable[..., object], *args: object) -> None:
        self._doorbell.call_soon(partial(copy_context().run, callback, *args))

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            while not self._closing.is_set():
                # A task that an action started can raise these through the loop itself.
                with suppress(SystemExit, KeyboardInterrupt):
                    runner.run(self._closing.wait())

    def _begin(self, flight: Flight, invocation: Invocation, pending: Awaitable[Any]) -> None:
        task = self._loop.create_task(self._await(flight, invocation, pending))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _await(self, flight: Flight, invocation: Invocation, pending: Awaitable[Any]) -> None:
        task = asyncio.current_task()
        assert task is not None
        flight.interrupt = lambda: self._soon(task.cancel)
        if flight.interrupted:
            task.cancel()
        try:
            value = await pending
        except BaseException as error:
            outcome = invocation.raised(error)
        else:
            outcome = invocation.returned(value)
        flight.interrupt = None
        self._land(flight, outcome)
