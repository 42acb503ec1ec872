"""How every view speaks of an actor."""

from collections import Counter
from typing import Any

from cuebook.actors.api.history import readable
from cuebook.actors.api.info import Info
from cuebook.actors.cli.output.terminal import Coloured
from cuebook.actors.cli.output.values import jsonable, shortened, value_text
from cuebook.actors.kernel.head import Head
from cuebook.journal.outcomes import CHART, Status

_COLOURS = {
    Status.RUNNING: "cyan",
    Status.DONE: "green",
    Status.FAILED: "red",
    Status.TIMED_OUT: "red",
}
_OUTLINE = (
    *("key", "status", "kind", "name", "namespace", "annotations", "parent", "detached"),
    *("started", "ended", "deadline", "waiting_for", "active_path", "outcome", "error"),
)


def full_key(head: Head) -> str:
    """With its namespace, where a verb would need that too."""
    is_enough = head.parent or head.namespace == "default"
    return head.key if is_enough else f"{head.key} (namespace {head.namespace})"


def status_label(status: Status, width: int = 0) -> Coloured:
    return Coloured(status.ljust(width), _COLOURS.get(status, "yellow"))


def outline(info: Info) -> dict[str, Any]:
    """As JSON, without the values that can be large."""
    return {name: jsonable(getattr(info, name)) for name in _OUTLINE}


def in_full(info: Info) -> dict[str, Any]:
    data = info.summary.view.data
    return outline(info) | {
        "result": jsonable(result_of(info)),
        "context" if info.kind == CHART else "progress": data and jsonable(readable(data)),
        "cleanup_errors": info.cleanup_errors,
    }


def result_of(info: Info) -> Any:
    """As `Handle.result`, but `None` until it has ended well."""
    value = info.summary.value
    if info.status != Status.DONE or value is None:
        return None
    return info.outcome if info.kind == CHART else readable(value)


def situation(info: Info) -> str:
    """One short line: what it waits for, or how it ended."""
    if (failure := info.summary.failure) is not None:
        return shortened(failure.message.partition("\n")[0])
    if info.status != Status.DONE:
        return shortened(f"waiting for {info.waiting_for}") if info.waiting_for else ""
    if info.kind == CHART:
        return shortened(f"in {info.active_path}" + (f": {info.outcome}" if info.outcome else ""))
    too_long = len(info.summary.value or b"") > 1 << 16
    return "" if too_long else f"returned {value_text(result_of(info), 60)}"


def counts_text(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
