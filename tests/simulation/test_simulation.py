import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cuebook.actors.kernel.shard import Shard
from cuebook.dsl.chart.steps import Stepper
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.scheduler import Scheduler
from tests.simulation.application import SEEDS_PER_APPLICATION
from tests.simulation.planted import BUGS, planted
from tests.simulation.simulation import simulate

ROOT = Path(__file__).parents[2]
HOLDERS = (Shard, Scheduler, Fiber, Stepper)
FIRST_SEEDS = range(0, 1000, SEEDS_PER_APPLICATION)


def simulate_from(first, count):
    for seed in range(first, first + count):
        simulate(seed)


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_every_promise_is_kept_under_faults(first):
    simulate_from(first, SEEDS_PER_APPLICATION)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(141394, id="a commit that abandons an action lands and still raises"),
        pytest.param(103306, id="and its actor is then purged"),
        pytest.param(196869, id="a recovered action is cancelled in the turn that fails"),
        pytest.param(124913, id="a reset overtakes the report of a child that could not start"),
    ],
)
def test_promises_are_kept_in_rare_races(seed):
    simulate(seed)


def test_nothing_outlives_a_closed_shard():
    """Much is hidden from the collector, and a cycle through any of that would stay."""

    def survivors():
        gc.collect()
        return [sys.getrefcount(kind) for kind in HOLDERS]  # Each instance counts.

    simulate_from(0, 1)
    before = survivors()
    simulate_from(0, 100)
    assert all(now <= then for now, then in zip(survivors(), before, strict=True))


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_caught_and_its_seed_repeats_it(name):
    with planted(BUGS[name]):
        with pytest.raises(AssertionError, match=BUGS[name].caught_as) as caught:
            simulate_from(0, FIRST_SEEDS.stop)
        seed = int(re.search(r"tests.simulation --first (\d+) --count 1", str(caught.value))[1])
        with pytest.raises(AssertionError) as again:
            simulate(seed)

    assert str(again.value) == str(caught.value)
    simulate(seed)


def test_a_seed_gives_the_same_run_in_any_process():
    def trace(hash_seed, *seeds):
        done = subprocess.run(
            [sys.executable, "-m", "tests.simulation", "--trace", *seeds],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            cwd=ROOT,
            capture_output=True,
            text=True,
            check=True,
        )
        return re.findall(r"(?m)^seed \d+ journaled \w+$", done.stdout)

    expected = [f"seed {seed} journaled {simulate(seed).fingerprint()}" for seed in range(30)]

    assert trace("1", "--count", "30") == expected
    assert trace("2", "--first", "20", "--count", "10") == expected[20:]
