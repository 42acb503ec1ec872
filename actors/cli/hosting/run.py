"""`cuebook run`: own a store until one run has ended."""

import shlex
import sys
from collections.abc import MutableMapping
from contextlib import redirect_stdout, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from cuebook.actors.api.errors import BadEnding, KeyConflict, WaitTimeout
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.info import Info
from cuebook.actors.api.sending import placement_of
from cuebook.actors.api.system import ActorSystem
from cuebook.actors.cli.exits import FAILED, WrongCall, by_signal
from cuebook.actors.cli.hosting import logs
from cuebook.actors.cli.hosting.owners import open_system
from cuebook.actors.cli.hosting.signals import Stopped, stop_on_signals
from cuebook.actors.cli.hosting.starting import Start, StartRequest
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.terminal import faint
from cuebook.actors.cli.output.values import value_text
from cuebook.actors.cli.views.actors import in_full, result_of
from cuebook.actors.event import Event
from cuebook.actors.kernel.errors import ActorEnded
from cuebook.journal.errors import EncodingError
from cuebook.journal.keys import parse_child_key
from cuebook.journal.outcomes import CHART, ENDINGS, Status

_LOOK_EVERY_S = 0.1
_TELL_EVERY_S = 1.0
_UNENDED = (Status.RUNNING, Status.SUSPENDED, Status.CANCELLING)


def run_file(store: Path, request: StartRequest, *, wait: bool, as_json: bool) -> int:
    """Gives the exit code."""
    start = Start(request)
    logs.listen("info", partial(_show_event, start))
    stop_on_signals()
    try:
        with redirect_stdout(sys.stderr), open_system(store, start.deployment) as system:
            handle = _begin(system, start)
            if request.key is None:
                terminal.note(faint(f"key: {start.key}"))
            watch = _Watch(system, handle, stays=wait)
            took_all = all(map(watch.send, start.events))
            info = watch.until_over()
    except Stopped as stopped:
        terminal.note(f"Stopped. To resume, run it again with --key {shlex.quote(start.key)}")
        return by_signal(stopped.number)
    _print_outcome(info, as_json)
    return 0 if took_all and (info.status == Status.DONE or info.status not in ENDINGS) else FAILED


def _begin(system: ActorSystem, start: Start) -> Handle:
    try:
        return start.on(system)
    except KeyConflict as error:
        raise WrongCall(f"{error}: repeat its arguments, or choose another key") from None


def _show_event(start: Start, level: str, event: MutableMapping[str, Any]) -> None:
    """This tree's prints. Other runs in the store go on too, and only their trouble is shown."""
    if event.get("event") == "print":
        child = parse_child_key(event["key"])
        placement = child[0] if child else placement_of(event["namespace"], event["key"])
        if placement == placement_of(start.namespace, start.key):
            terminal.note_lines(event["text"])
    elif level != "info" and event.get("event") != "actor_ended":
        logs.write_line(level, event)


class _Watch:
    """Waits for a run, and says what it is waiting for."""

    def __init__(self, system: ActorSystem, handle: Handle, *, stays: bool) -> None:
        self._system = system
        self._handle = self._last_sleeper = handle
        self._stays = stays
        self._told_at = monotonic()
        self._told: list[str] = []

    def send(self, event: Event) -> bool:
        """False if the chart had ended."""
        reply = self._handle.send(event, block=False)
        while True:
            try:
                info = reply.get(timeout=_TELL_EVERY_S)
            except WaitTimeout:
                self._tell_wait(self._handle.info())
            except ActorEnded as error:
                terminal.note(f"{event.kind}: refused: {error}")
                return False
            else:
                terminal.note(f"{event.kind}: {info.delivery}, now in {info.active_path}")
                return True

    def until_over(self) -> Info:
        while True:
            with suppress(WaitTimeout, BadEnding, EncodingError):  # The `Info` has the outcome.
                self._handle.result(timeout=_LOOK_EVERY_S)
            info = self._handle.info()
            if info.status in ENDINGS:
                self._see_out_detached()
                return info
            if info.kind == CHART and not self._stays and self._is_at_rest():
                return self._handle.info()
            self._tell_wait(info)

    def _see_out_detached(self) -> None:
        """They do what they can do now. One that waits is left for the next owner."""
        while not self._handle.tree_has_ended():
            if not self._stays and self._is_quiet() and not self._handle.tree_has_ended():
                terminal.note("Detached children still wait. They go on under the next owner.")
                return
            self._tell(f"{self._handle.key} has ended, and its detached children have not")
            sleep(_LOOK_EVERY_S)

    def _is_at_rest(self) -> bool:
        """Only an event can move it. The work is looked at again, in case a timer just fired."""
        return self._is_quiet() and not self._has_timer() and self._is_quiet()

    def _is_quiet(self) -> bool:
        stats = self._system.stats()
        return not stats.backlog and not stats.running_actions

    def _has_timer(self) -> bool:
        if self._last_sleeper.info().summary.has_timer:  # spares a walk over a wide tree
            return True
        members = [self._handle]
        for member in members:
            if member.info().summary.has_timer:
                self._last_sleeper = member
                return True
            members += member.children(_UNENDED)
        return False

    def _tell_wait(self, info: Info) -> None:
        self._tell(f"{info.key} is {info.status}, waiting for {info.waiting_for or 'its turn'}")

    def _tell(self, wait: str) -> None:
        if monotonic() - self._told_at >= _TELL_EVERY_S:
            self._told_at = monotonic()
            channels = self._handle.channel_tokens.items()
            lines = [wait, *(f"channel {name}: {token}" for name, token in islice(channels, 10))]
            for line in lines:
                if line not in self._told:
                    terminal.note(faint(line))
            self._told = lines


def _print_outcome(info: Info, as_json: bool) -> None:
    if as_json:
        terminal.say_json(in_full(info))
    elif info.status == Status.DONE:
        result = result_of(info)
        terminal.say_lines(result if isinstance(result, str) else value_text(result, None))
    elif info.status not in ENDINGS:
        terminal.say(f"{info.status} in {info.active_path}")
    if info.status not in ENDINGS:
        terminal.note(f"{info.key} is waiting for {info.waiting_for}")
    elif info.error is not None:
        terminal.note_lines(f"{info.key} {info.status}: {info.error}")
    for error in info.cleanup_errors:
        terminal.note_lines(f"Cleanup failed: {error}")
