"""Plays generated machines on both cuebook and harel. `CHART_SEEDS=0:5000` plays more of them."""

import os

import harel
import pytest

from cuebook import actors
from tests.charts.random_charts import ChartWriter, Player, next_move

SEEDS = range(*map(int, os.environ.get("CHART_SEEDS", "0:12").split(":")))
RUNS = 4  # for each machine, since harel is slow to build one
MOVES = 30


def timers_collide(writer, player):
    """harel fires timers that are due together in another order, and even stale ones."""
    owners = [execution for execution, _, _ in player.store.due_timers(player.now + 1)]
    return len(owners) > 1 and (writer.children != "fan-out" or "root" in owners)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_machine_runs_as_it_does_on_harel(seed):
    writer = ChartWriter(seed)
    ours, theirs = Player(actors, writer.source), Player(harel, writer.source)
    for run in range(RUNS):
        if run:
            ours.use(actors.DictStore())
            theirs.use(harel.DictStore())
        moves = [("create",)]
        with ours.runner:
            while len(moves) <= MOVES:
                if moves[-1] == ("tick",) and timers_collide(writer, theirs):
                    break
                expected = theirs.play(*moves[-1])
                assert ours.play(*moves[-1]) == expected, f"{moves}\n{writer.source}"
                moves.append(next_move(writer, expected, len(moves)))
