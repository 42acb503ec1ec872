import json
import os
import socket
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from cuebook.bench import command

SVG = "{http://www.w3.org/2000/svg}"

LYING_PEER = """
from types import SimpleNamespace as Event

SqliteStore = str

def definition_from_dsl(text):
    return Event(id=text)

class DurableRunner:
    def __init__(self, *args, **kwargs): ...
    def create(self, *args):
        return Event(id="order", outcome="failed")
    process = create
"""


@pytest.fixture
def fake_harel(tmp_path):
    """Takes the source of a stand-in for harel, and gives the PYTHONPATH that has it."""

    def write(source):
        (tmp_path / "harel.py").write_text(source)
        return tmp_path

    return write


def tables(run, suite="peers"):
    return json.loads(run.stdout)["suites"][suite]["tables"]


def by_engine(run):
    return {row["engine"]: row for row in tables(run)["engines"]}


def test_a_comparison_is_written_as_json_markdown_and_svg(bench, tmp_path, scratch):
    run = bench("-w", "order", "-p", "harel", "--rounds", "2", "--json", "-o", tmp_path / "out")

    assert run.returncode == 0, run.stderr
    assert json.loads((tmp_path / "out/bench.json").read_text()) == json.loads(run.stdout)
    ours, theirs = by_engine(run).values()
    for row in (ours, theirs):
        assert row["status"] == "ok"
        assert None not in row.values()
    [verdict] = tables(run)["verdicts"]
    assert verdict["ratio"] == ours["items_per_s"] / theirs["items_per_s"]
    assert [line.split()[-2] for line in run.stderr.splitlines()] == [
        *("cuebook", "harel"),
        *("harel", "cuebook"),
    ]
    assert "| Two-region order, one caller |" in (tmp_path / "out/bench.md").read_text()
    chart = ElementTree.parse(tmp_path / "out/bench.svg").getroot()
    assert {"cuebook", "harel on SQLite"} <= {text.text for text in chart.iter(f"{SVG}text")}
    assert {node.tag.removeprefix(SVG) for node in chart} == {"title", "rect", "line", "text"}
    assert list(scratch.iterdir()) == []


def test_a_wrong_result_fails_the_run_and_gets_no_figures(bench, fake_harel):
    run = bench("-w", "order", "-p", "harel", "--json", PYTHONPATH=fake_harel(LYING_PEER))

    assert run.returncode == 1
    assert json.loads(run.stdout)["ok"] is False
    assert by_engine(run)["harel"]["status"] == "wrong"
    assert by_engine(run)["harel"]["items_per_s"] is None
    assert tables(run)["verdicts"][0]["ratio"] is None
    assert "got 'failed', want 'success'" in run.stderr


def test_a_missing_peer_is_reported_and_is_no_failure(bench, tmp_path):
    run = bench("-w", "sequence", "-p", "restate", PATH=tmp_path)

    assert run.returncode == 0, run.stderr
    assert "Restate, missing: " in run.stdout
    assert "the program restate-server" in " ".join(run.stdout.split())
    assert "no peer ran" in run.stdout


def test_stopping_the_command_stops_its_trial_and_removes_the_data(
    start_bench, fake_harel, scratch
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stuck = f"import socket; socket.create_connection({listener.getsockname()}).recv(1)"
        process = start_bench("-w", "order", "-p", "harel", PYTHONPATH=fake_harel(stuck))
        with listener.accept()[0] as trial:
            process.terminate()
            process.communicate()
            assert trial.recv(1) == b""
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--suite", "quick"], "want one of peers, scale, wide, ray, all"),
        (["--peer", "harle"], "--peer: got 'harle'"),
        (["--suite", "scale", "-w", "order"], "--workload: got 'order'"),
        (["-w", "poll", "-i", "runner"], "select no trial"),
        (["--size", "nan"], "--size: got nan"),
        (["--json", "--markdown"], "either --markdown or --json"),
        (["--scratch", os.devnull], "is not a directory"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(arguments, complaint):
    run = CliRunner().invoke(command.bench, arguments)

    assert (run.exit_code, run.stdout) == (2, "")
    assert complaint in run.stderr
    assert "round 1" not in run.stderr
