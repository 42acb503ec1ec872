"""An application that can be served from any process, and a way to run it as a store's owner."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from cuebook.actors import (
    ActionError,
    ActorSystem,
    Limits,
    Module,
    Retry,
    SourceResolver,
    current_action,
    definition_from_dsl,
)

PATIENCE_S = 60
ROOT = Path(__file__).parents[2]

shop = Module("shop")


@shop.action
def reverse(secret):
    return secret.reveal()[::-1]


@shop.action
def decline():
    raise ActionError("declined", {"code": 51})


@shop.action(retry=Retry(attempts=1, then="park"))
def flaky(failures):
    if current_action().attempt <= failures:
        raise RuntimeError("not yet")
    return current_action().attempt


@shop.action
def process_id():
    return os.getpid()


def record(stm, event):
    stm.execution_ctx["seen"] = [*stm.execution_ctx.get("seen", []), event.data["n"]]


def wait_for_file(stm, event):
    Path(event.data["began"]).touch()
    until(Path(event.data["gate"]).exists)
    stm.execution_ctx["passed"] = True


TALLY = """
event Add { n: int }
event Hold { began: string  gate: string }
event Close {}

machine tally {
  initial Open
  state Open {}
  state Counting { on enter record }
  state Holding { on enter wait_for_file }
  final Closed success
  from Open to Counting on Add
  from Counting to Open
  from Open to Holding on Hold
  from Holding to Open
  from Open to Closed on Close
}
"""
tally = definition_from_dsl(TALLY, actions={"record": record, "wait_for_file": wait_for_file})

ECHO = "def main(w, value = None):\n    return value\n"
COLLECT = """
def main(w, inbox, count = 1):
    return [gather(inbox) for _ in range(count)]
"""
BROKEN_MACHINES = {
    "invalid": "machine invalid {\n  state A {}\n}",
    "misspelt": "machine misspelt {\n  initial A\n  stat A {}\n}",
}

OPTIONS = {
    "modules": [shop],
    "machines": [tally],
    "workflows": {"echo": ECHO, "collect": COLLECT},
    "resolver": SourceResolver(BROKEN_MACHINES.get),
    "limits": Limits(key_bytes=64),
}


def until(condition):
    """For what only another process can bring about."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def python(*arguments, **options):
    """A process that can import the tests' helpers, with pipes to and from it."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | options.pop("env", {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=environment, **pipes, **options
    )


def run_example(page, index, folder):
    """The lines that one of a page's Python blocks prints."""
    blocks = (ROOT / "docs" / page).read_text().split("```python\n")[1:]
    process = python("-c", blocks[index].partition("```")[0], cwd=folder)
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.splitlines()


class Host:
    """The shop, as the owner of the store at `path`, in a process of its own."""

    def __init__(self, path, **options):
        self.path = path
        self._options = options
        self.start()

    def start(self):
        self.process = python("-m", "tests.support.shop", self.path, **self._options)
        assert self.process.stdout.readline() == "ready\n"

    def kill(self):
        self.process.kill()
        self.stop()

    def stop(self):
        with suppress(ValueError):  # It has been stopped already.
            self.process.communicate()


if __name__ == "__main__":
    import logging

    logging.basicConfig(level=os.environ.get("SHOP_LOG_LEVEL", "CRITICAL"))
    with ActorSystem(sys.argv[1], **OPTIONS):
        print("ready", flush=True)
        sys.stdin.read()
