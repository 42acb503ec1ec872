"""The `scale` suite: what cuebook must reach when things are large, or idle."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cuebook.bench.measuring import scaled
from cuebook.bench.report import units
from cuebook.bench.report.model import Bar, Column, Findings, Panel, Row, Table
from cuebook.bench.resources import KNOWS_MEMORY
from cuebook.bench.suites import scale_trials, starlark_trials
from cuebook.bench.suites.selection import Selection, selected
from cuebook.bench.trials import Measurement, Trial

_TIMEOUT_S = 1800
_WIDTHS = (1_000, 10_000, 100_000)


class Check(NamedTuple):
    """A figure to show. One with neither bound is there to explain the others."""

    figure: str
    title: str
    show: Callable[[float], str]
    at_most: float | None = None
    at_least: float | None = None


class Case(NamedTuple):
    trials: Callable[[float], list[Trial]]
    label: str
    """Formatted with a trial's arguments."""
    checks: Sequence[Check]


def _trial(function: Any, needs_memory: bool = False, **arguments: object) -> Trial:
    missing = ["Linux's /proc"] if needs_memory and not KNOWS_MEMORY else []
    return Trial(function, arguments, missing, timeout_s=_TIMEOUT_S)


def _at_each_width(function: Any) -> Callable[[float], list[Trial]]:
    return lambda size: [_trial(function, children=scaled(width, size)) for width in _WIDTHS]


_PER_CHILD = Check("child_s", "time per child", units.duration)
_EVENNESS = Check("evenness", "most time per child over least", units.times, at_most=1.5)
_TREE_CHECKS = (_PER_CHILD, Check("p99_s", "p99 of a small workflow", units.duration, at_most=0.1))

CASES = {
    "fan-out": Case(_at_each_width(scale_trials.fan_out), "Fan-out of {children:,}", _TREE_CHECKS),
    "cancel": Case(_at_each_width(scale_trials.cancel), "Cancelling {children:,}", _TREE_CHECKS),
    "parked": Case(
        lambda size: [_trial(scale_trials.parked, True, workflows=scaled(1_000_000, size))],
        "{workflows:,} parked workflows",
        [
            Check("starts_per_s", "starts a second", units.count),
            Check("anonymous_bytes", "anonymous memory", units.space, at_most=300e6),
            Check("disk_each_bytes", "disk for each", units.space, at_most=1500),
            Check("open_s", "open, and finish one", units.duration, at_most=1),
        ],
    ),
    "replay": Case(
        lambda size: [_trial(scale_trials.replay, workflows=scaled(200, size))],
        "Replay of {workflows:,} workflows",
        [
            Check("messages_per_s", "messages a second", units.count, at_least=100_000),
            Check("times_live", "against the live rate", units.times, at_least=3),
        ],
    ),
    "starlark": Case(
        lambda size: [
            _trial(starlark_trials.interpret, program=program, loops=scaled(100_000, size))
            for program in starlark_trials.PROGRAMS
        ],
        "Starlark {program}",
        [Check("times_python", "time against CPython", units.times, at_most=5)],
    ),
    "compile": Case(
        lambda size: [_trial(starlark_trials.compile_source, lines=scaled(2000, size))],
        "Compiling {lines:,} lines",
        [
            Check("first_s", "first run", units.duration, at_most=0.5),
            Check("again_s", "next run", units.duration, at_most=0.05),
        ],
    ),
    "idle": Case(
        lambda size: [_trial(scale_trials.idle, seconds=5 * size)],
        "Idle",
        [
            Check("core_share", "share of a core", units.percent, at_most=0.01),
            Check("import_s", "import cuebook.actors", units.duration, at_most=0.15),
            Check("import_system_s", "import ActorSystem from it", units.duration, at_most=0.15),
        ],
    ),
}

_COLUMNS = (
    Column("case", "Case"),
    Column("title", "Figure"),
    Column("shown", "Measured", str),
    Column("spread", "Spread", units.percent),
    Column("must_reach", "Must reach"),
    Column("verdict", "Verdict"),
)


def plan(selection: Selection) -> list[Trial]:
    chosen = (case for name, case in CASES.items() if selected(name, selection.workloads))
    return [trial for case in chosen for trial in case.trials(selection.size)]


def report(measurements: Sequence[Measurement]) -> Findings:
    rows: list[Row] = []
    bars: list[Bar] = []
    for name, case in CASES.items():
        function = case.trials(1)[0].function
        group = [each for each in measurements if each.trial.function is function]
        rows += [{"workload": name} | row for each in group for row in _rows(case, each)]
        costs = [cost for each in group if (cost := each.median(_PER_CHILD.figure))]
        if len(costs) == len(_WIDTHS):
            evenness = _row(_EVENNESS, max(costs) / min(costs))
            rows.append({"workload": name, "case": "All three sizes"} | evenness)
            bars += [
                Bar(_label(case, each), each.values(_PER_CHILD.figure), units.duration(cost), True)
                for each, cost in zip(group, costs, strict=True)
            ]
    notes = [f"{each.trial}, {each.problem}" for each in measurements if each.problem]
    panels = [Panel("Time per child: shorter is better", bars)] if bars else []
    return Findings([Table("thresholds", "Scale", _COLUMNS, rows, notes)], panels)


def _label(case: Case, measurement: Measurement) -> str:
    return case.label.format_map(measurement.trial.arguments)


def _rows(case: Case, measurement: Measurement) -> Iterator[Row]:
    for check in case.checks:
        row = {"case": _label(case, measurement)} | _row(check, measurement.median(check.figure))
        row["spread"] = measurement.spread(check.figure)
        yield row | ({"verdict": measurement.status} if measurement.problem else {})


def _row(check: Check, value: float | None) -> Row:
    must_reach = met = None
    if check.at_most is not None:
        must_reach, met = f"at most {check.show(check.at_most)}", (value or 0) <= check.at_most
    elif check.at_least is not None:
        must_reach, met = f"at least {check.show(check.at_least)}", (value or 0) >= check.at_least
    return {
        "figure": check.figure,
        "title": check.title,
        "value": value,
        "shown": None if value is None else check.show(value),
        "at_most": check.at_most,
        "at_least": check.at_least,
        "must_reach": must_reach,
        "verdict": None if met is None or value is None else "met" if met else "missed",
    }
