"""The trials of the `scale` suite that time Starlark itself, inside a workflow."""

from pathlib import Path
from typing import Any

from cuebook.actors import ActorSystem
from cuebook.bench.measuring import Figures, expect, timed

# Each is both Starlark and Python.
PROGRAMS = {
    "loops": """
def main(w, size):
    total = 0
    for row in range(size):
        for column in range(10):
            if (row + column) % 3 == 0:
                total += row * column
            else:
                total -= column
    return total
""",
    "dicts": """
def main(w, size):
    names = ["name-" + str(n) for n in range(1000)]
    counts, last = {}, {}
    for n in range(size * 3):
        name = names[n * 7 % 1000]
        counts[name] = counts.get(name, 0) + 1
        if n % 5000 not in last:
            last[n % 5000] = name
    return [len(last), sum_of([len(name) * count for name, count in counts.items()])]

def sum_of(numbers):
    total = 0
    for number in numbers:
        total += number
    return total
""",
    "formatting": """
def main(w, size):
    length = 0
    for n in range(size):
        path = "/projects/%d/jobs/%s" % (n, "deploy")
        line = "{} {verb} {}".format(n, path, verb = "GET")
        length += len(", ".join([path, line, str(n)]))
    return length
""",
}

_FUNCTION = """\
def rule_{n}(order):
    cents = order["cents"] + {n}
    tags = [tag.upper() for tag in order.get("tags", []) if tag != "x{n}"]
    if cents % 2 == 0 and len(tags) < 5:
        note = "even %d" % cents
    else:
        note = "odd {{}}".format(cents)
    for tag in tags:
        cents += len(tag)
    return {{"cents": cents, "note": note}}
"""
_FUNCTION_LINES = _FUNCTION.count("\n")


def interpret(directory: Path, program: str, loops: int) -> Figures:
    source = PROGRAMS[program]
    python_main = _python_main(source)
    want, python_s = timed(lambda: python_main(None, loops))
    with ActorSystem(directory) as system:
        system.start_workflow(source, [1]).result()
        got, starlark_s = timed(lambda: system.start_workflow(source, [loops]).result())
    expect(program, got, want)
    return {"python_s": python_s, "starlark_s": starlark_s, "times_python": starlark_s / python_s}


def compile_source(directory: Path, lines: int) -> Figures:
    """The first start in the process, so it includes loading the compiler; then another start."""
    functions = max(lines // _FUNCTION_LINES, 1)
    source = "".join(_FUNCTION.format(n=n) for n in range(functions))
    source += f'def main(w):\n    return rule_{functions - 1}({{"cents": 1, "tags": ["a"]}})\n'
    with ActorSystem(directory) as system:
        first, again = (timed(lambda: system.start_workflow(source).result()) for _ in range(2))
    expect("the results", [first.result, again.result], [_python_main(source)(None)] * 2)
    return {"first_s": first.seconds, "again_s": again.seconds}


def _python_main(source: str) -> Any:
    names: dict[str, Any] = {}
    exec(source, names)
    return names["main"]
