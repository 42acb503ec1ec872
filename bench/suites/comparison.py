"""The `peers` and `ray` suites: the same workloads on several engines, side by side."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from cuebook.bench.engines.catalogue import (
    CUEBOOK,
    CUEBOOK_ON_RAY,
    ENGINES,
    PEERS,
    Engine,
    version_of,
)
from cuebook.bench.engines.running import trial_of
from cuebook.bench.report import units
from cuebook.bench.report.model import Bar, Column, Findings, Panel, Row, Table, ratio
from cuebook.bench.suites.selection import Selection, selected
from cuebook.bench.trials import Measurement, Trial
from cuebook.bench.workloads import COMPARED, COMPUTE, ORDERS, WORKLOADS, Workload

_RATE = "items_per_s"
_NO_DISK = "harel-memory"

_VERDICT_COLUMNS = (
    Column("title", "Workload"),
    Column("rate", "Per second", units.count),
    Column("against", "Against"),
    Column("against_rate", "Its rate", units.count),
    Column("ratio", "Ratio", units.times),
    Column("floor", "Floor", units.times),
    Column("target", "Target", units.times),
    Column("verdict", "Verdict"),
)
_DETAIL_COLUMNS = (
    Column("workload", "Workload"),
    Column("title", "Engine"),
    Column("items", "Items", units.count),
    Column(_RATE, "Per second", units.count),
    Column("spread", "Spread", units.percent),
    Column("p50_s", "p50", units.duration),
    Column("p99_s", "p99", units.duration),
    Column("memory_bytes", "Memory", units.space),
    Column("disk_bytes", "Disk", units.space),
    Column("status", "Status"),
)


def plan_peers(selection: Selection) -> list[Trial]:
    peers = [peer for peer in PEERS if selected(peer.name, selection.peers)]
    return _plan(COMPARED, [CUEBOOK, *peers], selection)


def plan_ray(selection: Selection) -> list[Trial]:
    return _plan([COMPUTE, *COMPARED], [CUEBOOK_ON_RAY, CUEBOOK], selection)


def report_peers(measurements: Sequence[Measurement]) -> Findings:
    verdicts = []
    for workload, (ours, *peers) in _by_workload(measurements):
        syncing = [peer for peer in peers if _engine(peer).syncs and peer.rounds]
        fastest = max(syncing, key=lambda peer: peer.median(_RATE) or 0, default=None)
        verdicts.append(_verdict(workload, ours, fastest, workload.floor, workload.target))
        for peer in peers:
            if workload is ORDERS and _engine(peer).name == _NO_DISK and peer.rounds:
                verdicts.append(_verdict(workload, ours, peer, None, 1))
    return _findings("cuebook against the fastest peer that syncs", verdicts, measurements)


def report_ray(measurements: Sequence[Measurement]) -> Findings:
    verdicts = [
        _verdict(workload, sharded, local, None, workload.target if workload is COMPUTE else None)
        for workload, (sharded, local) in _by_workload(measurements)
    ]
    return _findings("Two shards on Ray against one local shard", verdicts, measurements)


def _plan(
    workloads: Iterable[Workload], engines: Sequence[Engine], selection: Selection
) -> list[Trial]:
    """For each workload, the first engine is the one that is judged."""
    return [
        trial_of(engine, workload, selection.size)
        for workload in workloads
        for engine in engines
        if selected(workload.name, selection.workloads) and workload.name in engine.sizes
    ]


def _by_workload(measurements: Iterable[Measurement]) -> list[tuple[Workload, list[Measurement]]]:
    groups = groupby(measurements, lambda each: each.trial.arguments["workload"])
    return [(WORKLOADS[name], list(group)) for name, group in groups]


def _engine(measurement: Measurement) -> Engine:
    return ENGINES[measurement.trial.arguments["engine"]]


def _verdict(
    workload: Workload,
    ours: Measurement,
    other: Measurement | None,
    floor: float | None,
    target: float | None,
) -> Row:
    other_rate = other.median(_RATE) if other else None
    lead = ratio(ours.median(_RATE), other_rate)
    verdict: str | None
    if lead is None:
        verdict = "no peer ran" if ours.rounds else ours.status
    elif target is None:
        verdict = None
    elif lead >= target:
        verdict = "target met"
    elif floor is None:
        verdict = "below target"
    else:
        verdict = "floor met" if lead >= floor else "below floor"
    return {
        "workload": workload.name,
        "title": workload.title,
        "rate": ours.median(_RATE),
        "against": _engine(other).title if other else None,
        "against_rate": other_rate,
        "ratio": lead,
        "floor": floor,
        "target": target,
        "verdict": verdict,
    }


def _findings(title: str, verdicts: list[Row], measurements: Sequence[Measurement]) -> Findings:
    details = [_details(measurement) for measurement in measurements]
    notes = dict.fromkeys(map(_note, measurements))
    return Findings(
        [
            Table("verdicts", title, _VERDICT_COLUMNS, verdicts),
            Table("engines", "Each engine", _DETAIL_COLUMNS, details, list(notes)),
        ],
        [_panel(workload, group) for workload, group in _by_workload(measurements)],
    )


def _details(measurement: Measurement) -> Row:
    figures = ("items", _RATE, "p50_s", "p99_s", "memory_bytes", "disk_bytes")
    return {
        "workload": measurement.trial.arguments["workload"],
        "engine": _engine(measurement).name,
        "title": _engine(measurement).title,
        "status": measurement.status,
        "spread": measurement.spread(_RATE),
        **{figure: measurement.median(figure) for figure in figures},
    }


def _note(measurement: Measurement) -> str:
    engine = _engine(measurement)
    if measurement.problem:
        return f"{engine.title}, {measurement.problem}"
    package = engine.packages[0]
    return f"{engine.title} ({package} {version_of(package)}): {engine.settings}"


def _panel(workload: Workload, measurements: Sequence[Measurement]) -> Panel:
    bars = [
        Bar(
            _engine(each).title + ("" if _engine(each).syncs else " (not durable)"),
            each.values(_RATE),
            units.count(rate) if (rate := each.median(_RATE)) else each.status,
            stands_out=each is measurements[0],
        )
        for each in sorted(measurements, key=lambda each: -(each.median(_RATE) or 0))
    ]
    return Panel(f"{workload.title}: {workload.unit} a second", bars)
