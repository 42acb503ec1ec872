"""Ways to find the machine that an `invoke` names, when it is neither registered nor imported."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Protocol

from cuebook.dsl.build import definition_from_dsl, definition_from_dsl_file
from cuebook.dsl.definition import Definition
from cuebook.dsl.errors import ResolveError, quote


class MachineResolver(Protocol):
    def resolve(self, name: str) -> Definition:
        """Raises `ResolveError` if there is no such machine, and `DslError` if it is broken."""


class DictResolver:
    """Looks names up in a dict of definitions."""

    def __init__(self, machines: Mapping[str, Definition]) -> None:
        self._machines = dict(machines)

    def register(self, name: str, definition: Definition) -> None:
        """Executions that have started keep the machines that they have already found."""
        self._machines[name] = definition

    def resolve(self, name: str) -> Definition:
        if name not in self._machines:
            raise ResolveError(f"no machine {quote(name)} among those given to the DictResolver")
        return self._machines[name]


class _BuildingResolver(ABC):
    """Builds each machine once."""

    def __init__(self) -> None:
        self._built: dict[str, Definition] = {}

    def resolve(self, name: str) -> Definition:
        if name not in self._built:
            self._built[name] = self._build(name)
        return self._built[name]

    @abstractmethod
    def _build(self, name: str) -> Definition: ...


class FileResolver(_BuildingResolver):
    """`a.b` is the machine `b` in `a/b.stm`, under the first root that has the file."""

    def __init__(
        self, roots: str | PathLike[str] | Iterable[str | PathLike[str]], suffix: str = ".stm"
    ) -> None:
        super().__init__()
        many = [roots] if isinstance(roots, str | PathLike) else roots
        self._roots = [Path(root) for root in many]
        self._suffix = suffix

    def _build(self, name: str) -> Definition:
        *folders, machine = _segments(name)
        candidates = [root.joinpath(*folders, machine + self._suffix) for root in self._roots]
        for path in candidates:
            if isfile(path):
                return definition_from_dsl_file(path, machine)
        raise ResolveError(f"no machine {quote(name)}: looked for {list(map(str, candidates))}")


class SourceResolver(_BuildingResolver):
    """`load("a.b")` gives source that declares the machine `b`, or `None`."""

    def __init__(self, load: Callable[[str], str | None]) -> None:
        super().__init__()
        self._load = load

    def _build(self, name: str) -> Definition:
        text = self._load(name)
        if text is None:
            raise ResolveError(f"no machine {quote(name)}: the SourceResolver has no source for it")
        return definition_from_dsl(text, name.rpartition(".")[2], filename=name)


class ModuleResolver(_BuildingResolver):
    """`a.b` is the attribute `b` of the module `a`: a definition, source, or a function for one."""

    def _build(self, name: str) -> Definition:
        *packages, attribute = _segments(name)
        if not packages:
            raise ResolveError(f"no machine {quote(name)}: want MODULE.ATTRIBUTE")
        try:
            found = getattr(import_module(".".join(packages)), attribute)
        except (ImportError, AttributeError) as error:
            raise ResolveError(f"no machine {quote(name)}: {error}") from error
        if callable(found):
            found = found()
        if isinstance(found, str):
            return definition_from_dsl(found, filename=name)
        if not isinstance(found, Definition):
            raise ResolveError(
                f"machine {quote(name)}: got {type(found).__name__}, want a definition or source"
            )
        return found


def _segments(name: str) -> list[str]:
    """Only plain names pass, so that a name cannot lead outside a root."""
    segments = name.split(".")
    if not all(segment.replace("-", "_").isidentifier() for segment in segments):
        raise ResolveError(f"no machine {quote(name)}: want names joined by dots")
    return segments
