"""A shard in this process, with its store, linker, workers and thread."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from logging import WARNING
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from cuebook.actors.actions.context import running_action
from cuebook.actors.actions.invocation import Boundary
from cuebook.actors.actions.module import Module
from cuebook.actors.actions.runner import Runner
from cuebook.actors.api.link import Launch, Registered, Script
from cuebook.actors.api.linker import Linker
from cuebook.actors.api.machines import Machines
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.scripts import scripts_by_name
from cuebook.actors.arguments import BadArgument, bad_argument
from cuebook.actors.fresh import fresh_bytes
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.log import log_now
from cuebook.actors.kernel.ports import Clock, Flight, Pinned, ReplyTo
from cuebook.actors.kernel.shard import Shard
from cuebook.actors.kernel.shard_actor import Close, ShardActor
from cuebook.actors.kernel.tables import Tables
from cuebook.actors.kernel.tokens import SIGNING_SECRET
from cuebook.actors.remote.server import Server
from cuebook.actors.vault import Vault
from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.codec import encode
from cuebook.journal.limits import Limits
from cuebook.journal.stores import Backend, Store

CLOSING_GRACE_S = 2.0
_KEY_PROOF = "key proof"


@runtime_checkable
class DrivenClock(Protocol):
    """A clock that moves only when told to, and so must be able to prod the shard."""

    def time_ns(self) -> int: ...

    def attach(self, owner: "Owner") -> None: ...


class Owner:
    """The `Link` of the process that owns a store.

    `directory` is where the secret key and the socket are. With `fires_timers=False`, only
    `FireTimer` does. With `runs_actions=False` it needs no secret key, and requested actions and
    other processes wait for another owner.
    """

    shards = 1

    def __init__(
        self,
        open_backend: Callable[[], Backend],
        directory: Path | None,
        *,
        machines: Machines,
        limits: Limits,
        modules: Iterable[Module] = (),
        workflows: Mapping[str, str | bytes | Path] | None = None,
        clock: DrivenClock | Callable[[], float] | None = None,
        retention_ns: int | None = None,
        fires_timers: bool = True,
        runs_actions: bool = True,
        on_chart_error: Callable[[Flight, BaseException], None] | None = None,
    ) -> None:
        self.limits = limits
        self._process = os.getpid()
        self._server: Server | None = None
        self._thread = ShardActor()
        self.clock = _in_nanoseconds(clock)
        modules = _checked(modules)
        scripts = scripts_by_name(workflows, limits)
        store = Store(open_backend())
        try:
            self._vault = Vault(directory, Tables(store).fact(_KEY_PROOF), self._remember_key)
            if runs_actions:
                self._vault.check_key()
            specs = {module.name: module_spec(module, limits, self.seal) for module in modules}
            self._linker = Linker(specs, scripts, machines, limits)
            boundary = Boundary(limits, self._vault, self._channel_token, on_chart_error)
            self._runner = Runner(
                modules, machines.action, boundary, self.clock, self._thread.submit
            )
            shard = Shard(
                store,
                linker=self._linker,
                runner=self._runner,
                clock=self.clock,
                randomness=fresh_bytes,
                limits=limits,
                fires_timers=fires_timers,
                retention_ns=retention_ns,
            )
            self._signer = shard.queries.signer
            self.store_id = blake2b(shard.tables.fact(SIGNING_SECRET), digest_size=12).hexdigest()
        except BaseException:
            store.close()
            raise
        shard.launches_actions = runs_actions
        machines.on_new_actions = lambda: self._thread.submit(requests.Rebind())
        self._thread.run(shard, self._stop_listening, self._stop_helpers)
        try:
            self._server = self._serve(directory) if directory and runs_actions else None
            if isinstance(clock, DrivenClock):
                clock.attach(self)
        except BaseException:
            self.close(0)
            raise

    def seal(self, text: str) -> bytes:
        return self._vault.seal(text)

    def submit(self, request: object, placement: int, reply: ReplyTo) -> None:
        # Not before then, or closing would fail the actions that call back while they finish.
        if self._thread.actor_stopped.is_set():
            raise SystemClosed("the system is closed")
        if os.getpid() != self._process:
            raise SystemClosed("the system was opened before this process forked: connect to it")
        if type(request) is Launch:
            request = self.prepare(request)
        self._thread.submit_in_turn(request, reply)

    def call(self, request: object) -> Any:
        reply = Reply[Any]()
        self.submit(request, 0, reply)
        return reply.get()

    def close(self, grace_s: float = CLOSING_GRACE_S) -> None:
        """The shard's thread does all of it, so a caller that is interrupted undoes nothing."""
        if os.getpid() != self._process:
            return
        self._thread.submit(Close(grace_s))
        action = running_action.get()
        # Closing waits for the running actions, so one of those cannot wait for it.
        if not self._thread.is_current() and (action is None or action.runner is not self._runner):
            self._thread.wait_until_closed()

    def prepare(self, launch: Launch[Any]) -> requests.StartRoot:
        """On the caller's thread, so that compiling never holds up the shard."""
        pinned = self._pin(launch)
        program = self._linker.program(pinned.code, pinned.blobs.__getitem__)
        program.check_start(launch.root.args, launch.root.kwargs)
        return requests.StartRoot(pinned, launch.root)

    def _serve(self, directory: Path) -> Server | None:
        try:
            return Server(self, directory)
        except OSError as error:  # Some file systems hold no sockets. The store itself works.
            log_now(WARNING, "socket_unavailable", store=str(directory), error=str(error))
            return None

    def _stop_listening(self) -> None:
        if self._server is not None:
            self._server.stop_listening()

    def _stop_helpers(self) -> None:
        if self._server is not None:
            self._server.close()
        self._runner.close()

    def _pin(self, launch: Launch[Any]) -> Pinned:
        if isinstance(launch.code, Script):
            return self._linker.pin_script(launch.code)
        if isinstance(launch.code, Registered):
            return self._linker.pin_name(launch.code.language, launch.code.name)
        return self._linker.pin_machine(launch.code)

    def _remember_key(self, proof: bytes) -> None:
        # It is ahead of the secret in the inbox, so it is never the later of the two to be stored.
        self._thread.submit(requests.Remember(_KEY_PROOF, proof))

    def _channel_token(self, head: Head, channel: str) -> str:
        return self._signer.token(head, channel)


def module_spec(module: Module, limits: Limits, seal: Callable[[str], bytes]) -> ModuleSpec:
    constants = {
        name: encode(value, f"{module.name}.{name}", limits, seal=seal)
        for name, value in module.constants.items()
    }
    return ModuleSpec(tuple(module.actions), constants, dict(module.files))


def _checked(modules: Iterable[Module]) -> list[Module]:
    by_name: dict[str, Module] = {}
    for module in modules:
        if not isinstance(module, Module):
            raise bad_argument("modules", module, "only Module objects in it")
        if by_name.setdefault(module.name, module) is not module:
            raise BadArgument(f"two modules are called {module.name}")
    return list(by_name.values())


def _in_nanoseconds(clock: DrivenClock | Callable[[], float] | None) -> Clock:
    if clock is None:
        return time.time_ns
    if isinstance(clock, DrivenClock):
        return clock.time_ns
    if not callable(clock):
        raise bad_argument("clock", clock, "a ManualClock, or a function that gives Unix seconds")
    # A float of Unix seconds is exact to a microsecond, and no further.
    return lambda: round(clock() * 1e6) * 1000
