"""A real process, killed at random moments until its work is done."""

import json
import random
import subprocess
import sys
from pathlib import Path

from cuebook.actors.kernel.queries import Queries
from cuebook.actors.kernel.requests import ReadHistory
from cuebook.actors.kernel.tables import HEADS, Tables
from cuebook.journal.codec import decode
from cuebook.journal.entries import unpack_entry
from cuebook.journal.messages import Resolved
from cuebook.journal.stores import LmdbBackend, Store

CHILDREN = 200
PROGRAM = '''
import os, sys
from cuebook.actors import ActorSystem, Module, current_action

work = Module("work", concurrency=4)

@work.action
def square(n):
    key = current_action().idempotency_key
    os.write(1, f"{n} {key}\\n".encode())
    return n * n, key

FLOW = """
load("module:work", "square")

def child(w, n):
    return gather(square(n))[0]

def main(w, count):
    return gather([w.execute_workflow(child, [n])[0] for n in range(count)])
"""

with ActorSystem(sys.argv[1], modules=[work]) as system:
    result = system.start_workflow(FLOW, [int(sys.argv[2])], key="squares").result()
    os.write(1, f"result {result}\\n".encode())
'''


def journaled_keys(path):
    store = Store(LmdbBackend(path, owner=False))
    tables, keys = Tables(store), set()
    for row, _ in tables.rows(HEADS):
        actor, position = int.from_bytes(row[1:]), 0
        while page := Queries(tables).answer(ReadHistory(actor, position)):
            position += len(page)
            for message in (unpack_entry(data).message for data in page):
                if type(message) is Resolved and not message.language:
                    keys.add(decode(message.value)[1])
    store.close()
    return keys


def test_a_fan_out_survives_being_killed_and_repeats_no_journaled_action(tmp_path):
    dice, store = random.Random(2), tmp_path / "store"
    keys_by_child, journaled, kills, result = {}, set(), 0, None
    while result is None:
        command = [sys.executable, "-c", PROGRAM, store, str(CHILDREN)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            # The process runs on while the test reads, so the kill lands at no fixed point.
            # Lives grow longer, since on a busy machine a short one may commit nothing.
            lines = [process.stdout.readline() for _ in range(dice.randint(1, 12) + 5 * kills**2)]
            process.kill()
            lines += process.stdout.readlines()
        assert any(lines), "the program did nothing"
        for name, _, rest in (line.strip().partition(" ") for line in lines if line):
            if name == "result":
                result = json.loads(rest)
            else:
                assert rest not in journaled
                assert keys_by_child.setdefault(int(name), rest) == rest
        journaled = journaled_keys(store)
        kills += result is None

    assert result == [n * n for n in range(CHILDREN)]
    assert len(journaled) == len(set(keys_by_child.values())) == CHILDREN
    assert kills >= 3

    # The command has none of the program's Python.
    cuebook = Path(sys.executable).with_name("cuebook")
    replay = subprocess.run([cuebook, "replay", "--store", store, "--json"], capture_output=True)
    assert replay.returncode == 0, replay.stderr
    assert str(CHILDREN + 1).encode() in replay.stdout
