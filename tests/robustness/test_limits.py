import threading

import pytest

from cuebook.actors import Channel
from cuebook.actors.kernel import shard, shard_actor
from cuebook.journal.stores import LmdbBackend
from tests.robustness.processes import call_elsewhere
from tests.robustness.refusals import refuse_all
from tests.support.shop import PATIENCE_S, until

SOONER_REACHED = {"steps": 500_000, "memory_bytes": 8 << 20, "held_mail": 1000, "tree_depth": 100}
MEASURER = """
def main(w, inbox, count):
    return [len(gather(inbox)) for _ in range(count)]
"""

ENDLESS = """
load("module:probe", "note")

def main(w):
    for _ in range(1 << 60):
        gather(note())
"""


def test_each_limit_refuses_under_a_cap_on_memory_and_time(tmp_path):
    call_elsewhere(refuse_all, tmp_path, **SOONER_REACHED)


def test_a_caller_is_not_held_back_by_the_results_of_actions(open_harness, probe, monkeypatch):
    monkeypatch.setattr(shard_actor, "_MOST_QUEUED_BYTES", 64 << 10)
    monkeypatch.setattr(shard, "_INTAKE", 4)
    system = open_harness(modules=[probe.module]).system
    runs = [system.start_workflow(ENDLESS) for _ in range(40)]
    answered = []
    caller = threading.Thread(target=lambda: answered.extend(run.info() for run in runs * 2))
    caller.start()
    caller.join(PATIENCE_S)

    assert len(answered) == 80


@pytest.mark.parametrize(("size", "most"), [(0, 1024), (1 << 20, 4)])
def test_a_caller_is_held_back_while_the_disk_is_slow(open_harness, monkeypatch, size, most):
    monkeypatch.setattr(shard_actor, "_MOST_QUEUED_BYTES", 4 << 20)
    system, count = open_harness().system, most * 3
    run = system.start_workflow(MEASURER, [Channel("in"), count + 1])
    token, sent, write = run.channel_tokens["in"], [], LmdbBackend._write
    writing, disk_is_back, held_back = (threading.Event() for _ in range(3))

    def slow_write(*arguments):
        writing.set()
        disk_is_back.wait(PATIENCE_S)
        write(*arguments)

    def flood():
        for _ in range(count):
            sent.append(system.send_to_channel(token, bytes(size), block=False))

    monkeypatch.setattr(LmdbBackend, "_write", slow_write)
    monkeypatch.setattr(shard_actor, "sleep", lambda _: held_back.set() or disk_is_back.wait())
    system.send_to_channel(token, b"", block=False)
    assert writing.wait(PATIENCE_S)
    threading.Thread(target=flood).start()
    until(lambda: held_back.is_set() or len(sent) == count)
    let_in = len(sent)
    disk_is_back.set()

    assert 0.99 * most <= let_in <= most  # The first few calls may still be counted.
    assert run.result(PATIENCE_S) == [0] + [size] * count
