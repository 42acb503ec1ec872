"""What the names of actions, guards, values, events and states mean at one point in a machine."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cuebook.dsl.building.budget import Budget
from cuebook.dsl.building.imports import Scope
from cuebook.dsl.definition import Action, Compare, Const, Logic, Place, Predicate
from cuebook.dsl.errors import DslError, quote, suggestion
from cuebook.dsl.syntax.tree import (
    Argument,
    Call,
    Combination,
    Condition,
    Fragment,
    ParameterKind,
    Parenthesised,
    Use,
    Word,
)

Actions = Mapping[str, Callable[..., Any] | str]

_USE_COST = 64
_TERM_COST = 8
_WANTED = {
    "action": "an action's name or path",
    "guard": "a guard's name or a (predicate)",
    "value": "a literal",
    "event": "an event's name",
    "state": "a state's name or path",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Names:
    scope: Scope
    budget: Budget
    actions: Actions
    require_actions: bool
    guards: Mapping[str, Condition]
    """Those of `scope`, together with `guards=`."""
    fragments: tuple[Fragment, ...] = ()
    """The fragments being expanded, outermost first."""
    prefix: str = ""
    """What the neighbours of the innermost fragment are prefixed with."""
    arguments: ChainMap[tuple[ParameterKind, str], Any] = field(default_factory=ChainMap)
    """Innermost first. Actions, guards and values reach into inner fragments; the others do not."""

    def action(self, call: Call | None) -> Action | None:
        if call is None:
            return None
        inputs = {key: self.value(value) for key, value in call.inputs.items()}
        return Action(self._action_name(call.handler), inputs, call.handler.place)

    def value(self, value: Const | Word) -> Any:
        if isinstance(value, Const):
            return value.value
        if ("value", value.text) not in self.arguments:
            raise DslError(
                f"unbound value {quote(value.text)}: want a literal or a value parameter",
                value.place,
            )
        found = self.arguments["value", value.text]
        self.budget.spend_on_value(found, value.place)
        return found

    def own_argument(self, kind: ParameterKind, name: str, place: Place) -> str:
        """The event or state that `name` stands for: itself, unless it is a parameter."""
        found: str = self.arguments.maps[0].get((kind, name), name)
        self.budget.spend(0 if found is name else len(found), place)
        return found

    def predicate(self, condition: Condition | None, place: Place) -> Predicate | None:
        return None if condition is None else self._inline(condition, place, 0, ())

    def inside(self, use: Use) -> Names:
        """The names in the body of the fragment that `use` names, which is last in `fragments`."""
        known = self.scope.fragments
        found = known.get(self.prefix + use.fragment) or known.get(use.fragment)
        if found is None:
            hint = suggestion(use.fragment, known)
            raise DslError(f"unknown fragment {quote(use.fragment)}{hint}", use.place)
        fragment, prefix = found
        if any(fragment is outer for outer in self.fragments):
            raise DslError(f"fragment {quote(use.fragment)} uses itself", use.place)
        self.budget.spend(_USE_COST + fragment.body.size, use.place)
        _match_parameters(fragment, use)
        arguments = {
            (kind, name): self._argument(kind, name, use.arguments[name], use)
            for name, kind in fragment.parameters.items()
        }
        return replace(
            self,
            fragments=(*self.fragments, fragment),
            prefix=prefix,
            arguments=self.arguments.new_child(arguments),
        )

    def _argument(self, kind: ParameterKind, name: str, given: Argument, use: Use) -> Any:
        match kind, given:
            case "action", Word() as word:
                return self._action_name(word)
            case (("event" | "state"), Word() as word):
                return self.own_argument(kind, word.text, use.place)
            case "value", (Const() | Word(type="NAME")) as value:
                return self.value(value)
            case ("guard", Parenthesised(condition)) | ("guard", Word(type="NAME") as condition):
                return self.predicate(condition, use.place)
        raise DslError(
            f"use {quote(use.fragment)}: for parameter {quote(name)}: want {_WANTED[kind]}",
            use.place,
        )

    def _action_name(self, handler: Word) -> str:
        name = handler.text
        if ("action", name) in self.arguments:
            name = self.arguments["action", name]
        elif name in self.actions:
            bound = self.actions[name]
            name = bound if isinstance(bound, str) else name
        elif name in self.scope.bindings:
            name = self.scope.bindings[name]
        elif handler.type == "NAME" and self.require_actions:
            hint = suggestion(name, [*self.actions, *self.scope.bindings])
            raise DslError(
                f"unbound action {quote(name)}: pass it in actions= or 'bind' it{hint}",
                handler.place,
            )
        self.budget.spend(len(name), handler.place)
        return name

    def _inline(
        self, condition: Condition | Logic, place: Place, depth: int, within: tuple[str, ...]
    ) -> Predicate:
        self.budget.check_depth(depth, "predicates and guards", place)
        self.budget.spend(_TERM_COST, place)
        if isinstance(condition, Compare):
            left, _, right = condition
            self.budget.spend(len(left.key), place)
            self.budget.spend_on_value(
                right.value if isinstance(right, Const) else right.key, place
            )
            return condition
        if isinstance(condition, Combination | Logic):
            terms = [self._inline(term, place, depth + 1, within) for term in condition.terms]
            return Logic(condition.op, tuple(terms))
        name = condition.text
        if ("guard", name) in self.arguments:
            return self._inline(self.arguments["guard", name], place, depth, within)
        if name in within:
            raise DslError(f"guard {quote(name)} refers to itself", condition.place)
        if name not in self.guards:
            hint = suggestion(name, self.guards)
            raise DslError(
                f"unbound guard {quote(name)}: declare it or pass it in guards={hint}",
                condition.place,
            )
        return self._inline(self.guards[name], place, depth + 1, (*within, name))


def _match_parameters(fragment: Fragment, use: Use) -> None:
    for name in use.arguments:
        if name not in fragment.parameters:
            hint = suggestion(name, fragment.parameters)
            raise DslError(
                f"fragment {quote(use.fragment)} has no parameter {quote(name)}{hint}", use.place
            )
    for name, kind in fragment.parameters.items():
        if name not in use.arguments:
            raise DslError(
                f"use {quote(use.fragment)}: missing the {kind} argument {quote(name)}", use.place
            )
