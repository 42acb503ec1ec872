"""What can be found wrong with source files without running them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.sources.files import LANGUAGES, language_of, read_machine
from cuebook.dsl import DslError, machine_names, validate
from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.outcomes import CHART, WORKFLOW
from cuebook.starlark_host import StarlarkError, workflow


class Problem(NamedTuple):
    file: str
    line: int
    column: int
    severity: str
    message: str
    code: str | None = None
    excerpt: str = ""
    """The line at fault, and under it a caret."""


def source_files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            language_of(path)
            files.append(path)
        elif found := [each for each in path.rglob("*") if each.suffix.lower() in LANGUAGES]:
            files += sorted(found)
        else:
            raise WrongCall(f"{path} holds no .star or .stm file")
    return list(dict.fromkeys(files))


def check_files(
    files: Sequence[Path], modules: Mapping[str, ModuleSpec], *, needs_main: bool
) -> list[Problem]:
    """A script that another of these loads is a library. A shared file's problem is told once."""
    loaded = {each for file in files if language_of(file) == WORKFLOW for each in _loaded_by(file)}
    charts = sum(language_of(file) == CHART for file in files)
    problems: list[Problem] = []
    for file in files:
        if language_of(file) == WORKFLOW:
            problems += _check_script(file, modules, needs_main and file.resolve() not in loaded)
        else:
            problems += _check_charts(file, needs_main and charts == 1)
    return list(dict.fromkeys(problems))


def _loaded_by(script: Path) -> list[Path]:
    with suppress(StarlarkError):  # It is reported when the script is checked.
        return [(script.parent / name).resolve() for name in workflow.read_flow(script)[1]]
    return []


def _check_script(path: Path, modules: Mapping[str, ModuleSpec], needs_main: bool) -> list[Problem]:
    try:
        source, files = workflow.read_flow(path)
        workflow.check(source, path.name, files, modules, needs_main=needs_main)
    except StarlarkError as error:
        shipped = error.filename.startswith("module:")
        file = error.filename if shipped else str(path.parent / (error.filename or path.name))
        excerpt = str(error).partition(f"{error.message}\n")[2]
        place = file, error.line or 1, error.column or 1
        return [Problem(*place, "error", error.message, None, excerpt)]
    return []


def _check_charts(path: Path, needs_machine: bool) -> list[Problem]:
    try:
        names = machine_names(path)
    except DslError as error:
        return [_build_problem(path, error)]
    if not names:  # Among other charts, it is likely to be one that they import.
        message = "the file declares no machine, so only its syntax was checked"
        return [Problem(str(path), 1, 1, "error" if needs_machine else "warning", message)]
    return [problem for name in names for problem in _check_machine(path, name)]


def _check_machine(path: Path, name: str) -> list[Problem]:
    try:
        issues = validate(read_machine(path, name), imported=True)
    except DslError as error:
        return [_build_problem(path, error)]
    return [
        Problem(it.file or str(path), it.line, it.column, it.severity, it.message, it.code)
        for it in issues
    ]


def _build_problem(path: Path, error: DslError) -> Problem:
    place = error.file or str(path), error.line or 1, error.column or 1
    return Problem(*place, "error", error.message, None, error.excerpt)
