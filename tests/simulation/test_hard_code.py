"""Hard cases of changed code and unruly actions. Each holds with a crash after any commit."""

import logging

import pytest

from cuebook.actors import ActorFailed, Event, Retry, Sensitive, current_action, definition_from_dsl
from cuebook.actors.api.link import Script
from cuebook.actors.kernel import waking
from cuebook.actors.kernel.replay import Divergence, Replay
from cuebook.actors.kernel.tables import SNAPSHOTS, one
from cuebook.journal.codec import decode
from cuebook.journal.packing import pack
from tests.simulation.crashing import with_crashes
from tests.simulation.deployment import Deployment
from tests.simulation.stage import LOAD


def calling(action, argument=""):
    return f'load("module:stage", "{action}")\ndef main(w, *args):\n  gather({action}({argument}))'


@pytest.mark.parametrize(
    ("line", "new_effect"),
    [
        ("gather(work(10))", ("stage.work", 10)),
        ("gather(note(11))", ("stage.note", 11)),
        ("return", None),
    ],
)
@with_crashes
def test_other_code_is_told_where_it_leaves_the_history_and_runs_nothing(stage, line, new_effect):
    flow = LOAD + "def main(w):\n  sleep(time.second)\n  {}\n"
    run = stage.open().start_workflow(flow.format("gather(note(10))"))
    stage.advance(1)
    ran_before, linker = list(stage.runs), stage.host.deployment.linker
    edited = linker.pin_script(Script(flow.format(line), "edited.star", {}))
    entries = stage.host.ledger.lives[run._id].entries
    replay = Replay(
        lambda at: entries[at:], lambda _: linker.program(edited.code, edited.blobs.get), 0
    )

    with pytest.raises(Divergence) as caught:
        replay.advance(len(entries), work=100)
    replay.close()

    position, recorded, replayed = (
        caught.value.position,
        caught.value.recorded,
        caught.value.replayed,
    )
    assert (position, recorded.line, recorded.name) == (1, 4, "stage.note")
    if new_effect is None:
        assert replayed.status == "DONE"
    else:
        assert (replayed.name, decode(replayed.args)[0][0], replayed.line) == (*new_effect, 4)
    assert stage.runs == ran_before


@with_crashes
def test_a_run_and_its_later_children_finish_on_the_code_that_it_began_with(stage, tmp_path):
    (words := tmp_path / "words.star").write_text('WORD = "old file"')
    (script := tmp_path / "flow.star").write_text("""
load("words.star", "WORD")

def child(w):
    return WORD

def main(w):
    sleep(time.minute)
    return [WORD] + gather([w.execute_workflow(flow)[0] for flow in (child, "named")])
""")
    run = stage.open({"named": 'def main(w):\n  return "old name"'}).start_workflow(script)
    script.unlink()
    words.write_text('WORD = "new file"')
    stage.host.deployment = Deployment([], {"named": 'def main(w):\n  return "new name"'})

    stage.reopen(at_seconds=60)

    assert run.result(timeout=0) == ["old file", "old file", "old name"]


class Odd(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [Odd, SystemExit])
@with_crashes
def test_attempts_go_on_after_a_crash_and_any_exception_becomes_data(stage, error):
    @stage.module.action(retry=Retry(attempts=4, delay=10, factor=1))
    def unruly():
        stage.note(current_action().attempt)
        raise error

    run = stage.open().start_workflow(calling("unruly"))
    stage.advance(10)
    ran_before = len(stage.runs)

    stage.reopen(at_seconds=15)
    stage.advance(15)

    assert [attempt for _, attempt in stage.runs] == [1, 2, 3, 4]
    assert (ran_before, len(stage.calls)) == (2, 1)
    with pytest.raises(ActorFailed, match=error.__name__):
        run.result(timeout=0)
    assert stage.system.start_workflow("def main(w):\n  return 1").result(timeout=0) == 1


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (bytes(5 << 20), "5,242,885 is over the value_bytes limit of 4,194,304"),
        ([object()], r"result\[0\]: a value of type object cannot be stored"),
    ],
    ids=["too large", "no value"],
)
@with_crashes
def test_a_result_that_cannot_be_stored_is_a_recorded_error(stage, result, words):
    @stage.module.action(retry=Retry(attempts=3))
    def generous():
        stage.note()
        return result

    run = stage.open().start_workflow(calling("generous"))
    stage.reopen(at_seconds=100)

    with pytest.raises(ActorFailed, match=words):
        run.result(timeout=0)
    assert len(stage.runs) == 1


@with_crashes
def test_an_actor_with_a_damaged_snapshot_is_rebuilt_from_its_messages(stage, monkeypatch):
    monkeypatch.setattr(waking, "_FIRST_SNAPSHOT_AT", 2)
    source = """
event Tick {}
machine meter {
  context { ticks: int = 0 }
  initial On
  state On {}
  from On to On on Tick set context.ticks = context.ticks + 1
}
"""
    meter = stage.open(machines=[definition_from_dsl(source)]).start_machine("meter")
    for _ in range(3):
        meter.send(Event(kind="Tick"))
    position, state = stage.host.shard.tables.snapshot(meter._id)
    stage.host.shard.store.put(one(SNAPSHOTS, meter._id), pack((position, state[:-3])))
    stage.host.step()
    stage.reopen(at_seconds=0)
    replays = stage.host.disk.replays[meter._id]

    meter.send(Event(kind="Tick"))

    assert meter.info().context == {"ticks": 4}
    assert stage.host.disk.replays[meter._id] > replays


@with_crashes
def test_a_token_in_an_action_s_error_is_in_no_record_log_or_output(stage, caplog):
    @stage.module.action
    def leak(header):
        raise PermissionError(f"refused: {header.reveal()}")

    caplog.set_level(logging.DEBUG, "cuebook")
    run = stage.open().start_workflow(
        calling("leak", '"Bearer " + args[0]'), [Sensitive("hunter2")]
    )

    with pytest.raises(ActorFailed, match="refused: Bearer ") as caught:
        run.result(timeout=0)
    disk = stage.host.disk
    stored = disk.frames(0), disk.rows(b"", b"\xff", 1000)
    assert "refused: Bearer " in repr(stored)
    assert "hunter2" not in repr((stored, caught.value, run.info(), run.history(), caplog.text))
