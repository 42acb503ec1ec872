"""Measures what an open workflow costs one shard: python sizing.py [WORKFLOWS]"""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import pykka

from cuebook.actors import ActorSystem, Channel, Module
from cuebook.actors.testing import ManualClock

FLOW = """
load("module:work", "echo")

def main(w, inbox):
    for _ in range(1000):
        gather(echo(gather(inbox, timeout = 30 * 24 * time.hour)))
"""
IN_FLIGHT = 250

work = Module("work")
work.action(lambda value: value, name="echo")


def open_system(store, clock):
    return ActorSystem(store, modules=[work], workflows={"flow": FLOW}, clock=clock)


def in_batches(call, items):
    for first in range(0, len(items), IN_FLIGHT):
        yield from pykka.get_all([call(item) for item in items[first : first + IN_FLIGHT]])


def start_all(system, count):
    def start(_):
        return system.start_workflow("flow", [Channel("inbox")], block=False)

    return list(in_batches(start, range(count)))


def wake_all(system, clock, tokens):
    def wake(token):
        return system.send_to_channel(token, "twenty bytes of text", block=False)

    list(in_batches(wake, tokens))
    clock.advance(0)  # until their actions have ended


def measure_open(store, count):
    clock = ManualClock()
    with open_system(store, clock) as system:
        began = process_time()
        runs = start_all(system, count)
        print(f"start: {(process_time() - began) / count * 1e6:.0f} µs of CPU")
        print(f"open:  {(store / 'data.mdb').stat().st_size / count:.0f} bytes")
        tokens = [run.channel_tokens["inbox"] for run in random.sample(runs, count // 20)]
    with open_system(store, clock) as system:  # afresh, so that each wake replays from disk
        began = process_time()
        wake_all(system, clock, tokens)
        print(f"wake:  {(process_time() - began) / len(tokens) * 1e6:.0f} µs of CPU")


def measure_history(store, rounds):
    """From the second half, when the file has all the free pages that it needs."""
    clock, sizes = ManualClock(), []
    with open_system(store, clock) as system:
        tokens = [run.channel_tokens["inbox"] for run in start_all(system, IN_FLIGHT)]
        for _ in range(2):
            wake_all(system, clock, tokens * rounds)
            sizes.append((store / "data.mdb").stat().st_size)
    print(f"wake:  {(sizes[1] - sizes[0]) / rounds / IN_FLIGHT:.0f} bytes")


if __name__ == "__main__":
    workflows = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with TemporaryDirectory() as folder:
        measure_open(Path(folder, "open"), workflows)
        measure_history(Path(folder, "history"), rounds=max(workflows // 1500, 1))
