"""`cuebook host`: own a store until told to stop."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from inspect import signature
from operator import attrgetter
from pathlib import Path

from cuebook.actors.api.system import ActorSystem
from cuebook.actors.cli.exits import WrongCall, blaming_the_path
from cuebook.actors.cli.hosting import logs
from cuebook.actors.cli.hosting.owners import idle_owner, open_system
from cuebook.actors.cli.hosting.signals import Stopped, stop_on_signals
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.sources.application import blaming, import_python, load_application
from cuebook.actors.cli.sources.files import Deployment
from cuebook.journal.stores import MemoryBackend

_NAP_S = 0.5  # A signal that lands on another thread does not wake this one.


def host_store(
    *,
    store: Path,
    modules: Sequence[str],
    registered: Sequence[Path],
    app: str | None,
    retention: float | None,
    log_level: str,
    as_json: bool,
) -> None:
    if app is not None and (modules or registered or retention is not None):
        raise WrongCall("--app opens the system itself: drop --module, --register and --retention")
    write = logs.write_json if as_json else logs.write_line
    logs.listen(log_level, write)  # first, so that an application's own set-up wins
    stop_on_signals()
    with suppress(Stopped):
        system = _from_factory(app, store) if app else _open(store, modules, registered, retention)
        with system:
            write("info", {"event": "hosting", "store": str(store), "pid": os.getpid()})
            if as_json:
                terminal.say_json({"store": str(store), "pid": os.getpid()})
                sys.stdout.flush()
            with redirect_stdout(sys.stderr):
                while True:
                    time.sleep(_NAP_S)
    write("info", {"event": "stopped"})


def _open(
    store: Path, modules: Sequence[str], registered: Sequence[Path], retention: float | None
) -> ActorSystem:
    deployment = Deployment(load_application(modules), registered)
    idle_owner(MemoryBackend, None, deployment).close()  # Bad source must not leave a new store.
    return open_system(store, deployment, retention)


def _from_factory(app: str, store: Path) -> ActorSystem:
    python, colon, name = app.rpartition(":")
    if not colon:
        raise WrongCall(f"--app {app}: want a module, a colon and a function")
    with blaming_the_path(), blaming(f"--app {app}"):
        factory = attrgetter(name)(import_python(python))
        system = factory(store) if signature(factory).parameters else factory()
    if not isinstance(system, ActorSystem):
        raise WrongCall(f"--app {app}: it returned {type(system).__name__}, want an ActorSystem")
    return system
