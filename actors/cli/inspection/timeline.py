"""What each actor of a tree did, and when: its history folded into spans of time."""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.head import Head
from cuebook.journal import effects, messages
from cuebook.journal.effects import Effect
from cuebook.journal.entries import Entry, unpack_entry
from cuebook.journal.outcomes import Failure

MOST_ACTORS = 5000
_MOST_SPANS_EACH = 500
_MOST_SPANS = 100_000
_FEWEST_SPANS_EACH = 10
_SUSPENSION, _ABORT = -1, -2  # Open spans are kept by op, and no op is negative.


@dataclass(slots=True)
class Span:
    kind: str
    """`action`, `retry`, `wait`, `suspended` or `abort`; `event` and `print` take no time."""
    label: str
    start: int
    end: int | None = None
    """`None` while it is open."""
    outcome: str = ""
    """Empty if it went well; else a failure's kind."""
    detail: str = ""


class Track(NamedTuple):
    head: Head
    spans: list[Span]
    """The latest, in the order they began."""
    omitted: int


class Timeline(NamedTuple):
    tracks: list[Track]
    """Each parent before its children."""
    is_cut: bool
    """The tree has more than `MOST_ACTORS`."""


def read_timeline(reader: Reader, top: Head) -> Timeline:
    actors = list(islice(reader.tree_ids(top.id), MOST_ACTORS + 1))
    tracks, room = [], _MOST_SPANS
    for head in map(reader.head, actors[:MOST_ACTORS]):
        if head is not None:
            fold = _Fold(deque(maxlen=min(_MOST_SPANS_EACH, max(room, _FEWEST_SPANS_EACH))))
            for _, entry in reader.entries(head, 0):
                fold.take(unpack_entry(entry))
            spans = [span for span in fold.spans if span.start <= head.time]
            tracks.append(Track(head, spans, fold.count - len(fold.spans)))
            room -= len(spans)
    return Timeline(tracks, len(actors) > MOST_ACTORS)


@dataclass(slots=True)
class _Call:
    name: str
    pause: Span | None = None
    """The back-off, or the wait for a redrive, before the present attempt."""


@dataclass(slots=True)
class _Fold:
    spans: deque[Span]
    count: int = 0
    _now: int = 0
    _open: dict[int, Span] = field(default_factory=dict)
    _calls: dict[int, _Call] = field(default_factory=dict)
    _parked: dict[int, int] = field(default_factory=dict)  # op: its last attempt

    def take(self, entry: Entry) -> None:
        self._now = entry.time
        self._on_message(entry.message)
        for effect in entry.effects:
            self._on_effect(effect)

    def _on_message(self, message: object) -> None:
        match message:
            case messages.Resolved(op, _, failure) | messages.Late(op, _, failure):
                self._resolve(op, failure)
            case messages.Fired(op):
                self._close(op)
            case messages.Retrying(op, attempt, failure, due):
                self._retry(op, attempt, failure, due)
            case messages.Signal(kind=kind):
                self._mark("event", f"event {kind}")
            case messages.ChannelValue(channel=channel):
                self._mark("event", f"value on {channel}")
            case messages.Abort(status, failure):
                self._close_waits()
                self._begin(_ABORT, "abort", f"aborting: {status}").detail = _why(failure)
            case messages.Controlled(verb):
                self._control(verb)
            case messages.Ended() | messages.Start():
                self._close(_ABORT)
                self._close_waits()
                for op in list(self._open):
                    self._close(op, "cancelled")

    def _on_effect(self, effect: Effect) -> None:
        match effect:
            case effects.CallAction(op, name):
                self._calls[op] = _Call(name)
                self._begin(op, "action", name)
            case effects.SetTimer(op, line=line):
                self._begin(op, "wait", f"timer at line {line}" if line else "timer")
            case effects.CancelOp(op) if op not in self._calls:
                self._close(op)
            case effects.Print(text):
                self._mark("print", "print").detail = text
            case effects.Restart():
                self._mark("event", "starts again")

    def _control(self, verb: str) -> None:
        if verb == "suspend":
            self._begin(_SUSPENSION, "suspended", "suspended")
        elif verb == "resume":
            self._close(_SUSPENSION)
        else:
            self._mark("event", verb)
        while verb == "redrive" and self._parked:
            op, attempt = self._parked.popitem()
            self._close(op)
            self._begin(op, "action", f"{self._calls[op].name}, attempt {attempt + 1}")

    def _retry(self, op: int, attempt: int, failure: Failure, due: int | None) -> None:
        call = self._calls[op]
        self._close(op, failure.kind, _why(failure))
        if due is None:
            self._parked[op] = attempt
            self._begin(op, "retry", f"{call.name}, parked until a redrive")
        else:
            # The next attempt's start is not journaled, but it is known.
            call.pause = self._add(Span("retry", f"{call.name}, backing off", self._now, due))
            self._begin(op, "action", f"{call.name}, attempt {attempt + 1}").start = due

    def _resolve(self, op: int, failure: Failure | None) -> None:
        self._parked.pop(op, None)
        call, attempt = self._calls.pop(op, None), self._open.get(op)
        if call and call.pause and attempt and attempt.start > self._now:  # ended while backing off
            self._open[op] = call.pause
            if attempt in self.spans:
                self.spans.remove(attempt)
                self.count -= 1
        self._close(op, failure.kind if failure else "", _why(failure))

    def _close_waits(self) -> None:
        for op, span in list(self._open.items()):
            if span.kind in ("wait", "suspended"):
                self._close(op)

    def _close(self, op: int, outcome: str = "", detail: str = "") -> None:
        if (span := self._open.pop(op, None)) is not None:
            span.end, span.outcome = max(self._now, span.start), outcome
            span.detail = detail or span.detail

    def _begin(self, op: int, kind: str, label: str) -> Span:
        self._open[op] = span = self._add(Span(kind, label, self._now))
        return span

    def _mark(self, kind: str, label: str) -> Span:
        return self._add(Span(kind, label, self._now, self._now))

    def _add(self, span: Span) -> Span:
        self.spans.append(span)
        self.count += 1
        return span


def _why(failure: Failure | None) -> str:
    return "" if failure is None else f"{failure.type}: {failure.message}"
