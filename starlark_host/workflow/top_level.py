"""Runs a script's top level, once for all the runs of that version of the code.

It runs in slices of a fixed number of steps, on a greenlet of its own. A run that needs it gives
up a turn between slices, whether it does their work or another run already has, so its history
does not depend on what was cached. Code that the application supplied is finished when it is
loaded instead, and costs its runs no turns.

Loaded code is cached, and a script can make up any number of sources. So what a costly top level
of such a source built is kept only while a run uses it.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from weakref import finalize, ref

from greenlet import getcurrent, greenlet

from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.effects import Print
from cuebook.journal.errors import EncodingError
from cuebook.starlark_host.language import (
    Function,
    Meter,
    Module,
    Program,
    StarlarkError,
    Thread,
    Value,
    decode_value,
    did_you_mean,
    freeze,
)
from cuebook.starlark_host.workflow.actions import ModuleAction
from cuebook.starlark_host.workflow.builtins import PREDECLARED
from cuebook.starlark_host.workflow.loading import MAIN, Linkage, label_of
from cuebook.starlark_host.workflow.scheduler import printed

_STEPS_PER_SLICE = 100_000  # Changing it breaks stored histories.
_COSTLY_STEPS = 1024  # A step can allocate a KiB.


def no_entry(program: Program, name: str) -> StarlarkError:
    hint = did_you_mean(name, program.global_names)
    return program.source.error(0, f"a workflow needs a function {name}(w, ...){hint}")


@dataclass(frozen=True)
class Script:
    """What all the runs of one version of the code share."""

    program: Program
    module: Module
    prints: tuple[Print, ...]
    """What the top level printed."""
    steps: int

    def entry(self, name: str) -> Function:
        function = self.module.globals.get(name)
        if type(function) is not Function:
            raise no_entry(self.program, name)
        return function


class TopLevel:
    """Threads may share one once it has finished. Until then it belongs to the shard's."""

    def __init__(self, linkage: Linkage) -> None:
        self.program = linkage.programs[MAIN]
        self._linkage = linkage
        self._outcome: Script | StarlarkError | None = None
        self._costly: ref[Script] | None = None
        self._worker: greenlet | None = None
        self._pauses = 0  # between the slices done so far
        self._waiting_runs = 0

    def finish_now(self) -> None:
        self._outcome = _execute(self._linkage, None)

    def script(self, pause: Callable[[], None] = lambda: None) -> Script:
        """Calls `pause` between slices, and raises what the top level raised."""
        if self._outcome is None and self._costly is not None:
            self._outcome = self._costly()
        if self._outcome is None and not self._worker:
            self._worker, self._pauses = greenlet(self._work), 0
        self._waiting_runs += 1
        try:
            paused = 0
            while self._outcome is None or paused < self._pauses:
                if paused == self._pauses:
                    self._borrow_worker().switch()
                else:
                    pause()
                    paused += 1
            if isinstance(self._outcome, StarlarkError):
                raise copy(self._outcome)
            return self._outcome
        finally:
            self._waiting_runs -= 1
            if not self._waiting_runs:
                self._let_go()

    def _let_go(self) -> None:
        if self._worker:  # A parked greenlet is never collected.
            self._borrow_worker().throw()
        self._worker = None  # which holds the last run that borrowed it
        if self._costly is not None:
            self._outcome = None

    def _borrow_worker(self) -> greenlet:
        assert self._worker is not None
        assert not self._worker.dead  # after a bug in the host; switching to it would spin
        self._worker.parent = getcurrent()
        return self._worker

    def _work(self) -> None:
        try:
            self._outcome = script = _execute(self._linkage, self._end_slice)
        except StarlarkError as error:
            self._outcome = copy(error)  # without its traceback, which holds the script's values
        else:
            if script.steps > _COSTLY_STEPS:
                self._costly = ref(script)
                # Not at exit, when a shard may still be running it.
                finalize(script, _dismantle, script.module).atexit = False

    def _end_slice(self) -> None:
        self._pauses += 1
        getcurrent().parent.switch()  # type: ignore[union-attr]


def _dismantle(module: Module) -> None:
    """Functions and their globals form a cycle, and large values do not hurry the collector."""
    for value in module.globals.values():
        if type(value) is Function:
            value.code.__globals__.clear()


def _execute(linkage: Linkage, end_slice: Callable[[], None] | None) -> Script:
    main = linkage.programs[MAIN]
    prints: list[Print] = []
    meter = Meter(
        main.limits,
        turn_steps=_STEPS_PER_SLICE,
        on_turn=end_slice,
        roots=lambda: [line.text for line in prints],
    )
    thread = Thread(meter)
    meter.on_print = lambda text: prints.append(printed(thread, text))
    members: dict[str, Mapping[str, Value]] = {
        f"module:{name}": _Members(name, spec) for name, spec in linkage.modules.items()
    }

    def loader(importer: str, spelling: str) -> Mapping[str, Value]:
        return members[label_of(spelling, importer)]

    for label, program in linkage.programs.items():
        module = program.run(PREDECLARED, partial(loader, label), thread)
        members[label] = module.globals
    return Script(main, module, tuple(prints), meter.steps)


class _Members(dict[str, Value]):
    """A module's actions and constants. A constant that no script loads is never decoded."""

    def __init__(self, module: str, spec: ModuleSpec) -> None:
        super().__init__({name: ModuleAction(f"{module}.{name}") for name in spec.actions})
        self.update(spec.constants)

    def __getitem__(self, name: str) -> Value:
        member = super().__getitem__(name)
        if type(member) is ModuleAction:
            return member
        try:
            constant = decode_value(member)
        except EncodingError as error:
            raise StarlarkError(f"load: {name}: {error}") from None
        freeze([constant])
        return constant
