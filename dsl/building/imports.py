"""Reads a file and all that it imports, and works out which names each file can see."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from cuebook.dsl.building.budget import Budget
from cuebook.dsl.definition import Place, Schema
from cuebook.dsl.errors import DslError, SourceTooLarge
from cuebook.dsl.syntax.tree import Condition, Fragment, SourceFile
from cuebook.journal.limits import over_limit

_NAME_COST = 8


class MachineId(NamedTuple):
    file: SourceFile
    name: str


@dataclass(slots=True)
class Scope:
    """What one file declares and imports."""

    events: dict[str, Schema] = field(default_factory=dict)
    guards: dict[str, Condition] = field(default_factory=dict)
    bindings: dict[str, str] = field(default_factory=dict)
    fragments: dict[str, tuple[Fragment, str]] = field(default_factory=dict)
    """Each with the prefix that its neighbours have here."""
    machines: dict[str, MachineId] = field(default_factory=dict)


class Sources:
    """The files of one build. Each is read once, however often it is imported.

    A `DslError` that leaves its `with` block is given the line that it points at.
    """

    def __init__(self, budget: Budget) -> None:
        self._texts: dict[str | None, str] = {}
        self._budget = budget
        self._files: dict[Path, SourceFile] = {}
        self._imports: dict[SourceFile, list[SourceFile]] = {}
        self._scopes: dict[SourceFile, Scope] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, DslError) and error.file in self._texts:
            error.point_into(self._texts[error.file])

    def load_text(self, text: str, name: str | None, folder: Path | None) -> SourceFile:
        file = self._parse(text.removeprefix("\ufeff"), name)
        if folder is None and file.imports:
            raise DslError("this source may not import files", file.imports[0].place)
        self._load_imports(file, folder or Path(), 1)
        return file

    def load_file(self, path: Path, wanted_at: Place | None = None, depth: int = 1) -> SourceFile:
        try:
            real_path = path.resolve()
            if real_path in self._files:
                return self._files[real_path]
            text = self._read(path)
        except DslError:
            raise
        except (OSError, ValueError, RuntimeError) as error:  # also a NUL, or a loop of links
            reason = getattr(error, "strerror", None) or error
            raise DslError(f"cannot read {str(path)[-200:]!r}: {reason}", wanted_at) from None
        file = self._files[real_path] = self._parse(text, str(path))
        self._load_imports(file, path.parent, depth)
        return file

    def scope(self, file: SourceFile) -> Scope:
        if file not in self._scopes:
            self._scopes[file] = Scope()
            self._merge(self._scopes[file], file, "", (), set())
        return self._scopes[file]

    def _read(self, path: Path) -> str:
        if path.exists() and not path.is_file():  # a pipe or a device may never end
            raise OSError("it is not a regular file")
        self._check_size(path.stat().st_size, str(path))
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            *lines, last = error.object[: error.start].decode().split("\n")
            place = Place(str(path), len(lines) + 1, len(last) + 1)
            raise DslError("this is not UTF-8 text: save the file as UTF-8", place) from None

    def _check_size(self, size: int, name: str | None) -> None:
        limit = self._budget.limits.source_bytes
        if size > limit:
            refusal = over_limit("the source", size, "source_bytes", limit)
            raise SourceTooLarge(str(refusal), Place(name, 1, 1))

    def _parse(self, text: str, name: str | None) -> SourceFile:
        from cuebook.dsl.syntax.parser import parse  # lark is slow to import

        self._check_size(len(text.encode(errors="surrogatepass")), name)
        self._budget.spend(len(text), Place(name, 1, 1))
        self._texts[name] = text = text.replace("\r\n", "\n").replace("\r", "\n")
        return parse(text, name, self._budget.limits.nesting)

    def _load_imports(self, file: SourceFile, folder: Path, depth: int) -> None:
        self._imports[file] = loaded = []
        for wanted in file.imports:
            self._budget.check_depth(depth, "imports", wanted.place)
            loaded.append(self.load_file(folder / wanted.path, wanted.place, depth + 1))

    def _merge(
        self,
        scope: Scope,
        file: SourceFile,
        prefix: str,
        importers: tuple[SourceFile, ...],
        merged: set[tuple[SourceFile, str]],
    ) -> None:
        """Add a file's imports and then its own names, so that its own win."""
        merged.add((file, prefix))
        importers += (file,)
        for wanted, imported in zip(file.imports, self._imports[file], strict=True):
            inner = f"{prefix}{wanted.alias}." if wanted.alias else prefix
            self._budget.spend(8 * _NAME_COST + len(inner), wanted.place)
            if imported not in importers and (imported, inner) not in merged:
                self._budget.check_depth(len(importers), "imports", wanted.place)
                self._budget.spend(_cost(imported, inner), wanted.place)
                self._merge(scope, imported, inner, importers, merged)
        scope.events |= file.events
        scope.guards |= file.guards
        scope.bindings |= file.bindings
        for name, fragment in file.fragments.items():
            scope.fragments[prefix + name] = fragment, prefix
        for name in file.machines:
            scope.machines[prefix + name] = MachineId(file, name)


def _cost(file: SourceFile, prefix: str) -> int:
    plain = len(file.events) + len(file.guards) + len(file.bindings)
    prefixed = [*file.fragments, *file.machines]
    return plain + sum(_NAME_COST + len(prefix) + len(name) for name in prefixed)
