"""Which names a block binds, and what the compiler tracks for each Python function that it emits.

Starlark's scopes are Python's: a name bound anywhere in a function is local to all of it. So each
def, lambda and comprehension becomes a Python function, and Python makes the closures.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.knowledge import NOTHING, Known
from cuebook.starlark_host.language.source import TEMPORARY_PREFIX


def target_bindings(target: syntax.Expression) -> list[syntax.Name]:
    if type(target) is syntax.Sequence:
        return [binding for item in target.items for binding in target_bindings(item)]
    return [target] if type(target) is syntax.Name else []


def block_bindings(block: Iterable[syntax.Statement]) -> list[syntax.Name]:
    """Each loop asks for these. A generator would hand each one up through every block."""
    bindings: list[syntax.Name] = []
    for statement in block:
        match statement:
            case syntax.Assign() | syntax.Augment():
                bindings += target_bindings(statement.target)
            case syntax.Def():
                bindings.append(syntax.Name(statement.at, statement.name))
            case syntax.Load():
                bindings += (name for name, _ in statement.bindings)
            case syntax.For():
                bindings += target_bindings(statement.target)
                bindings += block_bindings(statement.body)
            case syntax.If():
                for _, body in statement.branches:
                    bindings += block_bindings(body)
                bindings += block_bindings(statement.otherwise)
    return bindings


@dataclass(slots=True)
class Scope:
    parent: "Scope | None"
    names: dict[str, Known]
    """For each name bound here, what is known of it at the statement being compiled."""
    is_comprehension: bool = False
    learnt: list[str] = field(default_factory=list)
    """The names bound so far by the blocks that are being compiled."""
    hoisted: emit.Block = field(default_factory=list)
    """Functions for the lambdas and comprehensions of the statement being compiled."""
    weight: int = 0
    """The work in the block being compiled, in eighths of a step."""
    makes_calls: bool = False
    captures: set[str] = field(default_factory=set)
    """The variables of enclosing functions that it uses."""
    loops: int = 0
    finally_blocks: int = 0
    temporaries: int = 0
    """How many are in use."""
    most_temporaries: int = 0
    """The most in use at once in the statement being compiled."""
    all_temporaries: int = 0
    inner_functions: int = 0

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def binder(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope is not None and name not in scope.names:
            scope = scope.parent
        return scope

    def known_of(self, name: str) -> Known:
        """For a name that is bound here or further out."""
        scope, runs_now = self, True
        while name not in scope.names and scope.parent is not None:
            runs_now &= scope.is_comprehension
            scope = scope.parent
        # By the time that a function runs, only a global cannot have been bound anew.
        return scope.names[name] if runs_now or scope.parent is None else NOTHING

    def learn(self, name: str, known: Known) -> None:
        self.names[name] = known
        self.learnt.append(name)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.names[name] = NOTHING

    def forget_since(self, count: int) -> None:
        """Forget all but the first `count` things learnt, on leaving a block that may not run."""
        self.forget(self.learnt[count:])
        del self.learnt[count:]

    def temporary(self) -> str:
        """A local for an intermediate value. Unlike Python's stack, a census can see it."""
        self.temporaries += 1
        self.most_temporaries = max(self.most_temporaries, self.temporaries)
        self.all_temporaries = max(self.all_temporaries, self.temporaries)
        return f"{TEMPORARY_PREFIX}{self.temporaries}"

    def release_temporaries(self, kept: int) -> emit.Block:
        """Drop what all but the first `kept` hold."""
        names = [f"{TEMPORARY_PREFIX}{n + 1}" for n in range(kept, self.most_temporaries)]
        self.temporaries = self.most_temporaries = kept
        return [emit.assign(names, emit.NONE)] if names else []

    def take_hoisted(self) -> emit.Block:
        hoisted, self.hoisted = self.hoisted, []
        return hoisted
