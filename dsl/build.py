"""From `.stm` source to a definition."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from cuebook.dsl.building.budget import Budget
from cuebook.dsl.building.guard_dicts import condition_from_dict
from cuebook.dsl.building.imports import MachineId, Sources
from cuebook.dsl.building.machines import MachineBuilder
from cuebook.dsl.building.names import Actions
from cuebook.dsl.definition import Definition
from cuebook.dsl.errors import DslError, quote, suggestion
from cuebook.dsl.syntax.tree import SourceFile
from cuebook.dsl.validation import validate_or_raise
from cuebook.journal.limits import DEFAULT_LIMITS, Limits

Guards = Mapping[str, Mapping[str, Any]]


def definition_from_dsl(
    text: str,
    name: str | None = None,
    *,
    base_path: str | PathLike[str] | None = None,
    actions: Actions | None = None,
    guards: Guards | None = None,
    validate: bool = False,
    require_actions: bool = True,
    allow_imports: bool = True,
    filename: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Definition:
    """Build the machine called `name`, or the only one, or raise `DslError`.

    `base_path` is the folder that imports are relative to; by default, the current one.
    `actions` binds names to callables or dotted paths. With `require_actions=False`, a name that
    nothing binds is left for whoever runs the machine. `filename` only names the text in messages.
    """
    if not isinstance(text, str):
        raise DslError(f"the source: got {type(text).__name__}, want str")
    folder = Path(base_path or ".") if allow_imports else None
    return _build(
        lambda sources: sources.load_text(text, filename, folder),
        *(name, actions or {}, guards or {}, validate, require_actions, limits),
    )


def definition_from_dsl_file(
    path: str | PathLike[str],
    name: str | None = None,
    *,
    actions: Actions | None = None,
    guards: Guards | None = None,
    validate: bool = False,
    require_actions: bool = True,
    limits: Limits = DEFAULT_LIMITS,
) -> Definition:
    """As `definition_from_dsl`, for a UTF-8 file. Imports are relative to it."""
    return _build(
        lambda sources: sources.load_file(Path(path)),
        *(name, actions or {}, guards or {}, validate, require_actions, limits),
    )


def machine_names(path: str | PathLike[str], limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The machines that a file itself declares. Raises `DslError` for its syntax and imports."""
    with Sources(Budget(limits)) as sources:
        return list(sources.load_file(Path(path)).machines)


def _build(
    load: Callable[[Sources], SourceFile],
    name: str | None,
    actions: Actions,
    guards: Guards,
    validate: bool,
    require_actions: bool,
    limits: Limits,
) -> Definition:
    for handler, bound in actions.items():
        if not (callable(bound) or isinstance(bound, str)):
            raise DslError(
                f"actions[{handler!r}]: got {type(bound).__name__}, want a callable or a path"
            )
    budget = Budget(limits)
    conditions = {
        guard: condition_from_dict(tests, f"guards[{guard!r}]", budget)
        for guard, tests in guards.items()
    }
    with Sources(budget) as sources:
        main = _choose_machine(load(sources), name)
        builder = MachineBuilder(main, sources, budget, actions, conditions, require_actions)
        definition = builder.build()
    if validate:
        validate_or_raise(definition)
    return definition


def _choose_machine(file: SourceFile, name: str | None) -> MachineId:
    machines = list(file.machines.values())
    if not machines:
        raise DslError("the source declares no machine", file.end)
    listed = ", ".join(quote(machine.name) for machine in machines[:10])
    if name is None and len(machines) > 1:
        raise DslError(f"there are several machines, so name one of {listed}", machines[1].place)
    if name is not None and name not in file.machines:
        hint = suggestion(name, file.machines)
        raise DslError(f"no machine {quote(name)} among {listed}{hint}", machines[0].place)
    return MachineId(file, machines[0].name if name is None else name)
