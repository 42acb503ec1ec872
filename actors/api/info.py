"""What callers see of an actor."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from cuebook.actors.kernel.requests import Summary
from cuebook.journal.codec import decode
from cuebook.journal.outcomes import CHART, Status

Delivery = Literal["taken", "held", "ignored", "duplicate", "queued"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = {status.value: status for status in Status}


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Info:
    """An actor as of one commit. Each field is worked out when it is read."""

    summary: Summary
    delivery: Delivery | None = None
    """What became of the event, in the answer to `send`."""

    @property
    def key(self) -> str:
        return self.summary.key

    @property
    def status(self) -> Status:
        return _STATUSES[self.summary.status]

    @property
    def kind(self) -> str:
        """`workflow` or `chart`."""
        return self.summary.language

    @property
    def name(self) -> str:
        """The script or machine, and after a colon the function or region within it."""
        summary = self.summary
        return f"{summary.name}:{summary.entry}" if summary.entry else summary.name

    @property
    def parent(self) -> str | None:
        """The parent's key."""
        return self.summary.parent_key

    @property
    def detached(self) -> bool:
        return self.summary.detached

    @property
    def namespace(self) -> str:
        return self.summary.namespace

    @property
    def annotations(self) -> Mapping[str, str]:
        return dict(self.summary.annotations)

    @property
    def started(self) -> datetime:
        return as_datetime(self.summary.created)

    @property
    def ended(self) -> datetime | None:
        return None if self.summary.ended is None else as_datetime(self.summary.ended)

    @property
    def deadline(self) -> datetime | None:
        return None if self.summary.deadline is None else as_datetime(self.summary.deadline)

    @property
    def error(self) -> str | None:
        return None if self.summary.failure is None else str(self.summary.failure)

    @property
    def cleanup_errors(self) -> list[str]:
        return [str(failure) for failure in self.summary.cleanup_errors]

    @property
    def waiting_for(self) -> str | None:
        return self.summary.waiting_for

    @property
    def progress(self) -> Any:
        """What a workflow last gave `w.set_progress`."""
        return None if self.kind == CHART else self._data()

    @property
    def active_path(self) -> str | None:
        return self.summary.view.active_path

    @property
    def outcome(self) -> str | None:
        return self.summary.view.outcome

    @property
    def context(self) -> Any:
        """A chart's context, as a dict of its own; `None` for a workflow."""
        return (self._data() or {}) if self.kind == CHART else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Info) and self.summary == other.summary

    def __repr__(self) -> str:
        shown = ("key", "status", "active_path", "outcome", "waiting_for", "error", "delivery")
        fields = [f"{name}={value!r}" for name in shown if (value := getattr(self, name))]
        return f"Info({', '.join(fields)})"

    def _data(self) -> Any:
        data = self.summary.view.data
        return None if data is None else decode(data)


def as_datetime(unix_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=unix_ns // 1000)
