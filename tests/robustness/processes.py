"""Tests that fork, take signals, set limits or may crash need a process of their own."""

import json
import os
import subprocess
import sys
from functools import wraps
from importlib import import_module
from pathlib import Path

from tests.support.shop import PATIENCE_S, ROOT


def run_python(*arguments, under=()):
    """Its output, if it exits well and in time. `under` is a command that runs it."""
    done = subprocess.run(
        [*under, sys.executable, "-X", "faulthandler", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_program(name, *arguments):
    """One of this folder's programs, which print JSON."""
    return json.loads(run_python("-m", f"tests.robustness.{name}", *arguments))


def call_elsewhere(function, tmp_path, under=(), **options):
    where = function.__module__, function.__name__
    run_python("-m", __name__, *where, tmp_path, json.dumps(options), under=under)


def own_process(test):
    """Runs a test, which takes `tmp_path` and plain parameters, in a new interpreter."""

    @wraps(test)
    def elsewhere(tmp_path, **options):
        call_elsewhere(test, tmp_path, **options)

    return elsewhere


if __name__ == "__main__":
    module, name, path, options = sys.argv[1:]
    function = getattr(import_module(module), name)
    getattr(function, "__wrapped__", function)(Path(path), **json.loads(options))
