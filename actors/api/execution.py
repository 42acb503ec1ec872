"""What `DurableRunner` gives back for a chart."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from cuebook.actors.api.info import Info
from cuebook.actors.api.linker import load_program
from cuebook.actors.event import Event
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.replay import Replay
from cuebook.actors.kernel.requests import Query, Summary
from cuebook.journal.outcomes import Status

Ask = Callable[[Query], Any]


@dataclass
class Execution:
    """A chart as of one commit. It is a copy: changing it changes nothing in the store."""

    id: str
    definition_id: str
    status: Status
    active_path: str | None
    outcome: str | None
    error: str | None
    context: dict[str, Any]
    parent_id: str | None
    created_at: float
    finished_at: float | None
    _read_deferred: Callable[[], list[Event]] = field(default=list, repr=False, compare=False)

    @cached_property
    def deferred(self) -> list[Event]:
        """The events that it holds, oldest first. They are read from the store on first use."""
        return self._read_deferred()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds the events themselves, and no link to the store."""
        return {"deferred": self.deferred, **vars(self), "_read_deferred": list}

    def as_dict(self) -> dict[str, Any]:
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        deferred = [{"id": e.id, "kind": e.kind, "data": e.data} for e in self.deferred]
        return plain | {"status": self.status.value, "deferred": deferred}


def execution_from(summary: Summary, ask: Ask) -> Execution:
    info, failure = Info(summary), summary.failure
    failed = failure is not None and failure.kind == "failed"
    return Execution(
        summary.key,
        summary.name,
        info.status,
        info.active_path,
        info.outcome,
        f"{failure.type}: {failure.message}" if failure and failed else None,
        info.context,
        summary.parent_key,
        summary.created / 1e9,
        None if summary.ended is None else summary.ended / 1e9,
        (lambda: _deferred(summary, ask)) if summary.view.deferred else list,
    )


def _deferred(summary: Summary, ask: Ask) -> list[Event]:
    """A summary has only their count, so that a commit does not cost a copy of them all."""
    return [Event(**event) for event in replayed_state(summary, ask)["deferred"]]


def replayed_state(summary: Summary, ask: Ask) -> Mapping[str, Any]:
    """What the chart held at that commit, rebuilt from its run's history; empty if it never ran."""
    replay = Replay(
        lambda position: ask(requests.ReadHistory(summary.id, position)),
        lambda start: load_program(ask(requests.ReadCode(start.code))),
        summary.run_position,
    )
    with closing(replay):
        while replay.position < summary.position:
            replay.step()
        return {} if replay.behaviour is None else replay.behaviour.inspect()
