"""A compiled file, and the frozen module that running its top level makes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import CodeType, MappingProxyType
from typing import Any

from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.starlark_host.errors import TOP_LEVEL, StackFrame, StarlarkError, did_you_mean
from cuebook.starlark_host.language.builtin import Builtin
from cuebook.starlark_host.language.functions import Function
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.source import (
    LOAD,
    SOURCE,
    THREAD,
    VARIABLE_PREFIX,
    Source,
    variables_in,
)
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import Value, freeze

Loader = Callable[[str], Mapping[str, Value]]
"""Gives the members of the module that a `load` names, or raises `StarlarkError`."""


@dataclass(frozen=True, slots=True)
class Load:
    """A `load` statement."""

    module: str
    names: tuple[str, ...]
    """The members wanted, as the module calls them."""
    place: StackFrame
    """For an error about it: `StarlarkError(message, [load.place])`."""


@dataclass(frozen=True, slots=True)
class Module:
    """A file whose top level has run. It is frozen, so any number of threads may share it."""

    filename: str
    globals: Mapping[str, Value]
    """What the file itself binds, in order. Names that it loaded are not here."""
    _source: Source

    def defines(self, value: Value) -> bool:
        """Whether `value` is a top-level `def` of this file, reachable under its own name."""
        return (
            type(value) is Function
            and value.signature.is_top_level_def
            and value.code.__globals__[SOURCE] is self._source
            and self.globals.get(value.name) is value
        )


@dataclass(frozen=True, slots=True)
class Program:
    """A file that compiled. It holds no state, and can be run any number of times."""

    source: Source
    limits: Limits
    loads: tuple[Load, ...]
    global_names: tuple[str, ...]
    """What the top level may bind, loads aside. One in a branch that is not taken stays unbound."""
    predeclared_names: frozenset[str]
    """Those that the file uses."""
    code: CodeType
    constants: Mapping[str, Any]

    def run(
        self,
        predeclared: Mapping[str, Value] = MappingProxyType({}),
        loader: Loader | None = None,
        thread: Thread | None = None,
    ) -> Module:
        """Run the top level, then freeze the globals and all that they reach.

        `predeclared` has a value for each name given to `compile_program`. `loader` is called as
        each `load` is reached; it may run other programs, and must itself refuse cycles. Without
        `thread`, the top level gets a budget of its own, no `print` hook, no clock and no `host`.
        """
        thread = thread or Thread(Meter(self.limits))
        namespace = {**self.constants, "__builtins__": {}, SOURCE: self.source}
        namespace |= {VARIABLE_PREFIX + name: predeclared[name] for name in self.predeclared_names}
        namespace[THREAD] = thread
        namespace[LOAD] = lambda module, names: _load(loader, module, names)
        try:
            thread.call(Builtin(TOP_LEVEL, lambda _: exec(self.code, namespace)))
        finally:
            del namespace[THREAD], namespace[LOAD]
        variables = variables_in(namespace)
        freeze(variables.values())
        exported = {name: variables[name] for name in self.global_names if name in variables}
        return Module(self.source.filename, MappingProxyType(exported), self.source)


def _load(loader: Loader | None, module: str, names: tuple[str, ...]) -> list[Value]:
    if loader is None:
        raise StarlarkError(f"cannot load {module}: there are no modules here")
    members = loader(module)
    for name in names:
        if name not in members:
            raise StarlarkError(f"load: {module} has no {name}{did_you_mean(name, members)}")
    return [members[name] for name in names]


def compile_program(
    source: str | bytes,
    filename: str = "<script>",
    predeclared: Iterable[str] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> Program:
    """Compile a file, or raise `StarlarkError`. Nothing runs, and undefined names are found.

    `predeclared` names what the host adds to the builtins, `json`, `math` and `time`.
    """
    # Imported late, as they are slow to load and many processes never compile.
    from cuebook.starlark_host import library  # noqa: F401, imported to register the builtins
    from cuebook.starlark_host.language.compiler import compile_source

    return compile_source(Source(source, filename, limits), frozenset(predeclared), limits)
