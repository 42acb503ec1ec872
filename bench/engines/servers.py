"""Servers that last as long as one trial, with their data in its directory."""

import os
import pwd
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cuebook.bench.engines.catalogue import find_program

_START_S = 60


@contextmanager
def server(
    command: Sequence[str], is_ready: Callable[[], bool], stop: int = signal.SIGKILL, **options: Any
) -> Iterator[None]:
    """Runs `command` until the block ends. `options` are those of `Popen`.

    Its data is deleted afterwards, so `stop` need not be an orderly shutdown.
    """
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as process,
    ):
        try:
            deadline = time.monotonic() + _START_S
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = log.read()[-500:].decode(errors="replace")
                    raise RuntimeError(f"{command[0]} did not start: {said}")
                time.sleep(0.02)
            yield
        finally:
            process.send_signal(stop)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres(directory: Path) -> Iterator[str]:
    """A new cluster that listens only on a socket in its own folder. It gives the URL."""
    data = directory / "pg"
    data.mkdir(mode=0o700)
    options: dict[str, Any] = {"cwd": data}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        os.chown(data, nobody.pw_uid, nobody.pw_gid)
        for folder in (directory, directory.parent):
            folder.chmod(0o711)
    initdb = [str(find_program("initdb")), "-D", str(data), "-U", "bench", "-A", "trust"]
    made = subprocess.run([*initdb, "-E", "UTF8", "--no-locale"], capture_output=True, **options)
    if made.returncode != 0:
        raise RuntimeError(f"initdb failed: {made.stderr.decode(errors='replace')}")
    command = [
        str(find_program("postgres")),
        "-D",
        str(data),
        "-k",
        str(data),
        "-h",
        "",
        "-p",
        "5432",
    ]
    state = data / "postmaster.pid"

    def is_ready() -> bool:
        return state.exists() and "\nready" in state.read_text()

    # SIGKILL would leave its shared memory behind.
    with server(command, is_ready, signal.SIGQUIT, **options):
        yield f"postgresql://bench@/bench?host={data}&port=5432"
