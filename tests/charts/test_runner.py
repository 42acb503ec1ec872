import gc
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cuebook import actors
from cuebook.actors import DictStore, DurableRunner, Event, LmdbStore
from tests.charts.rig import region
from tests.support.harness import PATIENCE_S

COUNTER = "initial A  state A { on activity count }  state Z {}  from A to Z on Stop"


@pytest.fixture(params=["memory", "lmdb"])
def store(request, tmp_path):
    with DictStore() if request.param == "memory" else LmdbStore(tmp_path / "store") as store:
        yield store


def test_unknown_and_used_ids_are_errors(start):
    runner = start(COUNTER).runner

    for verb in ("cancel", "terminate", "suspend", "resume", "create", "recover"):
        with pytest.raises(KeyError, match="nobody"):
            getattr(runner, verb)("nobody")
    with pytest.raises(KeyError, match="nobody"):
        runner.process("nobody", Event("Stop"))
    with pytest.raises(actors.ExecutionAlreadyExists):
        runner.create("m", execution_id="root")
    assert (runner.purge("nobody"), runner.store.load("nobody")) == (False, None)


def test_an_ended_execution_ignores_events_and_commands(start):
    chart = start(COUNTER)
    done = chart.send("Stop")

    assert chart.send("Tick", "Cancel") == done
    for verb in ("cancel", "terminate", "suspend", "resume"):
        assert getattr(chart.runner, verb)("root") == done
    assert chart.runner.redrive("root", "A") == done


@pytest.mark.parametrize("verb", ["cancel", "terminate"])
def test_a_failed_execution_is_purged_only_once_it_is_given_up(start, verb):
    chart = start("initial A  state A { on enter boom }")
    with pytest.raises(actors.PurgeRefused, match="FAILED"):
        chart.runner.purge("root")

    state = getattr(chart.runner, verb)("root")

    assert (state.status, state.error) == ("CANCELLED", "OSError: boom went off")
    assert (chart.runner.purge("root"), chart.state) == (True, None)


def test_purge_archives_the_whole_tree_first_and_frees_the_id(start):
    chart = start(f"initial B  orthogonal B {{ {region('Ink', 'A')} }}")
    chart.send("A", id="a")
    archived = []

    def refuse(tree):
        archived.append(tree)
        raise OSError("the archive is full")

    with pytest.raises(OSError, match="full"):
        chart.runner.purge("root", archive=refuse)
    root, child = archived[0]["executions"]
    assert (root["id"], child["parent_id"], child["outcome"]) == ("root", "root", "success")
    with pytest.raises(actors.PurgeRefused, match="child"):
        chart.runner.purge(child["id"])
    assert chart.runner.purge("root")
    assert chart.store.load(child["id"]) is None
    chart.create()
    assert chart.send("A", id="a").status == "DONE"


def test_timers_wait_while_suspended_and_fire_at_the_next_sweep(start):
    chart = start(f"initial B  orthogonal B {{ {region('Ink', 'Timeout', items='timeout 5')} }}")
    chart.runner.suspend("root")

    assert chart.advance(10) == 0
    assert chart.runner.resume("root").status == "RUNNING"
    assert (chart.advance(0), chart.state.status) == (1, "DONE")


def test_runners_share_a_store_and_each_brings_its_own_actions(rig, store):
    first, second = rig(COUNTER, store), rig(COUNTER, store)
    first.create()

    second.send("Tick")
    first.send("Tick")
    first.runner.close()
    second.send("Tick")
    second.runner.close()

    assert (first.log, second.log) == (["count"], ["count", "count"])
    assert store.load("root").context == {"n": 3}
    assert rig(COUNTER, store).send("Tick").context == {"n": 4}
    with pytest.raises(actors.SystemClosed):
        first.send("Tick")


def test_threads_can_share_a_runner(start):
    chart = start(COUNTER)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(chart.send, ["Tick"] * 80))

    assert chart.state.context == {"n": 80}


def test_reading_a_store_that_no_runner_has_opened_creates_nothing(tmp_path):
    assert LmdbStore(tmp_path / "store").load("root") is None
    assert list(tmp_path.iterdir()) == []


def test_an_action_can_send_to_its_own_execution():
    async def echo(stm, event):
        runner.process("root", Event("Echo"))

    machine = actors.definition_from_dsl(
        "machine m { initial A  state A { on enter echo }  state Z {}  from A to Z on Echo }",
        actions={"echo": echo},
    )
    with DurableRunner(DictStore(), {"m": machine}) as runner:
        runner.create("m", execution_id="root")
        runner.recover("m")
        assert runner.store.load("root").status == "DONE"


def test_a_dropped_runner_leaves_no_thread_and_frees_its_directory(tmp_path):
    class App:
        def __init__(self):
            machine = actors.definition_from_dsl(
                "machine m { initial A  final A ok { on enter hook } }", actions={"hook": self.hook}
            )
            self.runner = DurableRunner(LmdbStore(tmp_path), {"m": machine}, self.clock)

        def hook(self, stm, event):
            pass

        def clock(self):
            return 5.0

    before = set(threading.enumerate())
    for _ in range(3):
        assert App().runner.create("m").outcome == "ok"
        gc.collect()
        for thread in set(threading.enumerate()) - before:
            thread.join(PATIENCE_S)
            assert not thread.is_alive()


def test_a_program_that_closes_nothing_exits():
    program = """
from cuebook.actors import *
source = "machine m { initial A  final A ok { on enter f } }"
machine = definition_from_dsl(source, actions={"f": print})
runner = DurableRunner(DictStore(), {"m": machine})
print(runner.create("m").outcome)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=PATIENCE_S)

    assert (done.returncode, done.stdout.split()[-1], done.stderr) == (0, b"ok", b"")


def test_an_id_that_another_runner_purged_and_used_again_names_the_new_execution(rig, store):
    first, second = rig(COUNTER, store), rig(COUNTER, store)
    first.create()
    second.send("Stop")
    second.runner.purge("root")

    with pytest.raises(KeyError):
        first.send("Tick")
    second.create()
    assert first.send("Tick").context == {"n": 1}


def test_a_name_that_resolves_only_after_the_start_is_invoked_with_its_actions(rig):
    known = {}
    chart = rig(
        """initial A  state A {}  state I { invoke later }  final Z z
           from A to I on Go  from I to Z on Returned""",
        resolver=SimpleNamespace(resolve=known.__getitem__),
    )
    chart.create()

    known["later"] = chart.build("initial A  state A { on enter late }")

    assert (chart.send("Go").outcome, chart.log) == ("z", ["late"])


def test_cancel_and_set_state_do_not_wait_for_a_resume(start):
    chart = start(COUNTER)
    chart.runner.suspend("root")
    chart.send("SetState", current_state="Z")
    assert chart.runner.resume("root").active_path == "A"

    chart.runner.suspend("root")
    assert chart.send("Cancel").status == "CANCELLED"


@pytest.mark.parametrize(
    "option", [{"store": "data"}, {"clock": 5}, {"on_action_error": "ignore"}], ids=str
)
def test_a_bad_option_is_named(option):
    with pytest.raises(actors.BadArgument, match=next(iter(option))):
        DurableRunner(**{"store": DictStore(), "definitions": {}} | option)


def test_a_pickled_execution_keeps_its_held_events(start):
    chart = start(f"defer Note  {COUNTER}")
    state = chart.send("Note", id="n1", text="hello")

    copy = pickle.loads(pickle.dumps(state))

    assert (copy, copy.deferred) == (state, [Event("Note", {"text": "hello"}, "n1")])


def test_a_machine_registered_with_the_resolver_later_can_be_invoked(rig):
    resolver = actors.DictResolver({})
    chart = rig(
        """initial A  state A {}  state I { invoke late.k }  final Z z
           from A to I on Go  from I to Z on Returned""",
        resolver=resolver,
    )
    chart.create()

    resolver.register("late.k", actors.definition_from_dsl("machine k { initial A  final A ok }"))

    assert chart.send("Go").outcome == "z"
