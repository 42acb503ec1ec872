"""Pinned code whose top level has run. Every run of that code shares it."""

from collections.abc import Mapping
from functools import partial

from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.codec import Packed
from cuebook.journal.effects import Print
from cuebook.journal.errors import CuebookError, EncodingError
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.outcomes import WORKFLOW
from cuebook.starlark_host.language import (
    Meter,
    StarlarkError,
    Thread,
    Value,
    decode_value,
    freeze,
    starlark_dialect,
)
from cuebook.starlark_host.workflow.actions import ModuleAction
from cuebook.starlark_host.workflow.builtins import PREDECLARED
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.loading import MAIN, Linkage, label_of
from cuebook.starlark_host.workflow.pinning import unpin
from cuebook.starlark_host.workflow.run import Run, Script
from cuebook.starlark_host.workflow.scheduler import printed


class WorkflowProgram:
    language = WORKFLOW

    def __init__(self, script: Script) -> None:
        self.name = script.module.filename
        self._script = script
        self._dialect = starlark_dialect(self._callers_channel)

    def behaviour(self, snapshot: bytes | None = None) -> Run:
        return Run(self._script)

    def check_start(self, args: Packed, kwargs: Packed) -> None:
        main = self._script.entry("main")
        positional, named = (decode_value(part, None, self._dialect) for part in (args, kwargs))
        try:
            main.check_arguments([None, *positional], named)
        except StarlarkError as error:
            raise StarlarkError(f"{self.name}: {error.message}") from None

    def check_signal(self, entry: str, kind: str, data: Packed) -> None:
        raise CuebookError(
            f"{self.name} is a workflow, which takes no events: send a value to one of its channels"
        )

    def _callers_channel(self, name: str) -> Channel:
        longest = self._script.program.limits.key_bytes
        if type(name) is not str or not 0 < len(name.encode(errors="replace")) <= longest:
            raise StarlarkError(f"a channel's name must be a string of 1 to {longest} bytes")
        if name.startswith(RESERVED_PREFIX):
            raise StarlarkError(f"the channel name {name!r} starts with {RESERVED_PREFIX}")
        return Channel(name)


def load(code: bytes) -> WorkflowProgram:
    """Compile what `pin` made and run its top level, or raise `StarlarkError`."""
    return WorkflowProgram(_run_top_level(unpin(code)))


def _run_top_level(linkage: Linkage) -> Script:
    main = linkage.programs[MAIN]
    prints: list[Print] = []
    meter = Meter(main.limits, roots=lambda: [line.text for line in prints])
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
    return Script(main, module, tuple(prints))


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
