"""Kills an owner under mixed load again and again, then looks for all that it acknowledged.

    python -m tests.robustness.soak KILLS

A life reports each call before it makes it and after it returns. The next life repeats some of
those that never returned, as a careful caller would. Every other stretch of lives has a reader
attached, so that LMDB's lock file is inherited and not made anew.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from cuebook.actors import ActorSystem, Channel, Event, Module, Status, current_action
from cuebook.journal.stores import LmdbBackend, Store
from cuebook.starlark_host import execute
from tests.robustness.forking import fork, wait
from tests.support.shop import PATIENCE_S, tally

LIVES_PER_STRETCH = 5
KINDS = ("start", "event", "value")

JOB = """
load("module:soak", "work")

def child(w, name):
    sleep(time.millisecond)
    return gather(work(name))

def main(w, number):
    children = [w.execute_workflow(child, ["%d %s" % (number, side)])[0] for side in ("a", "b")]
    return gather(children)
"""
COLLECTOR = """
def main(w, inbox):
    values = []
    for _ in range(1 << 30):
        value = gather(inbox)
        if value == None:
            return values
        values.append(value)
"""


class Application:
    def __init__(self, path, report):
        self.report = report
        module = Module("soak")
        module.action(self.work)
        workflows = {"job": JOB, "collector": COLLECTOR}
        self.system = ActorSystem(path, modules=[module], machines=[tally], workflows=workflows)

    def work(self, name):
        self.report("ran", name, current_action().idempotency_key)
        return name

    def chart(self, stretch):
        return self.system.start_machine("tally", key=f"chart {stretch}")

    def collector(self, stretch):
        return self.system.start_workflow("collector", [Channel("in")], key=f"collector {stretch}")

    def call(self, kind, stretch, number):
        self.report("tried", kind, stretch, number)
        if kind == "start":
            self.system.start_workflow("job", [number], key=f"job {number}")
        elif kind == "event":
            event = Event(id=str(number), kind="Add", data={"n": number})
            self.chart(stretch).send(event, wait="durable" if number % 2 else "handled")
        else:
            token = self.collector(stretch).channel_tokens["in"]
            self.system.send_to_channel(token, number, idempotency_key=str(number))
        self.report("acknowledged", kind, stretch, number)


def live(path, pipe, life, repeats):
    application = Application(path, lambda *news: os.write(pipe, json.dumps(news).encode() + b"\n"))

    def keep_calling(kind):
        for number in count(life * 1_000_000):
            application.call(kind, life // LIVES_PER_STRETCH, number)

    for kind in KINDS:
        Thread(target=keep_calling, args=[kind], daemon=True).start()
    for call in repeats:
        application.call(*call)
    if life % 10 == 9:
        application.system.close()
    signal.pause()


def watch(path):
    store = Store(LmdbBackend(path, owner=False))
    while True:
        signal.alarm(PATIENCE_S)
        with store.reading():
            time.sleep(0.02)


class Soak:
    def __init__(self, path):
        self.path = path
        self.dice = random.Random(0)
        self.calls = {"tried": set(), "acknowledged": set()}
        self.keys_by_action = defaultdict(list)

    def hear(self, what, *details):
        if what == "ran":
            self.keys_by_action[details[0]].append(details[1])
        else:
            self.calls[what].add(details)

    def kill_one(self, life):
        in_doubt = sorted(self.calls["tried"] - self.calls["acknowledged"])
        reading, writing = os.pipe()
        child = fork(live, self.path, writing, life, [call for call in in_doubt if call[2] % 3][:8])
        os.close(writing)
        with open(reading) as pipe:
            # With no lines to wait for, the kill lands in the opening or the recovery.
            wanted = self.dice.choice([0, 1, 10, 40, 80]) if life % 10 != 9 else 1
            lines = [pipe.readline() for _ in range(wanted)]
            time.sleep(self.dice.random() * 0.02)
            os.kill(child, signal.SIGKILL)
            lines += pipe.readlines()
        assert wait(child) == -signal.SIGKILL, f"life {life} ended by itself"
        for line in lines:
            self.hear(*json.loads(line))

    def kill_many(self, kills):
        for first in range(0, kills, LIVES_PER_STRETCH):
            reader = fork(watch, self.path) if first // LIVES_PER_STRETCH % 2 else None
            try:
                for life in range(first, min(first + LIVES_PER_STRETCH, kills)):
                    self.kill_one(life)
            finally:
                if reader is not None:
                    os.kill(reader, signal.SIGKILL)
            assert reader is None or wait(reader) == -signal.SIGKILL, "the reader failed"

    def stored_calls(self):
        application, found = Application(self.path, self.hear), Counter()
        with closing(application.system) as system:
            for info in list(system.list()):
                name, number = info.key.split()
                run, number = system.get(info.key), int(number)
                if name == "job":
                    assert run.result(PATIENCE_S) == [f"{number} a", f"{number} b"]
                    found["start", number // 1_000_000 // LIVES_PER_STRETCH, number] += 1
                elif name == "chart":
                    seen = run.send(Event(kind="Close")).context.get("seen", [])
                    found.update(("event", number, each) for each in seen)
                else:
                    system.send_to_channel(run.channel_tokens["in"], None)
                    found.update(("value", number, each) for each in run.result(PATIENCE_S))
            assert {status for status, n in system.stats().counts.items() if n} == {Status.DONE}
        return found

    def check(self):
        found, acknowledged = self.stored_calls(), self.calls["acknowledged"]
        assert not (lost := acknowledged - set(found)), f"lost: {lost}"
        assert not (twice := [call for call in found if found[call] > 1]), f"twice: {twice}"
        assert set(found) <= self.calls["tried"]
        assert len(self.keys_by_action) == 2 * sum(kind == "start" for kind, _, _ in found)
        assert all(len(set(keys)) == 1 for keys in self.keys_by_action.values())
        for verb in ("verify", "replay"):
            command = [Path(sys.executable).with_name("cuebook"), verb, "--store", self.path]
            subprocess.run(command, check=True, stdout=sys.stderr)
        return {
            "acknowledged": Counter(kind for kind, _, _ in acknowledged),
            "stored but not acknowledged": len(set(found) - acknowledged),
            "actions run again": sum(len(keys) > 1 for keys in self.keys_by_action.values()),
        }


if __name__ == "__main__":
    execute("pass")  # The parser is built once, here.
    with TemporaryDirectory() as directory:
        soak = Soak(Path(directory))
        assert wait(fork(lambda: ActorSystem(directory).close())) == 0
        soak.kill_many(int(sys.argv[1]))
        print(json.dumps({"kills": int(sys.argv[1])} | soak.check(), indent=2))
