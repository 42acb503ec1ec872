"""Each trial runs here, at a tiny size, and its own checks say whether cuebook was right."""

import pytest

from cuebook.bench.engines.running import throughput
from cuebook.bench.measuring import WrongResult
from cuebook.bench.report.documents import as_markdown
from cuebook.bench.report.model import Report, Section
from cuebook.bench.suites import scale, wide
from cuebook.bench.suites.catalogue import SUITES
from cuebook.bench.suites.features import ACTIONS, FEATURES
from cuebook.bench.suites.selection import Selection
from cuebook.bench.trials import Measurement
from cuebook.bench.workloads import WORKLOADS


def findings(suite, selection, figures):
    """What the suite makes of the figures that `figures` makes up from each trial's arguments."""
    trials = SUITES[suite].plan(selection)
    return SUITES[suite].report([Measurement(t, rounds=[figures(**t.arguments)]) for t in trials])


@pytest.mark.parametrize("workload", WORKLOADS)
def test_cuebook_runs_each_workload(tmp_path, workload):
    assert throughput(tmp_path, workload, "cuebook", 0.005)["items"] >= 2


def test_harel_runs_the_children(tmp_path):
    assert throughput(tmp_path, "children", "harel", 0.001)["items"] == 5


@pytest.mark.parametrize("name", scale.CASES)
def test_each_scale_case_gives_the_figures_that_are_checked(tmp_path, name):
    for number, trial in enumerate(scale.plan(Selection(0.0002, [name]))):
        if trial.missing:
            pytest.skip(f"needs {trial.missing}")
        figures = trial.function(tmp_path / str(number), **trial.arguments)
        assert {check.figure for check in scale.CASES[name].checks} <= figures.keys()


@pytest.mark.parametrize(
    ("feature", "interface"),
    [
        *((feature, "futures") for feature in FEATURES),
        *(("channels", interface) for interface in ("blocking", "asyncio", "connect", "cli")),
        *((feature, "runner") for feature in ("chart-hooks", "chart-timers", "purge")),
        *((feature, "cli") for feature in ("secrets", "chart-hooks", "list", "purge")),
        ("list", "busy"),
    ],
)
def test_features_run_through_the_interfaces(tmp_path, feature, interface):
    assert "item_s" in wide.cost(tmp_path, feature, interface, 2)


def test_a_feature_that_answers_wrongly_is_caught(tmp_path, monkeypatch):
    monkeypatch.setitem(ACTIONS.actions, "echo", ACTIONS.actions["echo"]._replace(function=str))
    with pytest.raises(WrongResult, match=r"actions: got \['0', '1'\], want \[0, 1\]"):
        wide.cost(tmp_path, "actions", "blocking", 2)


@pytest.mark.parametrize(
    ("rate", "verdict"), [(1199, "below floor"), (1200, "floor met"), (2000, "target met")]
)
def test_the_ratio_is_against_the_fastest_peer_that_syncs(rate, verdict):
    rates = {"cuebook": rate, "harel": 50, "harel-memory": 1500, "restate": 100}
    found = findings(
        "peers",
        Selection(workloads=["orders"], peers=rates),
        lambda engine, **_: {"items_per_s": rates[engine]},
    )
    synced, in_memory = found.tables[0].rows
    assert (synced["against"], synced["ratio"]) == ("Restate", rate / 100)
    assert synced["verdict"] == verdict
    assert in_memory["verdict"] == ("target met" if rate > 1500 else "below target")


def test_a_scale_figure_past_its_threshold_is_missed():
    found = findings(
        "scale",
        Selection(workloads=["fan-out"]),
        lambda children: {"child_s": 2 if children > 10_000 else 1, "p99_s": children / 500_000},
    )
    verdicts = [(row["figure"], row["verdict"]) for row in found.tables[0].rows if row["verdict"]]
    assert verdicts == [*[("p99_s", "met")] * 2, ("p99_s", "missed"), ("evenness", "missed")]


def test_the_worst_gap_comes_first():
    costs = {("connect", 2000): 8, ("connect", 100): 2, ("cli", 3): 5000}
    found = findings(
        "wide",
        Selection(workloads=["channels"]),
        lambda feature, interface, n: {"item_s": costs.get((interface, n), 1)},
    )
    worst = [(gap["what"], gap["gap"]) for gap in found.tables[1].rows[:2]]
    assert worst == [("connect over blocking", 8), ("connect, large over small", 4)]


def test_starting_the_command_counts_as_no_gap():
    found = findings(
        "wide",
        Selection(workloads=["poll"], interfaces=["blocking", "cli"]),
        lambda feature, interface, n: {"item_s": 2 + 5000 / n if interface == "cli" else 1},
    )
    assert found.tables[0].rows[0]["worst_gap"] == 2


def test_an_error_stays_text_in_markdown():
    [trial] = SUITES["peers"].plan(Selection(workloads=["order"], peers=[]))
    failed = [Measurement(trial, "failed", "<b>|\n# x")]
    section = Section("peers", 1, failed, SUITES["peers"].report(failed))
    machine = dict.fromkeys(("cores", "processor", "system", "python", "sync_s"), 1)
    assert r"- cuebook, failed: \<b>\| # x" in as_markdown(Report(machine, 1, [section]))
