"""Runs the `cuebook` command in a process of its own, as a user would.

Starting Python costs more than most verbs do. So a call forks a process that has loaded the command
already, unless the test sets `installed`. `start` always runs the installed command.
"""

import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

from cuebook.actors.cli import main
from tests.support.harness import PATIENCE_S

EXECUTABLE = Path(sys.executable).with_name("cuebook")
HOSTILE = "\x1b]0;x\x07\x1b[31m[red]<script>alert(1)</script>\x9b\u202e\r"
"""Text that a terminal, Rich or a browser would act on."""

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.cli.preloaded"])


def is_inert(output):
    return not set(output) & set("\x1b\x07\x9b\u202e\r")


class Command:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "store"
        self.environment = os.environ | {"CUEBOOK_STORE": str(self.store)}
        self.environment.pop("CUEBOOK_SECRET_KEY", None)
        self.installed = False
        self._started = []

    def __call__(self, *args, exits=0):
        code, *streams = self._run_installed(args) if self.installed else self._run_forked(args)
        out, err = (each.decode() for each in streams)  # Text mode would hide a carriage return.
        assert code == exits, out + err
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

    def _run_installed(self, args):
        process = self.start(*args, text=False)
        streams = process.communicate(timeout=2 * PATIENCE_S)
        return process.returncode, *streams

    def _run_forked(self, args):
        with TemporaryDirectory() as scratch:
            outputs = Path(scratch, "out"), Path(scratch, "err")
            process = _FORKS.Process(
                target=_be_the_command, args=(args, self.folder, self.environment, outputs)
            )
            process.start()
            process.join(2 * PATIENCE_S)
            process.kill()
            return process.exitcode, *(each.read_bytes() for each in outputs)


def _be_the_command(args, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    main([os.fsdecode(each) for each in args], prog_name="cuebook")


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"the output ended without {text!r}")
