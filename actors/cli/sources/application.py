"""The user's Python, as `--module` and `--app` name it."""

import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isfunction
from pathlib import Path
from types import ModuleType
from typing import Any

from cuebook.actors.actions.http import http_module
from cuebook.actors.actions.module import Module
from cuebook.actors.api.owner import module_spec
from cuebook.actors.cli.exits import WrongCall
from cuebook.dsl import Definition
from cuebook.journal.behaviour import ModuleSpec
from cuebook.journal.errors import StoreError
from cuebook.journal.limits import DEFAULT_LIMITS

_HTTP_MODULE = re.compile(r"([^=]+)=(.*)", re.DOTALL)


@dataclass
class Application:
    modules: list[Module] = field(default_factory=list)
    machines: list[Definition] = field(default_factory=list)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)
    """What a chart's action names can mean."""

    def specs(self) -> dict[str, ModuleSpec]:
        """For code that will not run, so a secret among the constants is left blank."""
        return {
            module.name: module_spec(module, DEFAULT_LIMITS, lambda _: b"")
            for module in self.modules
        }

    def take_from(self, python: ModuleType) -> bool:
        """Say whether it held anything of use."""
        members = vars(python)
        modules = [each for each in members.values() if isinstance(each, Module)]
        machines = [each for each in members.values() if isinstance(each, Definition)]
        functions = {
            name: each
            for name, each in members.items()
            if isfunction(each) and each.__module__ == python.__name__ and name[0] != "_"
        }
        self.modules += modules
        self.machines += machines
        for module in modules:
            self.functions |= {name: action.function for name, action in module.actions.items()}
        self.functions |= functions
        return bool(modules or machines or functions)


def load_application(specs: Iterable[str]) -> Application:
    application = Application()
    for spec in specs:
        if (http := _HTTP_MODULE.fullmatch(spec)) and not Path(spec).is_file():
            with blaming(f"--module {http[1]}"):  # The URL may hold a password.
                application.modules.append(http_module(http[1], http[2]))
            continue
        with blaming(f"--module {spec}"):
            python = import_python(spec)
        if not application.take_from(python):
            raise WrongCall(f"--module {spec}: it holds no Module, machine or function")
    return application


def import_python(spec: str) -> ModuleType:
    """A `.py` file, or a module that is installed or in the current directory."""
    if not spec.endswith(".py"):
        allow_imports_from(Path())
        return import_module(spec)
    path = Path(spec).resolve(strict=True)
    allow_imports_from(path.parent)
    if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
        return sys.modules[path.stem]
    found = spec_from_file_location(path.stem, path)
    assert found is not None
    assert found.loader is not None
    python = module_from_spec(found)
    sys.modules.setdefault(path.stem, python)
    found.loader.exec_module(python)
    return python


def allow_imports_from(folder: Path) -> None:
    # Last, so that a user's select.py cannot stand in for the library's.
    if (name := str(folder.resolve())) not in sys.path:
        sys.path.append(name)


@contextmanager
def blaming(option: str) -> Iterator[None]:
    """Around the user's code: its error becomes one line, and its output stays off stdout."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except StoreError:
        raise
    except Exception as error:
        raise WrongCall(f"{option}: {type(error).__name__}: {error}{_place(error)}") from None


def _place(error: Exception) -> str:
    """The innermost line that is the user's, if the error passed through one."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package != "cuebook" and package not in sys.stdlib_module_names:
            return f" ({frame.f_code.co_filename}:{line})"
    return ""
