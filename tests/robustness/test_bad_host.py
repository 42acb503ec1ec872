"""An application that forks, is interrupted, exits at will or calls at odd moments."""

import logging
import os
import signal
import sys
import threading
from itertools import count

import pytest

from cuebook.actors import (
    ActorSystem,
    CuebookError,
    Module,
    StoreBusy,
    StoreDamaged,
    StoreError,
    SystemClosed,
    Unavailable,
    WouldDeadlock,
)
from cuebook.actors.api.owner import Owner
from cuebook.actors.kernel import post, resident
from cuebook.journal.messages import Start
from cuebook.journal.stores import LmdbBackend, Store
from tests.robustness.forking import fork, wait
from tests.robustness.processes import own_process, run_python
from tests.support.shop import ECHO, PATIENCE_S, Host, until

SLEEPER = "def main(w):\n    sleep(time.hour)\n"
PARENT = """
def child(w):
    return 7

def main(w):
    return gather(w.execute_workflow(child)[0])
"""
CALLER = 'load("module:app", "act")\ndef main(w):\n    return gather(act())\n'


def app_with(act):
    app = Module("app")
    app.action(act, name="act")
    return [app]


def test_a_second_owner_is_refused_and_does_not_disturb_the_first(tmp_path):
    host = Host(tmp_path)

    with pytest.raises(StoreBusy, match=f"process {host.process.pid}"):
        ActorSystem(tmp_path)
    with ActorSystem.connect(tmp_path) as client:
        assert client.start_workflow("echo", [1]).result() == 1
    host.stop()


@own_process
def test_a_forked_child_is_refused_and_nothing_it_does_harms_the_parent(tmp_path):
    system = ActorSystem(tmp_path)
    asked_before = system.start_workflow(SLEEPER).result(block=False)

    if not (child := os.fork()):
        for call in (lambda: system.start_workflow(ECHO), asked_before.get):
            with pytest.raises(SystemClosed, match="forked"):
                call()
        with pytest.raises(StoreBusy):
            ActorSystem(tmp_path)
        assert ActorSystem.connect(tmp_path).start_workflow(ECHO, [1]).result() == 1
        system.close()
        sys.exit(0)  # with the interpreter's whole shutdown

    assert wait(child) == 0
    assert system.start_workflow(ECHO, [2]).result() == 2
    assert len([*ActorSystem.connect(tmp_path).list()]) == 3
    with pytest.raises(StoreBusy):
        ActorSystem(tmp_path)


@own_process
def test_a_forked_child_that_outlives_the_owner_does_not_keep_the_store(tmp_path):
    orders, answers = os.pipe(), os.pipe()

    def orphan():
        os.read(orders[0], 1)
        with pytest.raises(StoreError) as refusal:  # It holds its parent's LMDB handles.
            ActorSystem(tmp_path)
        os.write(answers[1], str(refusal.value).encode())

    def owner():
        ActorSystem(tmp_path).start_workflow(ECHO)
        fork(orphan)
        os.kill(os.getpid(), signal.SIGKILL)

    assert wait(fork(owner)) == -signal.SIGKILL
    until(lambda: opens(tmp_path))  # The child lets go as soon as it runs.
    os.write(orders[1], b".")
    assert b"when this process forked" in os.read(answers[0], 1000)


def opens(path):
    try:
        ActorSystem(path).close()
    except StoreBusy:
        return False
    return True


def interrupted_at(point, call):
    """Raise `KeyboardInterrupt` where a signal could: as a function begins, or a builtin ends."""
    points = count()

    def profile(frame, event, _):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_point_of_a_call_leaves_it_done_once_or_not_at_all(tmp_path):
    with ActorSystem(tmp_path, workflows={"echo": ECHO}) as system:
        for point in count():

            def start(point=point):
                return system.start_workflow("echo", [point], key=f"run {point}").result()

            if not interrupted_at(point, start):
                break
            assert start() == point
        assert len([*system.list()]) == point + 1 > 50


def test_ctrl_c_at_any_point_of_closing_leaves_a_system_that_closes(tmp_path):
    for point in count():
        system = ActorSystem(tmp_path)
        interrupted = interrupted_at(point, system.close)
        system.close()

        assert not (tmp_path / "socket").exists()
        if not interrupted:
            break
    assert point > 3


@own_process
def test_a_real_ctrl_c_ends_a_wait_and_not_the_work(tmp_path):
    def act():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return interrupted.wait(PATIENCE_S)

    interrupted = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ActorSystem(tmp_path, modules=app_with(act)) as system:
        with pytest.raises(KeyboardInterrupt):
            system.start_workflow(CALLER, key="run").result()
        interrupted.set()
        assert system.get("run").result() is True


def interrupt_without_waking(wait):
    """A signal that lands on another thread wakes nobody, like one just ahead of the wait."""
    waiting = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: waiting.wait() and signal.raise_signal(signal.SIGINT)).start()
    sys.setswitchinterval(PATIENCE_S)  # That thread goes on only once this one blocks.
    with pytest.raises(KeyboardInterrupt):
        waiting.set() or wait()


@own_process
def test_a_ctrl_c_that_wakes_nobody_still_ends_a_wait(tmp_path):
    with ActorSystem(tmp_path) as system:
        ending = system.start_workflow(SLEEPER).result(block=False)

        interrupt_without_waking(ending.get)

        assert not ending.done()


@own_process
def test_a_ctrl_c_that_wakes_nobody_still_ends_the_wait_for_closing(tmp_path):
    began, interrupted = threading.Event(), threading.Event()
    Owner.close.__defaults__ = (PATIENCE_S,)
    system = ActorSystem(tmp_path, modules=app_with(lambda: began.set() or interrupted.wait()))
    system.start_workflow(CALLER, key="run")
    began.wait()

    interrupt_without_waking(system.close)
    interrupted.set()
    system.close()

    with ActorSystem(tmp_path, modules=app_with(lambda: "again")) as reopened:
        assert reopened.get("run").result() is True


@pytest.mark.parametrize("ending", ["", "system.close()", "atexit.register(system.close)"])
def test_a_hung_action_does_not_keep_the_process_and_runs_again(tmp_path, ending):
    program = f"""
import atexit, sys, threading
from cuebook.actors import ActorSystem, Module
from cuebook.actors.api.owner import Owner

Owner.close.__defaults__ = (0.05,)
app, began = Module("app"), threading.Event()
app.action(lambda: began.set() or threading.Event().wait(), name="act")
system = ActorSystem(sys.argv[1], modules=[app])
system.start_workflow({CALLER!r}, key="run")
began.wait()
{ending}
"""
    run_python("-c", program, tmp_path)

    with ActorSystem(tmp_path, modules=app_with(lambda: "again")) as system:
        assert system.get("run").result() == "again"


def test_closing_answers_those_who_wait_and_can_be_done_by_many_at_once(tmp_path):
    system = ActorSystem(tmp_path)
    waiting = system.start_workflow(SLEEPER).result(block=False)
    closers = [threading.Thread(target=system.close) for _ in range(4)]

    for closer in closers:
        closer.start()
    system.close()

    with ActorSystem(tmp_path), ActorSystem.connect(tmp_path) as client:
        system.close()  # It leaves the next owner's socket alone.
        assert client.start_workflow(ECHO, [1]).result() == 1
    for call in (waiting.get, system.stats):
        with pytest.raises(SystemClosed):
            call()


def test_an_action_can_close_the_system_and_still_call_it_and_land(tmp_path):
    def act():
        system.close()
        return system.start_workflow(ECHO, ["inner"]).result()

    system = ActorSystem(tmp_path, modules=app_with(act))
    assert system.start_workflow(CALLER, key="run").result() == "inner"
    system.close()

    with ActorSystem(tmp_path) as reopened:
        assert reopened.get("run").result(PATIENCE_S) == "inner"


def test_a_log_handler_that_calls_the_system_does_not_hang_it(tmp_path, caplog, monkeypatch):
    def emit(_):
        with pytest.raises(WouldDeadlock):
            system.stats()
        system.close()

    caplog.set_level(logging.INFO, "cuebook")
    system = ActorSystem(tmp_path)
    monkeypatch.setattr(caplog.handler, "emit", emit)

    system.start_workflow(SLEEPER)

    until(lambda: opens(tmp_path))


@own_process
def test_killed_readers_neither_lock_others_out_nor_make_the_file_grow(tmp_path):
    def reader():
        with Store(LmdbBackend(tmp_path, owner=False)).reading():
            os.kill(os.getpid(), signal.SIGKILL)

    def readers():
        os.read(go[0], 1)
        assert {wait(fork(reader)) for _ in range(130)} == {-signal.SIGKILL}  # LMDB has 126 slots

    go = os.pipe()
    killer = fork(readers)
    store = Store(LmdbBackend(tmp_path))
    os.write(go[1], b".")
    assert wait(killer) == 0

    for _ in range(50):
        store.put(b"key", bytes(100_000))
        store.empty_log()
    assert (tmp_path / "data.mdb").stat().st_size < 2_000_000


def test_a_kernel_bug_that_one_actor_meets_sets_only_that_actor_aside(open_harness, monkeypatch):
    harness = open_harness()
    sleeper = harness.system.start_workflow(SLEEPER, key="sleeper")
    waiting = sleeper.result(block=False)
    with monkeypatch.context() as bug:
        bug.setattr(resident.Resident, "take", lambda *_: 1 / 0)
        harness.clock.advance(3600)

    for call in (waiting.get, sleeper.result, sleeper.cancel):
        with pytest.raises(StoreDamaged, match=r"set aside: internal error.*ZeroDivisionError"):
            call()
    assert harness.system.start_workflow(ECHO, [1]).result() == 1
    assert harness.restart().get("sleeper").result(PATIENCE_S) is None


@pytest.mark.parametrize("depth", [0, 1])
def test_a_kernel_bug_in_a_start_fails_that_start_and_no_other(open_harness, monkeypatch, depth):
    system, begin = open_harness().system, resident._HANDLERS[Start]

    def buggy(actor, start):
        assert (actor.head.annotations, actor.head.depth) != ({"is": "cursed"}, depth)
        begin(actor, start)

    monkeypatch.setitem(resident._HANDLERS, Start, buggy)
    cursed = system.start_workflow(PARENT, annotations={"is": "cursed"}, block=False)
    sound = system.start_workflow(PARENT, block=False)

    with pytest.raises(CuebookError, match="internal error"):
        cursed.get().result()
    assert sound.get().result() == system.start_workflow(PARENT).result() == 7


def test_a_kernel_bug_in_every_batch_is_told_to_every_caller(open_harness, monkeypatch):
    system = open_harness().system
    waiting = system.start_workflow(SLEEPER).result(block=False)

    with monkeypatch.context() as bug:
        bug.setattr(post.Post, "save", lambda _: 1 / 0)
        for call in (lambda: system.start_workflow(ECHO), waiting.get):
            with pytest.raises(CuebookError, match="internal error"):
                call()
    assert system.start_workflow(ECHO, [1]).result() == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_if_the_shard_s_thread_dies_the_system_closes(tmp_path, monkeypatch):
    system = ActorSystem(tmp_path)
    waiting = system.start_workflow(SLEEPER, key="sleeper").result(block=False)
    with ActorSystem.connect(tmp_path, patience=0.2) as client:
        waiting_elsewhere = client.get("sleeper").result(block=False)

        with monkeypatch.context() as bug:
            bug.setattr(post.Post, "save", sys.exit)
            with pytest.raises(SystemClosed):
                system.start_workflow(ECHO)

        with pytest.raises(SystemClosed):
            waiting.get()
        with pytest.raises(Unavailable):
            waiting_elsewhere.get()
    assert opens(tmp_path)
