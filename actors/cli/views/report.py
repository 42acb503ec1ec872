"""`cuebook report`: a timeline as one HTML file.

The page has no script and loads nothing, and its content security policy says so. Every actor is
one row, which opens into a table of its spans, and the filter is a checkbox that CSS reads.
"""

import html
import re
import sys
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from cuebook.actors.api.info import Info, as_datetime
from cuebook.actors.cli.inspection.timeline import MOST_ACTORS, Span, Timeline, Track
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.values import counted, duration_text, shortened, time_text
from cuebook.actors.cli.views.actors import situation
from cuebook.actors.kernel.requests import summarise
from cuebook.journal.outcomes import Status

_TICKS = 5
_MOST_LANES = 6
_MOST_LINKED = 10
_DEEPEST_INDENT = 12
_LONGEST_DETAIL = 400
_LEGEND = {
    "action": "action",
    "action failed": "failed attempt",
    "retry": "back-off or parked",
    "wait": "timer",
    "suspended": "suspended",
    "abort": "cancelling",
    "event": "event",
    "print": "print",
}


def write_report(timeline: Timeline, output: str | None, as_json: bool) -> None:
    page = "\n".join(_Page(timeline).lines()).encode("ascii", "xmlcharrefreplace").decode()
    if output == "-":
        sys.stdout.write(page)
        return
    key = timeline.tracks[0].head.key
    path = Path(output or re.sub(r"[^\w-]+", "_", key).lstrip("_-")[:60] + "-report.html")
    path.write_text(page, encoding="ascii")
    if as_json:
        terminal.say_json({"key": key, "path": str(path), "actors": len(timeline.tracks)})
    else:
        terminal.say(str(path))


def _text(text: str) -> str:
    return html.escape("\n".join(map(terminal.plain, text.split("\n"))))


class _Page:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._top = timeline.tracks[0].head
        self._infos = [Info(summarise(track.head)) for track in timeline.tracks]
        self._start = self._top.created
        self._recorded_ns = max(track.head.time for track in timeline.tracks) - self._start
        # What is still open runs on into a margin.
        self._length_ns = max(self._recorded_ns, 1) * 1.03

    def lines(self) -> Iterator[str]:
        yield '<!doctype html><html lang="en"><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
        yield '<meta http-equiv="Content-Security-Policy"'
        yield """ content="default-src 'none'; style-src 'unsafe-inline'">"""
        yield f"<title>{_text(self._top.key)}: cuebook report</title>"
        yield f"<style>{files(__package__).joinpath('report.css').read_text('utf-8')}</style>"
        yield from self._header()
        yield '<main><div class="axis"><span>actor</span><span>status</span><div class="lanes">'
        for tick in range(_TICKS):
            offset = self._length_ns * tick / _TICKS
            yield f'<b style="left:{100 * tick / _TICKS}%">{duration_text(offset / 1e9)}</b>'
        yield "</div></div>"
        for track, info in zip(self._timeline.tracks, self._infos, strict=True):
            yield from self._row(track, info)
        yield "</main></html>\n"

    def _header(self) -> Iterator[str]:
        top, tracks = self._infos[0], self._timeline.tracks
        yield f"<header><h1>{_text(top.key)} {_badge(top.status)}</h1>"
        recorded = duration_text(max(self._recorded_ns, 0) / 1e9)
        facts = [top.name, f"namespace {top.namespace}", f"started {time_text(top.started)}"]
        facts += [f"{recorded} to the last message", *map("=".join, top.annotations.items())]
        yield f'<p class="facts">{_text(" · ".join(facts))}</p><p>{_text(situation(top))}</p>'
        counts = Counter(info.status for info in self._infos)
        by_status = (f"{count:,} {_badge(status)}" for status, count in sorted(counts.items()))
        yield f"<p>{counted(len(tracks), 'actor')}: {', '.join(by_status)}</p>"
        if self._timeline.is_cut:
            yield f"<p>Only the first {MOST_ACTORS:,} actors of the tree are shown.</p>"
        failed = [each for each in self._infos[1:] if each.status in ("FAILED", "TIMED_OUT")]
        yield "<ul>"
        for info in failed[:_MOST_LINKED]:
            link = f'<a href="#a{info.summary.id}">{_text(_label(info))}</a>'
            yield f"<li>{link} {_badge(info.status)} {_text(situation(info))}</li>"
        yield '</ul><p class="legend">'
        yield from (f'<span><i class="{kind}"></i>{name}</span>' for kind, name in _LEGEND.items())
        yield '<label><input type="checkbox" id="trouble"> hide those that went well</label>'
        yield "</p></header>"

    def _row(self, track: Track, info: Info) -> Iterator[str]:
        head = track.head
        went_well = info.status == Status.DONE and not any(span.outcome for span in track.spans)
        depth = min(head.depth - self._top.depth, _DEEPEST_INDENT)
        lanes = _lanes(track.spans)
        yield f'<details id="a{head.id}" class="{"well" * (went_well and depth > 0)}"><summary>'
        yield f'<span style="padding-left:{depth}em">{_text(_label(info))}</span>'
        yield f"<span>{_badge(info.status)}</span>"
        yield f'<div class="lanes" style="--lanes:{max(lanes, default=0) + 1}">'
        yield f'<i class="life" style="{self._extent(head.created, head.ended)}"></i>'
        for span, lane in zip(track.spans, lanes, strict=True):
            style = f"{self._extent(span.start, span.end)};--lane:{lane}"
            title = _text(f"{span.label}, {_took(span)}")
            look = _text(f"{span.kind} {span.outcome}")
            yield f'<i class="{look}" style="{style}" title="{title}"></i>'
        state = "" if info.error else situation(info)
        yield f"</div></summary><p><code>{_text(info.key)}</code> {_text(state)}</p>"
        yield from (
            f"<pre>{_text(each)}</pre>" for each in [info.error, *info.cleanup_errors] if each
        )
        if track.omitted:
            yield f"<p>{counted(track.omitted, 'earlier span')} left out: see cuebook history.</p>"
        yield f"<table>{''.join(map(_table_row, track.spans))}</table></details>"

    def _extent(self, start: int, end: int | None) -> str:
        left = min(max(100 * (start - self._start) / self._length_ns, 0), 100)
        right = 100 if end is None else min(100 * (end - self._start) / self._length_ns, 100)
        return f"left:{left:.3f}%;width:{max(right - left, 0):.3f}%"


def _label(info: Info) -> str:
    if info.parent is None:
        return info.name
    own_name = info.summary.entry or info.name
    return f"#{info.summary.parent_op} {own_name}{' (detached)' * info.detached}"


def _badge(status: Status) -> str:
    return f'<b class="status {status}">{status}</b>'


def _took(span: Span) -> str:
    return "still open" if span.end is None else duration_text((span.end - span.start) / 1e9)


def _table_row(span: Span) -> str:
    began = time_text(as_datetime(span.start), "milliseconds")
    took = "" if span.kind in ("event", "print") else _took(span)
    cells = began, took, span.label, span.outcome, shortened(span.detail, _LONGEST_DETAIL)
    return "<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in cells) + "</tr>"


def _lanes(spans: list[Span]) -> list[int]:
    """Spans that overlap get lanes of their own, as far as those go."""
    busy_until: list[float] = [0] * _MOST_LANES
    lanes = []
    for span in spans:
        free = (lane for lane, until in enumerate(busy_until) if until <= span.start)
        lanes.append(lane := 0 if span.end == span.start else next(free, _MOST_LANES - 1))
        busy_until[lane] = max(busy_until[lane], span.end or float("inf"))
    return lanes
