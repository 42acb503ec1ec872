"""Steering an actor: through the store's owner, or with none up, by owning it for a moment."""

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from cuebook.actors.api.asking import Address
from cuebook.actors.api.errors import WaitTimeout
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.info import Info
from cuebook.actors.api.owner import Owner
from cuebook.actors.api.system import PATIENCE_S, ActorSystem
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.hosting.owners import idle_owner
from cuebook.actors.cli.hosting.starting import event_data
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.inspection.shards import shard_of
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.sources.application import Application
from cuebook.actors.cli.sources.files import Deployment
from cuebook.actors.cli.views.actors import in_full, situation, status_label
from cuebook.actors.event import Event
from cuebook.actors.kernel.requests import AwaitIdle, summarise
from cuebook.actors.remote import sockets
from cuebook.actors.remote.client import Client
from cuebook.actors.remote.server import Connection
from cuebook.journal.errors import StoreBusy, StoreError
from cuebook.journal.outcomes import CHART, ENDINGS, Status
from cuebook.journal.stores import LmdbBackend

_SETTLING_S = 5


class Control:
    """A client that becomes the owner whenever it finds none, even in the middle of a call.

    It stays a client of that owner, so a request that the last one took is not taken again.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self.own: Owner | None = None
        self.system = ActorSystem.over(Client(self._dial, f"the store at {store}", PATIENCE_S))

    def settle(self) -> None:
        """Let what was just asked for take its course. What is left waits for the next owner."""
        if self.own is not None:
            with suppress(WaitTimeout):
                Address(self.own, 0).ask(AwaitIdle(False), timeout=_SETTLING_S).get()

    def close(self) -> None:
        self.system.close()
        if self.own is not None:
            self.own.close()

    def _dial(self) -> sockets.SocketStream:
        if self.own is None:
            with suppress(OSError):
                return sockets.dial(self._store)
            try:
                open_backend = partial(LmdbBackend, self._store)
                self.own = idle_owner(open_backend, self._store, _NothingDeployed())
            except StoreBusy as error:  # another such command, or an owner starting or stopping
                raise ConnectionError(str(error)) from None
        ours, theirs = socket.socketpair()
        Connection(self.own, theirs)
        return sockets.SocketStream(ours)


class _NothingDeployed(Deployment):
    def __init__(self) -> None:
        super().__init__(Application(), ())

    def resolve(self, name: str) -> NoReturn:
        # Any other error would fail the run for good. This one undoes the turn.
        raise StoreError(f"only the application can look up {name!r}: start its owner first")


@contextmanager
def controlling(store: Path) -> Iterator[Control]:
    with Reader(store):  # An owner would create a store at a wrong path.
        pass
    with closing(Control(store.absolute())) as control:
        yield control
        control.settle()


def command(
    order: Callable[[Handle], object], *, key: str, namespace: str, store: Path, as_json: bool
) -> None:
    store = shard_of(store, namespace, key)
    with controlling(store) as control:
        handle = control.system.get(key, namespace=namespace)
        before = handle.info()
        order(handle)
    after = _state(store, namespace, key)
    _print(after, None, control, as_json)
    if before.status in ENDINGS and before == after:
        terminal.note(f"{key} had already ended, so nothing changed.")


def send_to(
    name: str,
    value: Any,
    send_id: str | None,
    *,
    key: str,
    namespace: str,
    store: Path,
    as_json: bool,
) -> None:
    store = shard_of(store, namespace, key)
    with controlling(store) as control:
        handle = control.system.get(key, namespace=namespace)
        if handle.info().kind == CHART:
            event = Event(name, event_data(name, value))
            if send_id is not None:
                event.id = send_id
            delivery = str(handle.send(event).delivery)
        else:
            token = _channel_token(handle, name)
            delivery = control.system.send_to_channel(token, value, idempotency_key=send_id)
    _print(_state(store, namespace, key), delivery, control, as_json)


def _state(store: Path, namespace: str, key: str) -> Info:
    """From the store, since an owner that was only waiting for this run may have exited."""
    with Reader(store) as reader:
        return Info(summarise(reader.find(namespace, key)))


def _channel_token(handle: Handle, name: str) -> str:
    tokens = handle.channel_tokens
    if name not in tokens:
        known = f"its channels are {', '.join(list(tokens)[:10])}" if tokens else "it has none"
        raise WrongCall(f"{handle.key} has no channel {name!r}: {known}")
    return tokens[name]


def _print(info: Info, delivery: str | None, control: Control, as_json: bool) -> None:
    if as_json:
        terminal.say_json(in_full(info) | ({"delivery": delivery} if delivery else {}))
    else:
        prefix = f"{delivery}: " if delivery else ""
        terminal.say(prefix, info.key, "  ", status_label(info.status), "  ", situation(info))
    if control.own is not None and info.status not in (*ENDINGS, Status.SUSPENDED):
        terminal.note("No owner is up. Actions, timers and cleanup wait for the next one.")
