"""Source files, told apart by their suffix."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.sources.application import Application, allow_imports_from
from cuebook.dsl import Definition, FileResolver, definition_from_dsl_file, machine_names
from cuebook.journal.outcomes import CHART, WORKFLOW

LANGUAGES = {".star": WORKFLOW, ".stm": CHART}


def language_of(path: Path) -> str:
    if (language := LANGUAGES.get(path.suffix.lower())) is None:
        raise WrongCall(f"{path}: want a .star or .stm file")
    return language


def read_machine(
    path: Path, name: str | None, actions: Mapping[str, Callable[..., Any]] | None = None
) -> Definition:
    """An action that is not in `actions` is left unbound."""
    if not path.is_file():
        raise WrongCall(f"there is no file {path}")
    names = machine_names(path)
    if names and (name not in names if name else len(names) > 1):
        raise WrongCall(f"{path}: choose a machine with --name, among {', '.join(names)}")
    return definition_from_dsl_file(path, name, actions=actions, require_actions=False)


class Deployment:
    """What an `ActorSystem` is opened with. It is also its resolver."""

    def __init__(self, application: Application, registered: Iterable[Path]) -> None:
        self.modules = application.modules
        self.machines = list(application.machines)
        self.workflows: dict[str, Path] = {}
        self._functions = application.functions
        self._chart_files: list[Path] = []
        for path in registered:
            if language_of(path) == CHART:
                self.machines += [self.machine(path, name) for name in machine_names(path)]
            elif self.workflows.setdefault(path.stem, path) != path:
                raise WrongCall(f"--register {path}: two workflows are called {path.stem}")

    def machine(self, path: Path, name: str | None) -> Definition:
        for folder in (path.parent, Path()):  # for actions that are dotted paths
            allow_imports_from(folder)
        self._chart_files.append(path)
        definition = read_machine(path, name, self._functions)
        for action in definition.action_names():
            if "." not in action and action not in self._functions:
                raise WrongCall(f"{path}: no --module has a function for the action {action}")
        return definition

    def resolve(self, name: str) -> Definition:
        """A machine that a chart invokes is in the chart's own file, or else beside it."""
        for path in self._chart_files:
            if name in machine_names(path):
                return self.machine(path, name)
        return FileResolver({path.parent: None for path in self._chart_files}).resolve(name)
