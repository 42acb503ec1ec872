"""The Ray actor of one shard: an ordinary owner, and a relay to its socket.

A *session* is one connection to that socket. Its reads and its writes are each numbered, and one
that Ray repeats or reorders ends the session. The client then opens another and asks again, as it
does after a crash, and the shard takes each request once.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from logging import ERROR
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import Owner
from cuebook.actors.kernel.log import log_now
from cuebook.actors.remote import sockets
from cuebook.actors.remote.cluster import disks
from cuebook.actors.remote.errors import pack_error
from cuebook.actors.vault import KEY_VARIABLE
from cuebook.dsl import Definition, MachineResolver
from cuebook.journal.errors import CuebookError, StoreError
from cuebook.journal.stores import LmdbBackend
from cuebook.journal.values import Sensitive

POLL_S = 1.0
_TEND_EVERY_S = 2.0
_ABANDONED_S = 30.0
_READ_BYTES = 1 << 20


class Application(NamedTuple):
    """What every shard runs. Ray pickles it."""

    machines: list[Definition]
    resolver: MachineResolver | None
    owner_options: Mapping[str, Any]
    secret_key: Sensitive | None


@dataclass(slots=True)
class _Session:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    heard: float
    reads: int = 0
    writes: int = 0


class ShardHost:
    """Ray calls every method on one event loop, and `__init__` again after a crash."""

    def __init__(self, directory: Path, shard_id: str, application: Application) -> None:
        self._directory = directory
        self._shard_id = shard_id
        self._application = application
        self._owner: Owner | None = None
        self._problem: CuebookError | None = None
        self._sessions: dict[bytes, _Session] = {}
        self._changing = asyncio.Lock()
        if application.secret_key is None:
            os.environ.pop(KEY_VARIABLE, None)  # One node's own key would not be the others'.
        else:
            # Not in Ray's `runtime_env`, which Ray logs and shows.
            os.environ[KEY_VARIABLE] = application.secret_key.reveal()
        self._open_store()
        self._tending = asyncio.get_event_loop().create_task(self._tend())

    async def problem(self) -> bytes | None:
        """Why the store is not open, as a packed error."""
        return None if self._problem is None else pack_error(self._problem)

    async def stop(self) -> None:
        async with self._changing:
            self._tending.cancel()
            if self._owner is not None:
                await asyncio.to_thread(self._owner.close)

    async def open(self, name: bytes, shard_id: str) -> str | None:
        """Gives the reason, if it cannot."""
        if shard_id != self._shard_id:
            return "its actor was started for another store at that path: call stop_shards"
        if self._problem is not None:
            return str(self._problem)
        try:
            connected = sockets.dial(self._directory).socket
        except OSError as error:
            return str(error)
        streams = await asyncio.open_unix_connection(sock=connected, limit=_READ_BYTES)
        self._sessions[name] = _Session(*streams, monotonic())
        return None

    async def write(self, name: bytes, number: int, data: bytes) -> bool:
        """False if the session has ended."""
        if (session := self._sessions.get(name)) is not None and number == session.writes:
            session.writes += 1
            with suppress(OSError):
                session.writer.write(data)
                await session.writer.drain()
                return True
        await self.close(name)
        return False

    async def read(self, name: bytes, number: int) -> bytes | None:
        """All that has gathered; `None` after a quiet while; nothing if the session has ended."""
        if (session := self._sessions.get(name)) is not None and number == session.reads:
            session.reads, session.heard = number + 1, monotonic()
            try:
                async with asyncio.timeout(POLL_S):
                    return await session.reader.read(_READ_BYTES)
            except TimeoutError:
                return None
            except OSError:
                pass
        await self.close(name)
        return b""

    async def close(self, name: bytes) -> None:
        if (session := self._sessions.pop(name, None)) is not None:
            session.writer.transport.abort()

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(_TEND_EVERY_S)
            for name, session in list(self._sessions.items()):
                if monotonic() - session.heard > _ABANDONED_S:
                    await self.close(name)
            if self._owner is None:  # Its disk may be mounted or restored by now.
                async with self._changing:
                    await asyncio.to_thread(self._open_store)

    def _open_store(self) -> None:
        """It does not raise, since Ray would then never start this actor again."""
        directory, application = self._directory, self._application
        try:
            disks.check_store(directory, self._shard_id)
            self._owner = Owner(
                partial(LmdbBackend, directory),
                directory,
                machines=Machines(application.machines, application.resolver),
                **application.owner_options,
            )
            self._owner.seal("")  # From now on the store refuses any key but the shared one.
            self._problem = None
        except Exception as error:
            unforeseen = StoreError(f"cannot open {directory}: {error!r}")
            problem = error if isinstance(error, CuebookError) else unforeseen
            if str(problem) != str(self._problem):
                log_now(ERROR, "shard_unavailable", store=str(directory), error=str(problem))
            self._problem = problem
            if self._owner is not None:
                self._owner.close()
                self._owner = None
