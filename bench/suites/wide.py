"""The `wide` suite: every feature through every interface, small and large.

A gap is a cost per item divided by the one that it should be close to: the large size by the small
one, or an interface by blocking calls.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from cuebook.bench.measuring import Figures, expect, scaled, timed
from cuebook.bench.report import units
from cuebook.bench.report.model import Bar, Column, Findings, Panel, Row, Table, ratio
from cuebook.bench.suites.features import FEATURES, Feature
from cuebook.bench.suites.interfaces import INTERFACES, all_at_once, own
from cuebook.bench.suites.selection import Selection, selected
from cuebook.bench.trials import Measurement, Trial

_BASELINE = "blocking"
_WARM_UP_ITEMS = 2
_COMMANDS = 3
_GAPS_SHOWN = 12
_NOTES = (
    "Each cell is the time for one item, at the small size and then at the large one.",
    "The busy thread spins in Python beside blocking calls, at the small size.",
    "The CLI's times include starting Python, so its gap to blocking calls counts only what the "
    "large size adds. For starts and channels it takes a command for each item, so it runs only a "
    "few, and they count as no gap.",
)


def plan(selection: Selection) -> list[Trial]:
    return [
        Trial(cost, {"feature": name, "interface": interface, "n": n}, timeout_s=120)
        for name, feature in FEATURES.items()
        for interface in INTERFACES
        if selected(name, selection.workloads) and selected(interface, selection.interfaces)
        for n in _sizes(feature, interface, selection.size)
    ]


def cost(directory: Path, feature: str, interface: str, n: int) -> Figures:
    chosen, through, store = FEATURES[feature], INTERFACES[interface], directory / "store"
    on_ended_roots = chosen.operation in ("list", "purge")
    chart = chosen.source(n) if on_ended_roots or chosen.operation == "chart" else None
    if on_ended_roots:
        with own(store, chart) as system:
            starts = (partial(system.start_machine, "bench", key=str(key)) for key in range(n))
            all_at_once(run.result for run in all_at_once(starts))
    with through.open(store, chart) as driver:
        run = partial(getattr(driver, chosen.operation), chosen)
        if not on_ended_roots and interface != "cli":
            run(_WARM_UP_ITEMS)
        with through.during():
            result, seconds = timed(partial(run, n))
    expect(feature, result, chosen.answer(n))
    if chosen.operation == "purge":
        with own(store, None) as system:
            expect("the roots left", list(system.list()), [])
    return {"item_s": seconds / n}


def report(measurements: Sequence[Measurement]) -> Findings:
    cells: dict[str, dict[str, list[Measurement]]] = {}
    for each in measurements:
        arguments = each.trial.arguments
        cells.setdefault(arguments["feature"], {}).setdefault(arguments["interface"], []).append(
            each
        )
    rows, gaps = [], []
    for name, by_interface in cells.items():
        costs = {key: [*map(_cost, sizes)] for key, sizes in by_interface.items()}
        own_gaps = list(_gaps(name, by_interface))
        gaps += own_gaps
        sizes = max(by_interface.values(), key=len)
        rows.append(
            {
                "feature": name,
                "item": FEATURES[name].item,
                "sizes": [each.trial.arguments["n"] for each in sizes],
                **costs,
                "worst_gap": max((gap["gap"] for gap in own_gaps), default=None),
            }
        )
    gaps = sorted(gaps, key=lambda gap: -gap["gap"])[:_GAPS_SHOWN]
    problems = [f"{each.trial}, {each.problem}" for each in measurements if each.problem]
    bars = [Bar(f"{g['feature']}: {g['what']}", [g["gap"]], units.times(g["gap"])) for g in gaps]
    return Findings(
        [
            Table("costs", "Cost of each feature", _cost_columns(rows), rows, [*_NOTES, *problems]),
            Table("gaps", "The worst gaps", _GAP_COLUMNS, gaps),
        ],
        [Panel("The worst gaps: shorter is better", bars)] if bars else [],
    )


_GAP_COLUMNS = (
    Column("feature", "Feature"),
    Column("what", "Compared"),
    Column("cost_s", "Cost", units.duration),
    Column("against_s", "Against", units.duration),
    Column("gap", "Gap", units.times),
)


def _cost_columns(rows: Sequence[Row]) -> list[Column]:
    def costs(seconds: Sequence[float | None]) -> str:
        return " / ".join("failed" if each is None else units.duration(each) for each in seconds)

    used = [name for name in INTERFACES if any(name in row for row in rows)]
    return [
        Column("feature", "Feature"),
        Column("item", "Item"),
        Column("sizes", "Sizes", lambda sizes: " / ".join(map(units.count, sizes))),
        *(Column(name, INTERFACES[name].title, costs) for name in used),
        Column("worst_gap", "Worst gap", units.times),
    ]


def _sizes(feature: Feature, interface: str, size: float) -> list[int]:
    if not hasattr(INTERFACES[interface].driver, feature.operation):
        return []
    if _is_a_command_each(feature, interface):
        return [_COMMANDS]
    sizes = feature.sizes[:1] if interface == "busy" else feature.sizes
    return [scaled(n, size) for n in sizes]


def _is_a_command_each(feature: Feature, interface: str) -> bool:
    return interface == "cli" and feature.operation in ("starts", "channel")


def _gaps(feature: str, by_interface: dict[str, list[Measurement]]) -> Iterator[Row]:
    baseline = by_interface.get(_BASELINE)
    for interface, sizes in by_interface.items():
        if _is_a_command_each(FEATURES[feature], interface):
            continue
        title, pairs = INTERFACES[interface].title, {}
        if len(sizes) > 1:
            pairs[f"{title}, large over small"] = _cost(sizes[1]), _cost(sizes[0])
        if baseline and interface != _BASELINE:
            ours = _added_cost(*sizes) if interface == "cli" else _cost(sizes[-1])
            pairs[f"{title} over blocking"] = ours, _cost(baseline[len(sizes) - 1])
        for what, (cost_s, against_s) in pairs.items():
            if (gap := ratio(cost_s, against_s)) and gap > 0:
                costs = {"cost_s": cost_s, "against_s": against_s}
                yield {"feature": feature, "what": what, **costs, "gap": gap}


def _cost(measurement: Measurement) -> float | None:
    return measurement.median("item_s")


def _added_cost(small: Measurement, large: Measurement) -> float | None:
    """Of each item that the large size adds, which leaves out what both pay once."""
    few, many = small.trial.arguments["n"], large.trial.arguments["n"]
    if (each_of_few := _cost(small)) is None or (each_of_many := _cost(large)) is None:
        return None
    return ratio(each_of_many * many - each_of_few * few, many - few)
