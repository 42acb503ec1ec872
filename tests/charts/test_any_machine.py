"""What must hold for generated machines that use everything at once, at any depth."""

import os
from typing import get_args

import pytest
from msgspec.structs import astuple

from cuebook import actors
from cuebook.actors.api.linker import load_program
from cuebook.actors.kernel import requests
from cuebook.journal.entries import unpack_entry
from cuebook.journal.messages import Message, Start
from cuebook.journal.outcomes import ENDINGS
from cuebook.journal.packing import pack
from tests.charts.random_charts import ChartWriter, Player, next_move

SEEDS = range(*map(int, os.environ.get("CHART_SEEDS", "0:24").split(":")))


def tree(store):
    found = [store.ask(requests.Find("default", "root"))]
    for summary in found:
        after = 0
        while after is not None:
            page, after = store.ask(requests.ListChildren(summary.id, None, after))
            found += page
    return found


def assert_snapshots_change_nothing(store, summary):
    """Replay, and swap the behaviour for its snapshot whenever it gives one."""
    history = []
    while page := store.ask(requests.ReadHistory(summary.id, len(history))):
        history += page
    for recorded in history:
        time, message, effects = astuple(unpack_entry(recorded))
        if isinstance(message, Start):
            program = load_program(store.ask(requests.ReadCode(message.code)))
            behaviour = program.behaviour()
        if isinstance(message, get_args(Message)):
            assert pack(behaviour.handle(message, time)) == pack(effects)
            if (snapshot := behaviour.snapshot()) is not None:
                view, behaviour = behaviour.view(), program.behaviour(snapshot)
                assert behaviour.view() == view


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_tree_settles_leaves_no_orphan_and_replays(seed):
    writer = ChartWriter(seed, wild=True)
    store = actors.DictStore(limits=actors.Limits(resident_bytes=1 if seed % 2 else 1 << 26))
    policy = "fail" if seed % 3 else "raise"
    player = Player(actors, writer.source, store, on_action_error=policy)
    with player.runner:
        state = player.play("create")
        if state is None:  # Its start was dropped.
            assert policy == "raise"
            return
        for number in range(30):
            state = player.play(*next_move(writer, state, number))
            summaries = {summary.key: summary for summary in tree(store)}
            for summary in summaries.values():
                assert summary.status != "CANCELLING"
                assert "cannot be run" not in (summary.waiting_for or "")
                if summary.parent_key and summaries[summary.parent_key].status in ENDINGS:
                    assert summary.status in ENDINGS
        for summary in summaries.values():
            assert_snapshots_change_nothing(store, summary)
