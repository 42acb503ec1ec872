"""The way in: open a store, start workflows and charts, and find them again."""

import builtins
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, overload

from cuebook.actors.actions.module import Module
from cuebook.actors.api import opening, sending, surveys
from cuebook.actors.api.asking import (
    Address,
    StatusFilter,
    accepted,
    outcome,
)
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.info import Info
from cuebook.actors.api.link import Launch, Link, Registered
from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import DrivenClock, Owner
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.scripts import code_from, scripts_by_name
from cuebook.actors.api.stats import Stats
from cuebook.actors.arguments import Duration, bad_argument, directory_from
from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.requests import Receipt
from cuebook.actors.kernel.tokens import read_token
from cuebook.actors.remote import layout, sockets
from cuebook.actors.remote.client import Client
from cuebook.actors.remote.router import Router
from cuebook.actors.vault import KEY_VARIABLE
from cuebook.dsl import Definition, MachineResolver
from cuebook.journal.codec import EMPTY_LIST
from cuebook.journal.errors import StoreError
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import CHART
from cuebook.journal.stores import LmdbBackend
from cuebook.journal.values import Sensitive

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
        directory = directory_from(path)
        if (shard_ids := layout.read_manifest(directory)) is not None:
            raise StoreError(
                f"{directory} is a sharded store: open it with "
                f"ActorSystem.on_ray(path, shards={len(shard_ids)})"
            )
        self._link = Owner(
            partial(LmdbBackend, directory),
            directory,
            machines=Machines(machines, resolver),
            limits=opening.checked_limits(limits),
            modules=modules,
            workflows=workflows,
            clock=clock,
            retention_ns=opening.retention_ns(retention),
        )

    @classmethod
    def connect(cls, path: str | os.PathLike[str], *, patience: Duration = PATIENCE_S) -> Self:
        """The same API over a store that another process of this user owns, now or soon.

        Calls ride out the owner's restart, and take effect once and in order. One that finds no
        owner for `patience` raises `Unavailable`. The system can be used on both sides of a fork.
        """
        patience_s = opening.patience_s(patience)
        clients = [
            Client(partial(sockets.dial, each), f"the store at {each}", patience_s)
            for each in layout.store_directories(directory_from(path))
        ]
        return cls.over(clients[0] if len(clients) == 1 else Router(clients))

    @classmethod
    def on_ray(
        cls,
        path: str | os.PathLike[str],
        *,
        shards: int,
        nodes: Sequence[str] | None = None,
        modules: Iterable[Module] = (),
        machines: Iterable[Definition] = (),
        workflows: Mapping[str, Flow] | None = None,
        resolver: MachineResolver | None = None,
        limits: Limits | None = None,
        retention: Duration | None = None,
        patience: Duration = PATIENCE_S,
    ) -> Self:
        """The same API over `shards` Ray actors, which it starts unless they are running.

        They are dealt in turn to the `nodes`, named by their label `cuebook-node`, or else stay on
        this node. They outlive `close`, and keep what they were started with until `stop_shards`.
        """
        placed, limits = opening.nodes_by_shard(shards, nodes), opening.checked_limits(limits)
        options = {
            "modules": list(modules),
            "workflows": scripts_by_name(workflows, limits),
            "limits": limits,
            "retention_ns": opening.retention_ns(retention),
        }
        from cuebook.actors.remote.cluster.host import Application
        from cuebook.actors.remote.cluster.shards import open_shards

        key = os.environ.get(KEY_VARIABLE, "").strip()
        application = Application(
            list(machines), resolver, options, Sensitive(key) if key else None
        )
        patience_s = opening.patience_s(patience)
        return cls.over(open_shards(directory_from(path), placed, application, patience_s))

    @staticmethod
    def stop_shards(path: str | os.PathLike[str]) -> int:
        """Close the store's shards on Ray, for all their clients, and count them."""
        from cuebook.actors.remote.cluster.shards import stop_shards

        return stop_shards(directory_from(path))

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
        return surveys.list_roots(self._link, block, **filters)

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
        return outcome(surveys.purge(self._link, older_than, dry_run), block)

    @overload
    def stats(self, *, block: Literal[True] = True) -> Stats: ...
    @overload
    def stats(self, *, block: Literal[False]) -> Reply[Stats]: ...
    def stats(self, *, block: bool = True) -> Any:
        return outcome(surveys.stats(self._link), block)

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
        send_id = f"#{claim.channel}#{sending.checked_name(key, 'the idempotency key')}"
        request = requests.SendByToken(token, send_id, sending.encode(self._link, value, "value"))
        return outcome(Address(self._link, claim.placement).ask(request, _channel_delivery), block)

    def _launch(self, launch: Launch[Any], block: bool) -> Any:
        started = partial(_started, self._link, launch)
        return outcome(Address(self._link, launch.root.placement).ask(launch, started), block)


def _started(link: Link, launch: Launch[Any], receipt: Receipt) -> Handle:
    sending.check_same_start(launch, receipt)
    return Handle(link, receipt.summary)


def _channel_delivery(receipt: Receipt) -> str:
    return "duplicate" if accepted(receipt).delivery == "duplicate" else "queued"
