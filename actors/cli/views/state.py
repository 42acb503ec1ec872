"""`cuebook show`."""

import time
from typing import Any

from cuebook.actors.api.info import Info, as_datetime
from cuebook.actors.cli.inspection.family import child_counts
from cuebook.actors.cli.inspection.state import Pending, State
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.values import (
    duration_text,
    jsonable,
    shortened,
    time_text,
    value_text,
)
from cuebook.actors.cli.views.actors import counts_text, in_full, outline, status_label
from cuebook.actors.kernel.head import RESULTS, SIGNALS, Head
from cuebook.actors.kernel.requests import summarise
from cuebook.journal.outcomes import WORKFLOW, Status

_LABEL_WIDTH = 14
_LONGEST_VALUE = 2000
_WAITS = {
    "timer": "a timer, due {due}",
    "child": "the child {name}",
    "answer": "an answer",
    "action": "{name}, attempt {attempt}, queued or running",
    "backoff": "{name}, to be tried again {due} after attempt {attempt}",
    "parked": "{name}, parked after attempt {attempt} until a redrive",
    "unregistered": "{name}, until an owner has that action",
}


def print_state(state: State, as_json: bool) -> None:
    info = Info(summarise(state.head))
    record = _as_json(state, info)
    if as_json:
        terminal.say_json(record)
        return
    terminal.say("key".ljust(_LABEL_WIDTH), info.key)
    terminal.say("status".ljust(_LABEL_WIDTH), status_label(info.status))
    for label, lines in _sections(state, info, record).items():
        for line in [lines] if isinstance(lines, str) else lines or ():
            if line:
                terminal.say(label.ljust(_LABEL_WIDTH), line)
                label = ""


def _as_json(state: State, info: Info) -> dict[str, Any]:
    head = state.head
    record = in_full(info) | {
        "deadline_set_by": None if head.deadline is None else head.deadline_set_by,
        "pending": [
            jsonable(each._asdict() | {"due": each.due and as_datetime(each.due)})
            for each in state.pending
        ],
        "held_up_by": [outline(Info(summarise(each))) for each in state.obstacles],
        "pending_count": sum(head.open_counts),
        "child_counts": child_counts(head),
        "channels": state.channels,
        "held_mail": head.held[RESULTS] + head.held[SIGNALS] + head.view.deferred,
        "messages": head.position,
    }
    if state.tokens is not None:
        record["token"], record["channel_tokens"] = state.tokens
    return record


def _sections(
    state: State, info: Info, record: dict[str, Any]
) -> dict[str, str | list[str] | None]:
    head, unlisted = state.head, record["pending_count"] - len(state.pending)
    has_result = info.status == Status.DONE and info.kind == WORKFLOW
    tokens = record.get("channel_tokens", {})
    return {
        info.kind: info.name,
        "namespace": info.namespace,
        "parent": info.parent and info.parent + " (detached)" * info.detached,
        "annotations": [f"{name}={value}" for name, value in info.annotations.items()],
        "started": _when(head.created),
        "ended": _when(head.ended),
        "deadline": _deadline(head),
        "active state": info.active_path,
        "outcome": info.outcome,
        "waiting for": info.waiting_for,
        "pending": [*map(_wait, state.pending), f"and {unlisted:,} more" * (unlisted > 0)],
        "held up by": [
            f"{each['key']}, {each['status']}, waiting for {each['waiting_for']}"
            for each in record["held_up_by"]
        ],
        "children": counts_text(record["child_counts"]),
        "channels": [f"{name} {tokens.get(name, '')}" for name in state.channels],
        "token": record.get("token"),
        "held mail": f"{record['held_mail']:,}" if record["held_mail"] else None,
        "context": _value(record.get("context")),
        "progress": _value(record.get("progress")),
        "result": value_text(record["result"], _LONGEST_VALUE) if has_result else None,
        "error": info.error.split("\n") if info.error else None,
        "cleanup error": [line for error in info.cleanup_errors for line in error.split("\n")],
        "messages": f"{head.position:,}",
    }


def _wait(pending: Pending) -> str:
    text = _WAITS[pending.kind].format(**pending._asdict() | {"due": _when(pending.due)})
    onward = f", waiting for {pending.waiting_for}" if pending.waiting_for else ""
    error = f" ({shortened(pending.last_error)})" if pending.last_error else ""
    return f"#{pending.op} {text}{onward}{error}"


def _deadline(head: Head) -> str | None:
    inherited = "" if head.deadline_set_by == head.key else f", set by {head.deadline_set_by}"
    return None if head.deadline is None else f"{_when(head.deadline)}{inherited}"


def _value(value: object) -> str | None:
    return None if value is None else value_text(value, _LONGEST_VALUE)


def _when(unix_ns: int | None) -> str | None:
    if unix_ns is None:
        return None
    ahead_s = (unix_ns - time.time_ns()) / 1e9
    span = duration_text(abs(ahead_s))
    return f"{time_text(as_datetime(unix_ns))} ({f'in {span}' if ahead_s > 0 else f'{span} ago'})"
