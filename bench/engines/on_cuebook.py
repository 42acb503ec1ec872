"""The workloads on cuebook."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cuebook.actors import ActorSystem, Event, Module, definition_from_dsl
from cuebook.bench.measuring import Job
from cuebook.bench.workloads import COMPUTE_LOOPS, ORDER_CHART, ORDER_EVENTS, step

WORK = Module("work")
WORK.action(step)

CHAIN = """
load("module:work", "step")

def main(w, value, length):
    for _ in range(length):
        value = gather(step(value))
    return value
"""
FAN_OUT = """
load("module:work", "step")

def child(w, value):
    return gather(step(value))

def main(w, seed, length):
    return gather([w.execute_workflow(child, args = [seed + n])[0] for n in range(length)])
"""
_COMPUTE = """
def main(w, total, loops):
    for n in range(loops):
        total += n
    return total
"""


class Cuebook:
    def __init__(self, system: ActorSystem) -> None:
        self._system = system

    def order(self, _seed: int, _length: int) -> Job:
        order = yield self._system.start_machine("order", block=False).get
        for kind in ORDER_EVENTS:
            info = yield order.send(Event(kind=kind), block=False).get
        return info.outcome

    def chain(self, seed: int, length: int) -> Job:
        return self.workflow(CHAIN, seed, length)

    def fan_out(self, seed: int, length: int) -> Job:
        return self.workflow(FAN_OUT, seed, length)

    def compute(self, seed: int, _length: int) -> Job:
        return self.workflow(_COMPUTE, seed, COMPUTE_LOOPS)

    def workflow(self, source: str, *args: object) -> Job:
        run = yield self._system.start_workflow(source, args, block=False).get
        return (yield run.result(block=False).get)


@contextmanager
def local(directory: Path) -> Iterator[Cuebook]:
    machines = [definition_from_dsl(ORDER_CHART)]
    with ActorSystem(directory, modules=[WORK], machines=machines) as system:
        yield Cuebook(system)


@contextmanager
def two_shards(directory: Path) -> Iterator[Cuebook]:
    """On a Ray of its own, which ends with this process and keeps its logs beside the store."""
    os.environ.pop("RAY_ADDRESS", None)
    os.environ["RAY_TMPDIR"] = str(directory.parent)
    machines = [definition_from_dsl(ORDER_CHART)]
    with ActorSystem.on_ray(directory, shards=2, modules=[WORK], machines=machines) as system:
        yield Cuebook(system)
