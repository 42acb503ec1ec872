import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-c", "from cuebook.actors.cli import main; main()", "bench"]


@pytest.fixture(autouse=True)
def _keep_bytecode(monkeypatch):
    """These tests start many interpreters, and each would compile all of cuebook again."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start_bench(scratch):
    """Starts the command for one tiny round. Keywords are set in its environment."""

    def start(*arguments, **environment):
        return subprocess.Popen(
            [*COMMAND, "--size", "0.005", "--rounds", "1", "--scratch", scratch, *arguments],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture
def bench(start_bench):
    def run(*arguments, **environment):
        process = start_bench(*arguments, **environment)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    return run
