"""The way in: open a store, start workflows and charts, and find them again."""

import builtins
import heapq
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, overload

from cuebook.actors.actions.module import Module
from cuebook.actors.api import sending
from cuebook.actors.api.asking import (
    Address,
    StatusFilter,
    accepted,
    converse_with_all,
    outcome,
    statuses_from,
)
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.info import Info
from cuebook.actors.api.link import Launch, Link, Registered
from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import DrivenClock, Owner
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.scripts import code_from
from cuebook.actors.api.stats import Stats, merge_stats
from cuebook.actors.arguments import Duration, bad_argument, nanoseconds
from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.requests import Receipt, Summary
from cuebook.actors.kernel.tokens import read_token
from cuebook.actors.remote import layout, sockets
from cuebook.actors.remote.client import Client
from cuebook.actors.remote.router import Router
from cuebook.dsl import Definition, MachineResolver
from cuebook.journal.codec import EMPTY_LIST
from cuebook.journal.errors import StoreError
from cuebook.journal.keys import parse_child_key
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.outcomes import CHART
from cuebook.journal.stores import LmdbBackend

Flow = str | bytes | Path

PATIENCE_S = 10


class StartOptions(TypedDict, total=False):
    key: str | None
    """A used key gives the run that it names. The default is a fresh one."""
    timeout: Duration | None
    """From the start to the end, for its descendants too."""
    namespace: str
    annotations: Mapping[str, str] | None


class Filters(TypedDict, total=False):
    status: StatusFilter
    namespace: str | None
    annotations: Mapping[str, str] | None
    """All of them must be there."""


class ActorSystem:
    """Opens or creates the store at `path`, owns it, and resumes its work. Threads can share it.

    With a `retention`, trees are purged in the background once they have been over for that long.
    Every call that waits takes `block=False`, and then returns a future that can be awaited.
    """

    _link: Link

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        modules: Iterable[Module] = (),
        machines: Iterable[Definition] = (),
        workflows: Mapping[str, Flow] | None = None,
        resolver: MachineResolver | None = None,
        clock: DrivenClock | Callable[[], float] | None = None,
        limits: Limits | None = None,
        retention: Duration | None = None,
    ) -> None:
        directory = _directory(path)
        if (manifest := layout.read_manifest(directory)) is not None:
            raise StoreError(
                f"{directory} is a sharded store: open it with "
                f"ActorSystem.on_ray(path, shards={manifest.shards})"
            )
        self._link = Owner(
            partial(LmdbBackend, directory),
            directory,
            machines=Machines(machines, resolver),
            limits=_checked_limits(limits),
            modules=modules,
            workflows=workflows,
            clock=clock,
            retention_ns=_retention_ns(retention),
        )

    @classmethod
    def connect(cls, path: str | os.PathLike[str], *, patience: Duration = PATIENCE_S) -> Self:
        """The same API over a store that another process of this user owns, now or soon.

        Calls ride out the owner's restart, and take effect once and in order. One that finds no
        owner for `patience` raises `Unavailable`. The system can be used on both sides of a fork.
        """
        patience_s = _span_ns(patience, "patience") / 1e9
        clients = [
            Client(partial(sockets.dial, each), f"the store at {each}", patience_s)
            for each in layout.store_directories(_directory(path))
        ]
        return cls.over(clients[0] if len(clients) == 1 else Router(clients))

    @classmethod
    def over(cls, link: Link) -> Self:
        """The API over any way of reaching a shard."""
        system = cls.__new__(cls)
        system._link = link
        return system

    def close(self) -> None:
        """An owner gives running actions two seconds to finish. Any that do not will run again."""
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def start_workflow(
        self,
        flow: Flow,
        args: Sequence[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
        *,
        block: Literal[True] = True,
        **options: Unpack[StartOptions],
    ) -> Handle: ...
    @overload
    def start_workflow(
        self,
        flow: Flow,
        args: Sequence[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
        *,
        block: Literal[False],
        **options: Unpack[StartOptions],
    ) -> Reply[Handle]: ...
    def start_workflow(
        self,
        flow: Flow,
        args: Sequence[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
        *,
        block: bool = True,
        **options: Unpack[StartOptions],
    ) -> Any:
        """Start source text, a file or a registered name. It returns once the start is durable."""
        link = self._link
        launch = sending.launch_request(
            link,
            code_from(flow, link.limits),
            sending.encode_list(link, args, "args"),
            sending.encode_dict(link, kwargs, "kwargs", channels=True),
            **options,
        )
        return self._launch(launch, block)

    @overload
    def start_machine(
        self,
        machine: str | Definition,
        context: Mapping[str, object] | None = None,
        *,
        block: Literal[True] = True,
        **options: Unpack[StartOptions],
    ) -> Handle: ...
    @overload
    def start_machine(
        self,
        machine: str | Definition,
        context: Mapping[str, object] | None = None,
        *,
        block: Literal[False],
        **options: Unpack[StartOptions],
    ) -> Reply[Handle]: ...
    def start_machine(
        self,
        machine: str | Definition,
        context: Mapping[str, object] | None = None,
        *,
        block: bool = True,
        **options: Unpack[StartOptions],
    ) -> Any:
        """Start a registered machine or a definition. It returns once the start is durable."""
        if not isinstance(machine, str | Definition):
            raise bad_argument("machine", machine, "a registered name or a definition")
        code = Registered(CHART, machine) if isinstance(machine, str) else machine
        packed = sending.encode_dict(self._link, context, "context")
        launch = sending.launch_request(self._link, code, EMPTY_LIST, packed, **options)
        return self._launch(launch, block)

    @overload
    def get(self, key: str, *, namespace: str = ..., block: Literal[True] = True) -> Handle: ...
    @overload
    def get(self, key: str, *, namespace: str = ..., block: Literal[False]) -> Reply[Handle]: ...
    def get(self, key: str, *, namespace: str = "default", block: bool = True) -> Any:
        """A root or a child, by its key."""
        placement = sending.placement_of(namespace, key)
        if (child := parse_child_key(key)) is not None:
            placement = child[0]
        handle = partial(Handle, self._link)
        return outcome(
            Address(self._link, placement).ask(requests.Find(namespace, key), handle), block
        )

    @overload
    def list(
        self, *, block: Literal[True] = True, **filters: Unpack[Filters]
    ) -> Iterator[Info]: ...
    @overload
    def list(
        self, *, block: Literal[False], **filters: Unpack[Filters]
    ) -> Reply[builtins.list[Info]]: ...
    def list(self, *, block: bool = True, **filters: Unpack[Filters]) -> Any:
        """The roots that match, in start order: a page at a time, or all in one future."""
        link, request = self._link, _listing(**filters)
        if block:
            return _merged([Address(link, shard).pages(request) for shard in range(link.shards)])
        return converse_with_all(link, partial(_add_up, request), lambda each: [*_merged(each)])

    @overload
    def purge(
        self, older_than: Duration, *, dry_run: bool = False, block: Literal[True] = True
    ) -> int: ...
    @overload
    def purge(
        self, older_than: Duration, *, dry_run: bool = False, block: Literal[False]
    ) -> Reply[int]: ...
    def purge(self, older_than: Duration, *, dry_run: bool = False, block: bool = True) -> Any:
        """Delete the trees whose last member ended at least that long ago, and count them."""
        request = requests.PurgeEnded(_span_ns(older_than, "older_than"), bool(dry_run))
        return outcome(converse_with_all(self._link, partial(_add_up, request), sum), block)

    @overload
    def stats(self, *, block: Literal[True] = True) -> Stats: ...
    @overload
    def stats(self, *, block: Literal[False]) -> Reply[Stats]: ...
    def stats(self, *, block: bool = True) -> Any:
        return outcome(converse_with_all(self._link, _get_stats, merge_stats), block)

    @overload
    def with_token(self, token: str, *, block: Literal[True] = True) -> Handle: ...
    @overload
    def with_token(self, token: str, *, block: Literal[False]) -> Reply[Handle]: ...
    def with_token(self, token: str, *, block: bool = True) -> Any:
        """A handle that can only read and cancel the actor that `token` names."""
        address = Address(self._link, read_token(token).placement)
        handle = partial(Handle, self._link, by_token=True)
        return outcome(address.ask(requests.Redeem(token), handle), block)

    @overload
    def send_to_channel(
        self,
        token: str,
        value: object,
        *,
        idempotency_key: str | None = None,
        block: Literal[True] = True,
    ) -> str: ...
    @overload
    def send_to_channel(
        self,
        token: str,
        value: object,
        *,
        idempotency_key: str | None = None,
        block: Literal[False],
    ) -> Reply[str]: ...
    def send_to_channel(
        self, token: str, value: object, *, idempotency_key: str | None = None, block: bool = True
    ) -> Any:
        """Returns once the value is durable: `"queued"`, or `"duplicate"` for a repeated key."""
        claim = read_token(token)
        key = fresh_id() if idempotency_key is None else idempotency_key
        # Prefixed, so that the holders of two channels cannot use up each other's keys.
        send_id = f"#{claim.channel}#{sending.checked_id(key, 'the idempotency key')}"
        request = requests.SendByToken(token, send_id, sending.encode(self._link, value, "value"))
        return outcome(Address(self._link, claim.placement).ask(request, _channel_delivery), block)

    def _launch(self, launch: Launch, block: bool) -> Any:
        def started(receipt: Receipt) -> Handle:
            sending.check_same_start(launch, receipt)
            return Handle(self._link, receipt.summary)

        return outcome(Address(self._link, launch.placement).ask(launch, started), block)


def _directory(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not (name := os.fspath(path)) or "\0" in name:
        raise bad_argument("path", path, "the path of a directory")
    return Path(path).absolute()


def _checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits | None):
        raise bad_argument("limits", limits, "a Limits")
    return limits or DEFAULT_LIMITS


def _span_ns(duration: Duration, name: str) -> int:
    if (span := nanoseconds(duration, name)) < 0:
        raise bad_argument(name, duration, "zero or more")
    return span


def _retention_ns(retention: Duration | None) -> int | None:
    if retention is None:
        return None
    if (span := nanoseconds(retention, "retention")) <= 0:
        raise bad_argument("retention", retention, "more than zero, or None to keep everything")
    return span


def _listing(
    status: StatusFilter = None,
    namespace: str | None = None,
    annotations: Mapping[str, str] | None = None,
) -> requests.ListRoots:
    if not isinstance(namespace, str | None):
        raise bad_argument("namespace", namespace, "a string")
    checked = sending.checked_annotations(annotations)
    return requests.ListRoots(statuses_from(status), namespace, checked)


def _merged(shards: Iterable[Iterable[Summary]]) -> Iterator[Info]:
    return map(Info, heapq.merge(*shards, key=attrgetter("created")))


def _add_up(request: requests.ListRoots | requests.PurgeEnded) -> Generator[object, Any, Any]:
    """For requests that answer with a part, and with where to go on."""
    total, after = yield request
    while after is not None:
        part, after = yield request._replace(after=after)
        total += part
    return total


def _get_stats() -> Generator[object, Any, Any]:
    return (yield requests.GetStats())


def _channel_delivery(receipt: Receipt) -> str:
    return "duplicate" if accepted(receipt).delivery == "duplicate" else "queued"
