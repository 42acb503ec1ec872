"""Runs the installed `cuebook` command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from tests.support.harness import PATIENCE_S

EXECUTABLE = Path(sys.executable).with_name("cuebook")
HOSTILE = "\x1b]0;x\x07\x1b[31m[red]<script>alert(1)</script>\x9b\u202e\r"
"""Text that a terminal, Rich or a browser would act on."""


def is_inert(output):
    return not set(output) & set("\x1b\x07\x9b\u202e\r")


class Command:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "store"
        self.environment = os.environ | {"CUEBOOK_STORE": str(self.store)}
        self.environment.pop("CUEBOOK_SECRET_KEY", None)
        self._started = []

    def __call__(self, *args, exits=0):
        process = self.start(*args, text=False)  # Text mode would hide a carriage return.
        out, err = (each.decode() for each in process.communicate(timeout=2 * PATIENCE_S))
        assert process.returncode == exits, out + err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(args, exits, out, err)

    def json(self, *args, exits=0):
        return json.loads(self(*args, "--json", exits=exits).stdout)

    def refuses(self, *args, exits=2):
        """Its one line of complaint."""
        done = self(*args, exits=exits)
        assert done.stdout == ""
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def start(self, *args, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [EXECUTABLE, *args], cwd=self.folder, env=self.environment, **defaults | options
        )
        self._started.append(process)
        return process

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return path

    def stop_all(self):
        for process in self._started:
            with process:
                process.kill()


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"the output ended without {text!r}")
