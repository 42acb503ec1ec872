"""What a `load` refers to, and the walk over all that a script loads.

A *label* names one thing however it was spelt: `lib/a.star` is a path from the script's folder,
`module:shop` a module's actions and constants, and `module:shop?file=a.star` a file that it ships.
"""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache

from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.limits import Limits
from cuebook.starlark_host.language import (
    Load,
    Program,
    StarlarkError,
    compile_program,
    did_you_mean,
)
from cuebook.starlark_host.workflow.builtins import PREDECLARED

MAIN = ""
"""The label of the script itself."""

_MODULE = "module:"
_SHIPPED = "?file="


ReadFile = Callable[[str], str | bytes | None]
"""Gives the file at a path from the script's folder, if there is one."""


@lru_cache(maxsize=64)
def compile_file(source: str | bytes, filename: str, limits: Limits) -> Program:
    """Cached, because reading, pinning and loading each need the same files compiled."""
    return compile_program(source, filename, PREDECLARED, limits)


def split_label(label: str) -> tuple[str | None, str | None]:
    """The module and the file that a label names."""
    if not label.startswith(_MODULE):
        return None, label
    module, shipped, file = label.removeprefix(_MODULE).partition(_SHIPPED)
    return module, file if shipped else None


def label_of(spelling: str, importer: str) -> str:
    """A path is taken from the folder of the file that loads it, and a module's file from it."""
    if spelling.startswith(_MODULE):
        return spelling
    module, importing_file = split_label(importer)
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importing_file or ""), spelling))
    if path.partition("/")[0] in ("", "..") or path.startswith(_MODULE) or "\0" in path:
        raise StarlarkError(f"cannot load {spelling}: it is outside the workflow's folder")
    return path if module is None else f"{_MODULE}{module}{_SHIPPED}{path}"


class Linkage:
    """A script with everything that it loads, compiled and checked. Nothing has run."""

    def __init__(
        self,
        main: Program,
        read_file: ReadFile,
        modules: Mapping[str, ModuleSpec],
        *,
        skip_unknown_modules: bool = False,
    ) -> None:
        self.programs: dict[str, Program] = {}
        """By label, each after those that it loads."""
        self.modules: dict[str, ModuleSpec] = {}
        """Those that are loaded."""
        self._limits = main.limits
        self._read_file = read_file
        self._registered = modules
        self._skip_unknown_modules = skip_unknown_modules
        self._walk(main)

    def files(self) -> dict[str, str]:
        """The text of each file from the script's folder."""
        return {
            label: program.source.text
            for label, program in self.programs.items()
            if label != MAIN and not label.startswith(_MODULE)
        }

    def _walk(self, main: Program) -> None:
        """Depth first, on a stack of its own so that a long chain of files is no deeper."""
        trail: dict[str, tuple[Program, Iterator[Load]]] = {MAIN: (main, iter(main.loads))}
        while trail:
            importer, (_, loads) = next(reversed(trail.items()))
            try:
                if (load := next(loads, None)) is None:
                    self.programs[importer] = trail.pop(importer)[0]
                elif (label := label_of(load.module, importer)) in trail:
                    cycle = [*list(trail)[list(trail).index(label) :], label]
                    raise StarlarkError(f"cannot load {load.module}: cycle {' -> '.join(cycle)}")
                elif (loaded := self._follow(load, label)) and label not in self.programs:
                    trail[label] = loaded, iter(loaded.loads)
            except StarlarkError as error:
                if error.stack or load is None:
                    raise
                raise StarlarkError(error.message, [load.place]) from None

    def _follow(self, load: Load, label: str) -> Program | None:
        """Check one `load`, and give the file that it names, if any."""
        module, file = split_label(label)
        if module is None:
            source = None if label in self.programs else self._read_file(label)
            missing = "no such file (only a workflow started from a file can load files)"
        elif (spec := self._module(module)) is None:
            return None
        elif file is None:
            _check_names(load, [*spec.actions, *spec.constants])
            return None
        else:
            source = spec.files.get(file)
            missing = f"the module has no such file{did_you_mean(file, spec.files)}"
        if (program := self.programs.get(label)) is None:
            if source is None:
                raise StarlarkError(f"cannot load {load.module}: {missing}")
            program = compile_file(source, label, self._limits)
        _check_names(load, program.global_names)
        return program

    def _module(self, name: str) -> ModuleSpec | None:
        if (spec := self._registered.get(name)) is not None:
            self.modules[name] = spec
        elif not self._skip_unknown_modules:
            hint = did_you_mean(name, self._registered)
            raise StarlarkError(f"cannot load module:{name}: no such module is registered{hint}")
        return spec


def _check_names(load: Load, members: Collection[str]) -> None:
    known = set(members)
    for name in load.names:
        if name not in known:
            raise StarlarkError(f"load: {load.module} has no {name}{did_you_mean(name, known)}")
