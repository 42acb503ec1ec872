"""Measures work of each limited kind at one size and at ten times that, below the limit.

python -m tests.robustness.growth
"""

import os
import resource
import sys
import time
from tempfile import TemporaryDirectory

from cuebook.actors import ActorSystem, Channel, definition_from_dsl
from cuebook.starlark_host import execute
from tests.robustness.forking import fork, wait
from tests.support.shop import COLLECT, ECHO

MOST_GROWTH = 20
# Below these, noise decides the ratio.
LEAST_S, LEAST_MB = 0.02, 2

DIVE = """
def main(w, left):
    return gather(w.execute_workflow(main, [left - 1])[0]) if left else None
"""


def run(system, body):
    system.start_workflow(f"def main(w):\n    {body}\n").result()


def script_lines(system, size):
    functions = "".join(f"def f{n}(x):\n    return [x + {n}, 'text']\n" for n in range(size // 2))
    system.start_workflow(functions + ECHO).result()


def chart_states(system, size):
    states = "".join(f"state S{n} {{}} from S{n} to S{n + 1} on Go\n" for n in range(size))
    source = f"event Go {{}} machine m {{ initial S0 {states} final S{size} success }}"
    system.start_machine(definition_from_dsl(source))


def value_items(system, size):
    system.start_workflow(ECHO, [[{"n": n} for n in range(size)]]).result()


def nesting(system, size):
    value = None
    for _ in range(size):
        value = [value, *range(1000)]
    system.start_workflow(ECHO, [value]).result()


def steps(system, size):
    run(system, f"[None for _ in range({size}) if False]")


def script_megabytes(system, size):
    run(system, f"return len(['%d' % n + 'x' * 10000 for n in range({size * 100})])")


def held_mail(system, size):
    held = system.start_workflow(COLLECT, [Channel("in"), size])
    token = held.channel_tokens["in"]
    held.suspend()
    for number in range(size):
        system.send_to_channel(token, number, block=False)
    held.resume()
    assert held.result() == list(range(size))


def tree_depth(system, size):
    system.start_workflow(DIVE, [size]).result()


SIZES = {
    script_lines: 2000,
    chart_states: 500,
    value_items: 20_000,
    nesting: 9,
    steps: 400_000,
    script_megabytes: 20,
    held_mail: 9000,
    tree_depth: 99,
}


def measure(work, size):
    """Processor seconds, and megabytes added to the peak."""
    reading, writing = os.pipe()

    def usage():
        return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def life():
        with TemporaryDirectory() as directory, ActorSystem(directory) as system:
            work(system, 2)
            before = usage()
            work(system, size)
            used = [after - first for after, first in zip(usage(), before, strict=True)]
        os.write(writing, " ".join(map(str, used)).encode())

    assert wait(fork(life)) == 0
    return map(float, os.read(reading, 100).split())


if __name__ == "__main__":
    execute("pass")  # The parser is built once, here.
    worst = 0
    for work, size in SIZES.items():
        (seconds, mb), (more_seconds, more_mb) = measure(work, size), measure(work, size * 10)
        print(
            f"{work.__name__:17} {size:>8,}: {seconds:5.2f} s {mb:4.0f} MB"
            f"   x10: {more_seconds:5.2f} s {more_mb:4.0f} MB"
        )
        worst = max(worst, more_seconds / max(seconds, LEAST_S), more_mb / max(mb, LEAST_MB))
    sys.exit(f"something grew {worst:.0f} times" if worst > MOST_GROWTH else 0)
