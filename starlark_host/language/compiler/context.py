"""What the whole of one file's compilation shares: names, constants and limits."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any, Final

from cuebook.journal.limits import Limits
from cuebook.starlark_host.errors import did_you_mean, past_limit, shorten
from cuebook.starlark_host.language.attributes import UNIVERSE, Namespace
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.knowledge import NOTHING, Known
from cuebook.starlark_host.language.compiler.scopes import Scope
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.source import VARIABLE_PREFIX, Source
from cuebook.starlark_host.language.values import MISSING, WORD_BITS, Value

# Weights, in eighths of a step. A step is about one small statement.
STEP: Final = 8
OPERAND: Final = 1
OPERATION: Final = 2
ALLOCATION: Final = 6

TOP_LEVEL_DEPTH: Final = -1
"""The depth of a file's own statements. Neither they nor the body of a def among them is nested."""

# Python's compiler copies a function's variables once for each function inside it. One that the
# inner function captures costs far more. The bound, about a second of work, is for the whole file.
_MOST_VARIABLES_COPIED = 25_000_000
_COPIES_PER_CAPTURE = 100


def steps_for(weight: int) -> int:
    return max(1, weight // STEP)


class Context:
    def __init__(self, source: Source, predeclared: frozenset[str], limits: Limits) -> None:
        self.source = source
        self.limits = limits
        self.predeclared = predeclared
        self.used_predeclared: set[str] = set()
        self.constants: dict[str, Any] = {}
        self.scope = Scope(None, {})
        self.depth = TOP_LEVEL_DEPTH - 1
        self.inlined = 0
        self._variables_copied = 0
        self._references: dict[object, emit.Expr] = {}

    def refer(self, value: object, key: object = None) -> emit.Expr:
        """An expression for a Python object, under a name that no script can spell."""
        key = key or id(value)
        if key not in self._references:
            name = f"${len(self.constants)}"
            self.constants[name] = value
            self._references[key] = emit.load(name)
        return self._references[key]

    def literal(self, value: Value) -> emit.Expr:
        if type(value) is int and value.bit_length() > WORD_BITS:
            return self.refer(
                value
            )  # Python hashes its constants, and these can be made to collide
        is_small = type(value) is int or (type(value) is str and len(value) <= SHORT)
        return emit.shared_constant(value) if is_small else emit.constant(value)

    def helper(self, function: object, args: list[emit.Expr], at: int = 0) -> emit.Expr:
        return emit.call(self.refer(function), args, at)

    def descend(self, at: int) -> None:
        self.depth += 1
        if self.depth > self.limits.nesting:
            what = "blocks and expressions are nested too deeply"
            raise self.source.error(at, past_limit(what, "nesting", self.limits.nesting).message)

    def open_scope(self, names: Iterable[str], *, is_comprehension: bool = False) -> None:
        self.scope = Scope(self.scope, dict.fromkeys(names, NOTHING), is_comprehension)

    def close_scope(self, at: int) -> Scope:
        closed = self.scope
        variables = len(closed.names) + closed.all_temporaries + closed.inner_functions
        self._variables_copied += variables * closed.inner_functions
        self._variables_copied += _COPIES_PER_CAPTURE * len(closed.captures)
        if self._variables_copied > _MOST_VARIABLES_COPIED:
            problem = "too many inner functions for the variables around them"
            raise self.source.error(at, f"{problem}; split the largest functions, or the file")
        self.scope = closed.parent or closed
        self.scope.inner_functions += 1 + closed.inner_functions
        return closed

    def variable(self, node: syntax.Name) -> emit.Expr:
        name = node.name
        binder = self.scope.binder(name)
        if binder is not None and binder is not self.scope and binder.parent is not None:
            for scope in takewhile(lambda scope: scope is not binder, self.scope.outwards()):
                scope.captures.add(name)
        elif binder is None:
            if name in self.predeclared:
                self.used_predeclared.add(name)
            elif name in UNIVERSE:
                value = UNIVERSE[name]
                return (
                    emit.shared_constant(value)
                    if value in (None, True, False)
                    else self.refer(value)
                )
            else:
                visible = [known for scope in self.scope.outwards() for known in scope.names]
                hint = did_you_mean(name, [*visible, *self.predeclared, *UNIVERSE])
                raise self.source.error(node.at, f"undefined: {shorten(name)}{hint}")
        return emit.load(VARIABLE_PREFIX + name, node.at)

    def known_of(self, node: syntax.Name) -> Known:
        if self.scope.binder(node.name) is not None:
            return self.scope.known_of(node.name)
        value = self.universal(node)
        return NOTHING if value is MISSING else Known(type(value))

    def universal(self, node: syntax.Expression) -> Value:
        """The value of a name such as `len` or `json.encode` that nothing shadows, or `MISSING`."""
        if type(node) is syntax.Dot and type(node.receiver) is syntax.Name:
            module = self.universal(node.receiver)
            return module.fields().get(node.name, MISSING) if type(module) is Namespace else MISSING
        if type(node) is syntax.Name and node.name in UNIVERSE:
            shadowed = node.name in self.predeclared or self.scope.binder(node.name)
            return MISSING if shadowed else UNIVERSE[node.name]
        return MISSING
