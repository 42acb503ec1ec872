"""The stores that a `DurableRunner` is given.

harel programs make runners freely and close none. So it is the store that runs the shard, for all
its runners together, and it stops once the last of them has been closed or dropped.
"""

import os
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from threading import RLock
from typing import Any, Self
from weakref import WeakSet, ref

from cuebook.actors.actions.module import Action
from cuebook.actors.api.execution import Execution, execution_from
from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import Owner
from cuebook.actors.arguments import directory_from
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.errors import NotFound
from cuebook.actors.kernel.ports import Flight
from cuebook.actors.kernel.queries import Queries
from cuebook.actors.kernel.tables import Tables
from cuebook.dsl import Definition, MachineResolver
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.stores import Backend, LmdbBackend, MemoryBackend, Store

NAMESPACE = "default"
_ERRORS_KEPT = 256


class Tenant(Machines):
    """What one runner brings to a store."""

    def __init__(
        self,
        definitions: Mapping[str, Definition],
        resolver: MachineResolver | None,
        clock: Callable[[], float],
        raises_errors: bool,
    ) -> None:
        super().__init__(definitions, resolver, lenient=True, raises_errors=raises_errors)
        self.clock = clock
        self.errors: deque[BaseException] = deque(maxlen=_ERRORS_KEPT if raises_errors else 0)
        """What actions have raised lately, in case a caller is to get one."""


class Tenants(Machines):
    """The shard uses the clock and actions of the runner that called last.

    Its threads hold runners only weakly, or no runner whose actions mention it could be dropped.
    """

    def __init__(self) -> None:
        super().__init__(lenient=True)
        self.all: WeakSet[Tenant] = WeakSet()
        self.latest: Callable[[], Tenant | None] = lambda: None
        self._time = 0.0

    def clock(self) -> float:
        if (tenant := self.latest()) is not None:
            self._time = tenant.clock()
        return self._time

    def on_error(self, _: Flight, error: BaseException) -> None:
        if (tenant := self.latest()) is not None:
            tenant.errors.append(error)

    def action(self, flight: Flight) -> Action | None:
        if (tenant := self.latest()) is not None and (action := tenant.action(flight)):
            return action
        return next(filter(None, (each.action(flight) for each in self.all.copy())), None)

    # For a name that could not be resolved when its tree started.

    def resolve(self, name: str) -> Definition | None:
        return None if (tenant := self.latest()) is None else tenant.resolve(name)

    def pin(self, definition: Definition, limits: Limits) -> bytes:
        tenant = self.latest()
        return super().pin(definition, limits) if tenant is None else tenant.pin(definition, limits)

    def bind(self, code: bytes, definition: Definition) -> None:
        if (tenant := self.latest()) is not None:
            tenant.bind(code, definition)


class ExecutionStore:
    """Runners can share one, at the same time or one after another."""

    _directory: Path | None = None

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self.limits = limits
        self._lock = RLock()
        self._tenants = Tenants()
        self._owner: Owner | None = None

    def load(self, execution_id: str) -> Execution | None:
        """The execution, or `None`. It runs nothing."""
        try:
            return execution_from(self.ask(requests.Find(NAMESPACE, execution_id)), self.ask)
        except NotFound:
            return None

    def close(self) -> None:
        """Stop its runners. It can still be read, and given to a new runner."""
        with self._lock:
            self._tenants.all.clear()
            self.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # For runners.

    def admit(self, tenant: Tenant) -> Owner:
        with self._lock:
            self._tenants.all.add(tenant)
            self.serve(tenant)
            try:
                self._owner = owner = self._owner or self._open()
            except BaseException:
                self._tenants.all.discard(tenant)
                raise
            tenant.on_new_actions = self._tenants.on_new_actions
            tenant.on_new_actions()
            return owner

    def serve(self, tenant: Tenant) -> None:
        self._tenants.latest = ref(tenant)

    def release(self, tenant: Tenant | None = None) -> None:
        with self._lock:
            if tenant is not None:
                self._tenants.all.discard(tenant)
            if self._owner is not None and not list(self._tenants.all):  # It skips the dead.
                owner, self._owner = self._owner, None
                owner.close()

    def ask(self, query: requests.Query) -> Any:
        with self._lock:
            if self._owner is not None:
                return self._owner.call(query)
            with closing(Store(self._backend(owner=False))) as store:
                return Queries(Tables(store)).answer(query)

    def _open(self) -> Owner:
        return Owner(
            lambda: self._backend(owner=True),
            self._directory,
            machines=self._tenants,
            limits=self.limits,
            clock=self._tenants.clock,
            fires_timers=False,
            on_chart_error=self._tenants.on_error,
        )

    def _backend(self, *, owner: bool) -> Backend:
        raise NotImplementedError


class DictStore(ExecutionStore):
    """In memory, for as long as this object lives."""

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(limits=limits)
        self._memory = MemoryBackend()

    def _backend(self, *, owner: bool) -> Backend:
        return self._memory


class LmdbStore(ExecutionStore):
    """A store directory, as `ActorSystem` keeps. It is owned while a runner uses it."""

    _directory: Path

    def __init__(self, path: str | os.PathLike[str], *, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(limits=limits)
        self._directory = directory_from(path)

    def _backend(self, *, owner: bool) -> Backend:
        if not owner:
            with suppress(FileNotFoundError, NotADirectoryError):
                if any(self._directory.iterdir()):
                    return LmdbBackend(self._directory, owner=False)
            return MemoryBackend()  # No runner has made the store yet, so it is empty.
        return LmdbBackend(self._directory)
