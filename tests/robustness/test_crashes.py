"""What an owner acknowledges is on the disk first."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import closing
from mmap import mmap

import pytest

from cuebook.journal.stores import LmdbBackend, Store
from tests.robustness.forking import fork, wait
from tests.robustness.processes import own_process, run_program, run_python

PROGRAM = r'''
import functools, os, sys, threading
import lmdb
from cuebook.actors import ActorSystem, Channel, Event, Module
from cuebook.journal.stores import Store
from tests.support.shop import tally

FAULT = sys.argv[2]
if FAULT in ("sync", "metasync"):
    lmdb.open = functools.partial(lmdb.open, **{FAULT: False})
if FAULT == "late commit":
    commit, Store.commit = Store.commit, lambda store: False
    Store.empty_log = commit

def leaves(mark):
    os.write(1, f"{mark}\n".encode())
    return mark.replace("action", "result")

outside = Module("outside")
outside.action(leaves)
FLOW = """
load("module:outside", "leaves")
def main(w, inbox, number, mark):
    gather(inbox)
    return gather(leaves("MARK-action-%d." % number))
"""

def calls(number):
    mark = lambda kind: f"MARK-{kind}-{number}."
    run = system.start_workflow(FLOW, [Channel("in"), number, mark("start")])
    leaves(mark("start"))
    system.send_to_channel(run.channel_tokens["in"], mark("value"))
    leaves(mark("value"))
    chart.send(Event(id=mark("event"), kind="Add", data={"n": 0}), wait="durable")
    leaves(mark("event"))
    leaves(run.result())

with ActorSystem(sys.argv[1], modules=[outside], machines=[tally]) as system:
    chart = system.start_machine("tally")
    callers = [threading.Thread(target=calls, args=[number]) for number in range(4)]
    [caller.start() for caller in callers]
    [caller.join() for caller in callers]
'''
_LAST_TRANSACTION = slice(8, 16)  # in LMDB's lock file
_MARK = re.compile(r"MARK-\w+-\d+\.")


def test_all_that_was_acknowledged_is_there_once_after_many_kills():
    report = run_program("soak", 10)

    assert set(report["acknowledged"]) == {"start", "event", "value"}


@own_process
def test_a_commit_that_a_kill_hid_from_an_attached_reader_is_seen_by_the_next_owner(tmp_path):
    def owner():
        store = Store(LmdbBackend(tmp_path))
        os.write(opened[1], b".")
        os.read(attached[0], 1)
        store.put(b"key", b"committed")
        with open(tmp_path / "lock.mdb", "r+b") as file, mmap(file.fileno(), 0) as shared:
            before = shared[_LAST_TRANSACTION]
            store.commit()
            # As if killed after writing the header: the write lock held, and readers not told.
            unfinished = store.backend._env.begin(write=True)  # noqa: F841
            shared[_LAST_TRANSACTION] = before
            os.kill(os.getpid(), signal.SIGKILL)

    def reader():
        os.read(opened[0], 1)
        with closing(LmdbBackend(tmp_path, owner=False)):
            os.write(attached[1], b".")
            os.read(finished[0], 1)

    opened, attached, finished = os.pipe(), os.pipe(), os.pipe()
    watcher = fork(reader)
    assert wait(fork(owner)) == -signal.SIGKILL
    try:
        assert Store(LmdbBackend(tmp_path)).get(b"key") == b"committed"
    finally:
        os.write(finished[1], b".")
    assert wait(watcher) == 0


def system_calls(trace):
    """Each call once, with its result: a write to the outside as it begins, others as they end."""
    unfinished = {}
    for line in trace.splitlines():
        thread, call = line.split(maxsplit=1)
        if call.startswith("<..."):
            yield unfinished.pop(thread, "") + call
        elif call.endswith("<unfinished ...>") and not call.startswith("write(1<"):
            unfinished[thread] = call
        else:
            yield call


def marks_that_left(trace):
    """By whether each was durable by then. LMDB writes pages, syncs, and writes its header."""
    written, synced, durable, left, header = set(), set(), set(), {}, None
    for call in system_calls(trace):
        if call.startswith("write(1<"):
            left |= {mark: mark in durable for mark in _MARK.findall(call)}
        elif not re.search(r'data\.mdb[>"]', call):
            continue
        elif call.startswith("openat(") and "O_DSYNC" in call:
            header = re.search(r"= (\d+)<", call)[1]
        elif re.fullmatch(r"f(data)?sync\(.*= 0", call):
            synced |= written
        elif call.startswith(f"pwrite64({header}<"):
            durable |= synced
        else:
            written.update(_MARK.findall(call))
    return left


@pytest.mark.parametrize("fault", ["none", "sync", "metasync", "late commit"])
def test_no_answer_or_action_comes_before_its_commit_is_synced(tmp_path, fault):
    calls = "trace=openat,write,writev,pwrite64,pwritev,fsync,fdatasync"
    strace = ["strace", "--seccomp-bpf", "-fy", "-s999999", "-e", calls, "-o", tmp_path / "trace"]
    if not shutil.which("strace") or subprocess.run([*strace, "true"]).returncode:
        pytest.skip("strace cannot be run here")

    run_python("-c", PROGRAM, tmp_path / "store", fault, under=strace)

    left = marks_that_left((tmp_path / "trace").read_text())
    assert list(left.values()) == [fault == "none"] * 20
