"""What `cuebook run` is asked to start, all checked before any store is touched."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from cuebook.actors.api.handle import Handle
from cuebook.actors.api.system import ActorSystem, StartOptions
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.hosting.owners import idle_owner
from cuebook.actors.cli.sources.application import load_application
from cuebook.actors.cli.sources.files import Deployment, language_of
from cuebook.actors.event import Event
from cuebook.actors.fresh import fresh_ordered_id
from cuebook.actors.kernel.errors import ActorEnded
from cuebook.dsl import Definition
from cuebook.dsl.schema import check_event
from cuebook.journal.outcomes import CHART
from cuebook.journal.stores import MemoryBackend
from cuebook.journal.values import Channel, Sensitive
from cuebook.starlark_host import StarlarkError


@dataclass(frozen=True, kw_only=True)
class StartRequest:
    """The options as they were given."""

    file: Path
    name: str | None
    key: str | None
    namespace: str
    args: Sequence[object]
    kwargs: Sequence[tuple[str, object]]
    secrets: Sequence[tuple[str, str]]
    channels: Sequence[str]
    events: Sequence[tuple[str, Any]]
    timeout: float | None
    annotations: Sequence[tuple[str, str]]
    modules: Sequence[str]
    registered: Sequence[Path]


class Start:
    """Making one raises whatever the start itself would."""

    def __init__(self, request: StartRequest) -> None:
        self._request = request
        is_chart = language_of(request.file) == CHART
        _refuse_misplaced_options(request, is_chart)
        self.key = fresh_ordered_id() if request.key is None else request.key
        self.namespace = request.namespace
        self.events = [_event(index, *each) for index, each in enumerate(request.events)]
        self._keywords = _keywords(request)
        self.deployment = Deployment(load_application(request.modules), request.registered)
        self._machine: Definition | None = None
        if is_chart:
            self._machine = self.deployment.machine(request.file, request.name)
            for event in self.events:
                check_event(self._machine, event.kind, event.data)
        self._rehearse()

    def on(self, system: ActorSystem) -> Handle:
        request = self._request
        options = StartOptions(
            key=self.key,
            namespace=self.namespace,
            timeout=request.timeout,
            annotations=dict(request.annotations),
        )
        if self._machine is not None:
            return system.start_machine(self._machine, self._keywords, **options)
        return system.start_workflow(request.file, request.args, self._keywords, **options)

    def _rehearse(self) -> None:
        """In memory, and with no action: the API itself then says what it would refuse."""
        with ActorSystem.over(idle_owner(MemoryBackend, None, self.deployment)) as system:
            try:
                handle = self.on(system)
            except StarlarkError as error:
                if error.stack:
                    raise
                raise WrongCall(str(error)) from None  # The arguments do not fit main.
            with suppress(ActorEnded):
                for event in self.events:
                    handle.send(event, wait="durable")


def _refuse_misplaced_options(request: StartRequest, is_chart: bool) -> None:
    if is_chart and (request.args or request.channels):
        raise WrongCall("a chart takes no --arg or --channel: give its context with --kwarg")
    if not is_chart and (request.events or request.name):
        raise WrongCall("--event and --name are for a .stm file")


def _keywords(request: StartRequest) -> dict[str, object]:
    given = [*request.kwargs, *((name, Channel(name)) for name in request.channels)]
    for name, variable in request.secrets:
        if variable not in os.environ:  # It is not named, as it may be the secret by mistake.
            raise WrongCall(f"--secret {name}: no environment variable has the name after the =")
        given.append((name, Sensitive(os.environ[variable])))
    keywords: dict[str, object] = {}
    for name, value in given:
        if name in keywords:
            raise WrongCall(f"the argument {name} is given twice")
        keywords[name] = value
    return keywords


def event_data(kind: str, data: object) -> dict[str, Any]:
    if not isinstance(data, dict | None):
        raise WrongCall(f"the data of the event {kind} must be a JSON object")
    return data or {}


def _event(index: int, kind: str, data: object) -> Event:
    """The id repeats when the command does, so resuming sends nothing twice."""
    digest = blake2b(ascii((kind, data)).encode(), digest_size=12).hexdigest()
    return Event(kind, event_data(kind, data), f"run-{index}-{digest}")
