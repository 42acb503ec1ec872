"""The way in: open a store, start workflows and charts, and find them again."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, overload

from cuebook.actors.actions.module import Module
from cuebook.actors.api import sending
from cuebook.actors.api.asking import Address, StatusFilter, accepted, outcome, statuses_from
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.info import Info
from cuebook.actors.api.link import Launch, Link, Registered
from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import DrivenClock, Owner
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.scripts import code_from
from cuebook.actors.arguments import Duration, bad_argument
from cuebook.actors.fresh import fresh_id
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.requests import Receipt
from cuebook.actors.kernel.tokens import read_token
from cuebook.dsl import Definition, MachineResolver
from cuebook.journal.codec import EMPTY_LIST
from cuebook.journal.keys import parse_child_key
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.outcomes import CHART
from cuebook.journal.stores import LmdbBackend

Flow = str | bytes | Path


class StartOptions(TypedDict, total=False):
    key: str | None
    """A used key gives the run that it names. The default is a fresh one."""
    timeout: Duration | None
    """From the start to the end, for its descendants too."""
    namespace: str
    annotations: Mapping[str, str] | None


class ActorSystem:
    """Opens or creates the store at `path`, owns it, and resumes its work. Threads can share it.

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
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not (name := os.fspath(path)) or "\0" in name:
            raise bad_argument("path", path, "the path of a directory")
        if not isinstance(limits, Limits | None):
            raise bad_argument("limits", limits, "a Limits")
        directory = Path(path).absolute()
        self._link = Owner(
            partial(LmdbBackend, directory),
            directory,
            machines=Machines(machines, resolver),
            limits=limits or DEFAULT_LIMITS,
            modules=modules,
            workflows=workflows,
            clock=clock,
        )

    @classmethod
    def over(cls, link: Link) -> Self:
        """The API over any way of reaching a shard."""
        system = cls.__new__(cls)
        system._link = link
        return system

    def close(self) -> None:
        """Running actions get two seconds to finish. Any that do not will run again."""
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

    def list(
        self,
        *,
        status: StatusFilter = None,
        namespace: str | None = None,
        annotations: Mapping[str, str] | None = None,
    ) -> Iterator[Info]:
        """The roots that match, in start order, read a page at a time."""
        wanted = statuses_from(status), namespace, sending.checked_annotations(annotations)
        return map(Info, Address(self._link, 0).pages(requests.ListRoots(*wanted)))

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


def _channel_delivery(receipt: Receipt) -> str:
    return "duplicate" if accepted(receipt).delivery == "duplicate" else "queued"
