"""Options that several verbs share, and the syntax of their values."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"(\d{1,12}(?:\.\d+)?)(ms|[smhdw])"


class Syntax(click.ParamType):  # type: ignore[type-arg]  # generic only in the latest Click
    """A value that `parse` reads, or refuses with a `ValueError`."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        hint = "" if text.startswith(('"', "[", "{")) else """; write a string as '"text"'"""
        raise ValueError(f"not JSON: {error.msg} at character {error.pos + 1}{hint}") from None


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError("want a name, then =, then a value")
    return name, value


def _json_pair(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    try:
        return name, parse_json(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _event(text: str) -> tuple[str, Any]:
    kind, colon, data = text.partition(":")
    return kind, parse_json(data) if colon else None


def _age(text: str) -> float:
    # A bare 30, meant as days and read as seconds, would purge nearly everything.
    if text != "0" and not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError(f"got {text!r}, want a number and a unit, such as 90s, 1h30m or 30d")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_AMOUNT, text))


def _duration(text: str) -> float:
    return _age(f"{text}s" if re.fullmatch(r"[\d.]+", text) else text)


def _path(text: str) -> Path:
    if not text:
        raise ValueError("the path is empty")
    return Path(text)


JSON = Syntax("JSON", parse_json)
PAIR = Syntax("NAME=VALUE", _pair)
JSON_PAIR = Syntax("NAME=JSON", _json_pair)
EVENT = Syntax("KIND[:JSON]", _event)
AGE = Syntax("AGE", _age)
DURATION = Syntax("DURATION", _duration)
DIRECTORY = Syntax("DIR", _path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Write the result as JSON.")
store = click.option(
    "--store",
    type=DIRECTORY,
    envvar="CUEBOOK_STORE",
    default=".cuebook",
    help="The store. By default $CUEBOOK_STORE, or else .cuebook.",
)
namespace = click.option(
    "--namespace",
    "-n",
    default="default",
    metavar="NAME",
    help="The key's namespace, if it is not 'default'.",
)
modules = click.option(
    "--module",
    "modules",
    multiple=True,
    metavar="SPEC",
    help="A Python module or .py file with Modules and actions, or NAME=URL for an HTTP module.",
)
registered = click.option(
    "--register",
    "registered",
    type=FILE,
    multiple=True,
    help="Register a .star file under its name, or the machines of a .stm file under theirs.",
)
machine = click.option("--name", metavar="MACHINE", help="Which machine, if the file has several.")


def of_a_store(verb: F) -> F:
    return store(as_json(verb))


def of_an_actor(verb: F) -> F:
    return click.argument("key")(namespace(of_a_store(verb)))
