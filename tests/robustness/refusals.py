"""Goes far past each limit, under a cap on memory and processor time.

python -m tests.robustness.refusals
"""

import json
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from cuebook.actors import ActorSystem, Channel, CuebookError, Limits
from tests.support.shop import COLLECT, ECHO

MEMORY_CAP_BYTES = 768 << 20
PROCESSOR_CAP_S = 60


def run(system, body):
    system.start_workflow(f"def main(w):\n    {body}\n").result()


def source_bytes(system, path, _):
    with open(path / "huge.star", "wb") as file:
        file.truncate(4 << 30)
    system.start_workflow(path / "huge.star")


def value_bytes(system, *_):
    value = ["x" * 1000]
    for _ in range(60):
        value = [value, value]
    system.start_workflow(ECHO, [value])


def nesting(system, *_):
    value = []
    for _ in range(100_000):
        value = [value]
    system.start_workflow(ECHO, [value])


def key_bytes(system, *_):
    system.start_workflow(ECHO, key="k" * 10_000_000)


def steps(system, *_):
    run(system, "[None for _ in range(1 << 60) if False]")


def memory_bytes(system, *_):
    run(system, "return len(['%d' % n + 'x' * 1000000 for n in range(1 << 40)])")


def held_mail(system, _, limits):
    held = system.start_workflow(COLLECT, [Channel("in")])
    token = held.channel_tokens["in"]
    held.suspend()
    for _ in range(limits.held_mail):
        system.send_to_channel(token, 1, block=False)
    system.send_to_channel(token, 1)


def tree_depth(system, *_):
    run(system, "gather(w.execute_workflow(main)[0])")


ATTEMPTS = [
    source_bytes,
    value_bytes,
    nesting,
    key_bytes,
    steps,
    memory_bytes,
    held_mail,
    tree_depth,
]


def refuse_all(path, **limits):
    """The processor seconds that each took, with the work of getting to the limit."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_CAP_S, PROCESSOR_CAP_S))
    limits, seconds = Limits(**limits), {}
    with ActorSystem(path / "store", limits=limits) as system:
        for attempt in ATTEMPTS:
            assert system.start_workflow(ECHO, [1]).result() == 1
            began = time.process_time()
            with pytest.raises(CuebookError, match=f"{attempt.__name__} limit"):
                attempt(system, path, limits)
            seconds[attempt.__name__] = round(time.process_time() - began, 3)
        assert system.start_workflow(ECHO, [1]).result() == 1
    return seconds


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        print(json.dumps(refuse_all(Path(directory)), indent=2))
