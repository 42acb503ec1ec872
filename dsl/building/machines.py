"""Builds a machine together with the inline and imported machines that it can invoke."""

from collections import ChainMap
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cuebook.dsl.building.budget import Budget
from cuebook.dsl.building.imports import MachineId, Sources
from cuebook.dsl.building.names import Actions, Names
from cuebook.dsl.building.states import build_states
from cuebook.dsl.definition import Definition, Invoke
from cuebook.dsl.errors import DslError, SourceTooLarge
from cuebook.dsl.syntax.tree import Block, Condition, Invocation

_FAILURE_COST = 4096  # wording an error is slow


class _Pending(NamedTuple):
    block: Block
    key: str
    names: Names
    depth: int


class MachineBuilder:
    """Imported machines see the names of their own files, and are built once each."""

    def __init__(
        self,
        main: MachineId,
        sources: Sources,
        budget: Budget,
        actions: Actions,
        guards: dict[str, Condition],
        require_actions: bool,
    ) -> None:
        self._main = main
        self._sources = sources
        self._guards = guards
        scope = sources.scope(main.file)
        self._names = Names(
            scope=scope,
            budget=budget,
            actions=actions,
            require_actions=require_actions,
            guards=scope.guards | guards,
        )
        self._imported = {
            name: machine
            for name, machine in scope.machines.items()
            # Only a name that `invoke` can spell, which is also never the key of an inline machine.
            if machine.file is not main.file and machine.name.isidentifier()
        }
        self._keys = {machine: name for name, machine in reversed(self._imported.items())}
        self._invoked: list[MachineId] = []
        self._machines: dict[str, Definition] = {}

    def build(self) -> Definition:
        self._machines = self._build(self._main.file.machines[self._main.name], "", self._names)
        main = self._machines.pop("")
        self._build_invoked()
        for name, machine in self._imported.items():
            # Nothing here invokes the rest, so they may need actions that were not given. Those
            # that build are kept, for the other definitions of a runner to invoke.
            self._invoked = [machine]
            try:
                self._build_invoked()
            except SourceTooLarge:
                raise
            except DslError as error:
                self._names.budget.spend(_FAILURE_COST, error.place)
                continue
            self._machines[name] = self._machines[self._keys[machine]]
        callables = {name: bound for name, bound in self._names.actions.items() if callable(bound)}
        return replace(main, machines=self._machines, actions=callables)

    def _build_invoked(self) -> None:
        while self._invoked:
            machine = self._invoked.pop()
            key = self._keys[machine]
            if key not in self._machines:
                block = machine.file.machines[machine.name]
                scope = self._sources.scope(machine.file)
                self._names.budget.spend(block.body.size, block.place)
                guards = ChainMap(scope.guards, self._guards)  # its own file's come first
                names = replace(self._names, scope=scope, guards=guards)
                self._machines |= self._build(block, key, names)

    def _build(self, block: Block, key: str, names: Names) -> dict[str, Definition]:
        """A machine under `key`, and its inline machines under keys made from it."""
        built: dict[str, Definition] = {}
        pending = [_Pending(block, key, names, 0)]
        for machine in pending:
            block, key, names, depth = machine
            built[key] = Definition(
                id=block.name,
                states=build_states(block, names, depth, partial(self._invoke, machine, pending)),
                events=names.scope.events,
                context=block.body.context.fields if block.body.context else {},
                ttl=block.body.ttl,
            )
        return built

    def _invoke(
        self,
        owner: _Pending,
        pending: list[_Pending],
        invocation: Invocation,
        path: str,
        names: Names,
        depth: int,
    ) -> Invoke:
        machine, place, element, collection = invocation
        if isinstance(machine, str):
            return Invoke(self._key_of(machine, names), False, element, collection, place)
        suffix = "#" + path.replace("%", "%25").replace("#", "%23")  # so that no two keys collide
        key, name = owner.key + suffix, owner.block.name + suffix
        names.budget.spend_on_path(key + name, place)
        pending.append(_Pending(Block(name, place, machine), key, names, depth + 1))
        return Invoke(key, True, element, collection, place)

    def _key_of(self, name: str, names: Names) -> str:
        """The key of the imported machine that `name` means here, or else `name` itself."""
        known = self._imported if names.scope is self._names.scope else names.scope.machines
        machine = known.get(name) or known.get(names.prefix + name)
        if machine is None:
            return name
        self._invoked.append(machine)
        # An import's neighbour has no name in the main file if another machine there hides it.
        return self._keys.setdefault(machine, f"{machine.name}@{len(self._keys)}")
