"""The machines that a system knows, and the Python behind their actions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from cuebook.actors.actions.module import Action
from cuebook.actors.arguments import BadArgument, bad_argument
from cuebook.actors.kernel.ports import Flight
from cuebook.dsl import (
    BUILT_IN_ACTIONS,
    Definition,
    DslError,
    MachineResolver,
    ResolveError,
    chart,
    definition_from_dsl,
    validate_or_raise,
)
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import Limits

Functions = Mapping[str, Callable[..., Any]]


class Machines:
    """`lenient` runs machines that have validation errors. `raises_errors` drops a failed step."""

    def __init__(
        self,
        definitions: Iterable[Definition] | Mapping[str, Definition] = (),
        resolver: MachineResolver | None = None,
        *,
        lenient: bool = False,
        raises_errors: bool = False,
    ) -> None:
        self.registered = _by_name(definitions)
        self._resolver = resolver
        self._lenient = lenient
        self._raises_errors = raises_errors
        self._functions_by_code: dict[bytes, Functions] = {}
        self._functions_by_name: dict[str, Functions] = {}
        self.on_new_actions: Callable[[], None] = lambda: None
        for definition in self.registered.values():
            self._check(definition)

    def resolve(self, name: str) -> Definition | None:
        """Among the registered machines, then their imports, then with the resolver."""
        if name in self.registered:
            return self.registered[name]
        for owner in self.registered.values():
            if (imported := owner.machines.get(name)) is not None:
                return replace(imported, machines=owner.machines, actions=owner.actions)
        if self._resolver is None:
            return None
        try:
            return self._resolver.resolve(name)
        except CuebookError:
            raise
        except Exception as error:
            raise ResolveError(f"the resolver failed on {name!r}: {error!r}") from error

    def reachable(self, roots: Mapping[str, Definition]) -> Iterator[tuple[str, Definition]]:
        """`roots`, and all that they invoke. A name that fails here fails again when invoked."""
        found = list(roots.items())
        tried = set(roots)
        for name, definition in found:
            yield name, definition
            for invoked in definition.invoked_names():
                if invoked not in tried:
                    tried.add(invoked)
                    with suppress(CuebookError):
                        if (machine := self.resolve(invoked)) is not None:
                            found.append((invoked, self._check(machine)))

    def pin(self, definition: Definition, limits: Limits) -> bytes:
        return chart.pin(self._check(definition), limits, raises_errors=self._raises_errors)

    def pin_untrusted(self, source: str, limits: Limits) -> bytes:
        """For a script's `.stm` text, which must not become a way to files or to any Python."""
        definition = definition_from_dsl(
            source, require_actions=False, allow_imports=False, filename="<child>", limits=limits
        )
        trusted = {name for each in self.registered.values() for name in each.action_names()}
        for name in definition.action_names():
            if "." in name and name not in trusted and name not in BUILT_IN_ACTIONS:
                raise DslError(
                    f"a chart that a workflow starts from source cannot call {name}, "
                    "which no registered machine uses"
                )
        return self.pin(definition, limits)

    def bind(self, code: bytes, definition: Definition) -> None:
        if definition.actions:
            self._functions_by_code[code] = definition.actions
            if self.registered.get(definition.id, definition) is definition:
                self._functions_by_name[definition.id] = definition.actions
            self.on_new_actions()

    def action(self, flight: Flight) -> Action | None:
        """A chart that was pinned before an edit uses the actions of its namesake."""
        name = flight.name
        function = (
            self._functions_by_code.get(flight.code, {}).get(name)
            or self._functions_by_name.get(flight.program_name, {}).get(name)
            or BUILT_IN_ACTIONS.get(name)
        )
        if function is not None:
            return Action(function)
        if "." in name:
            return Action(lambda *args, **inputs: resolve_name(name)(*args, **inputs))
        return None

    def _check(self, definition: Definition) -> Definition:
        if not self._lenient:
            validate_or_raise(definition, imported=True)
        return definition


def _by_name(definitions: Iterable[Definition] | Mapping[str, Definition]) -> dict[str, Definition]:
    by_name = dict(definitions) if isinstance(definitions, Mapping) else {}
    for definition in list(by_name.values()) or definitions:
        if not isinstance(definition, Definition):
            raise bad_argument("machines", definition, "only definitions in it")
        named_here = not isinstance(definitions, Mapping)
        if named_here and by_name.setdefault(definition.id, definition) is not definition:
            raise BadArgument(f"two machines are called {definition.id}")
    return by_name
