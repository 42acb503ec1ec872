import os
import socket
import time
from pathlib import Path

import pytest

from cuebook.bench.measuring import latency_figures, run_jobs
from cuebook.bench.trials import Trial, offline_prefix, run_rounds


def surroundings(directory):
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    return {"routes": len(routes), "network": os.stat("/proc/self/ns/net").st_ino}


def crash(directory):
    os._exit(7)


def hang(directory):
    time.sleep(600)


@pytest.fixture
def measure(scratch, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    offline_prefix.cache_clear()
    yield lambda trial: run_rounds([trial], 1, scratch, print)[0]
    offline_prefix.cache_clear()


def test_an_offline_trial_has_loopback_and_no_way_out(measure):
    if offline_prefix() is None:
        pytest.skip("no network namespace can be made here")
    [figures] = measure(Trial(surroundings, offline=True)).rounds
    assert figures["routes"] == 0
    assert figures["network"] != os.stat("/proc/self/ns/net").st_ino


def test_an_offline_trial_is_skipped_where_no_namespace_can_be_made(measure, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert measure(Trial(crash, offline=True)).status == "skipped"


def test_a_trial_that_dies_is_reported_as_failed(measure):
    assert measure(Trial(crash)).problem.startswith("failed: exit status 7")


def test_a_trial_that_hangs_is_stopped(measure):
    assert measure(Trial(hang, timeout_s=0.2)).problem == "failed: no answer within 0.2 s"


@pytest.mark.parametrize("in_flight", [1, 3])
def test_jobs_are_kept_in_flight_up_to_the_limit_and_answer_in_order(in_flight):
    running, counts = set(), []

    def job(number):
        running.add(number)
        for _ in range(10 - number):
            counts.append((yield running.__len__))
        running.remove(number)
        return number

    finished = run_jobs(map(job, range(8)), in_flight)
    assert [each.result for each in finished] == list(range(8))
    assert max(counts) == in_flight


def test_percentiles_are_by_nearest_rank():
    assert latency_figures(range(200, 0, -1)) == {"p50_s": 100, "p99_s": 198}
