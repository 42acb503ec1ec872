"""The parts of a shortcut: `quick if tests else general`.

Every operation has a helper, which has the whole meaning. But in the usual case Python's own
operation does the same, so the code tests for that case and skips the call. A test is left out
when the compiler knows its answer.
"""

from dataclasses import dataclass
from itertools import count

from cuebook.starlark_host.language.compiler import emit
from cuebook.starlark_host.language.compiler.context import Context
from cuebook.starlark_host.language.compiler.emit import Expr
from cuebook.starlark_host.language.compiler.knowledge import NOTHING, Known
from cuebook.starlark_host.language.keys import FEW_IN_KEY
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.values import MISSING, WORD_BITS

# Each shortcut nests five Python nodes, and Python compiles only so deep a tree.
_DEEPEST_INLINED = 16
# And it takes several times as long to compile, which a huge file cannot afford.
_MOST_INLINED = 3_000
_ONE_DIGIT = (1 << 30) - 1


@dataclass(slots=True)
class Operand:
    code: Expr
    known: Known
    again: Expr | None = None
    """How to get the value once `code` has run. For a name or a literal it is `code` itself."""

    def evaluated(self) -> "Operand":
        """This operand, which is held, once its code has run."""
        assert self.again is not None
        return Operand(self.again, self.known, self.again)

    def may_be(self, kind: type) -> bool:
        return self.known.kind is None or self.known.kind is kind

    def may_be_own_key(self) -> bool:
        """Whether `is_own_key` can pass: for a string, an int, or a tuple of a few of them."""
        parts = self.known.parts or [self.known]
        return len(parts) <= FEW_IN_KEY and all(part.kind in (None, str, int) for part in parts)


def may_inline(context: Context, operations: int = 1) -> bool:
    """Whether to write more operations out. If so, they are counted."""
    runs_once = context.scope.parent is None and not context.scope.loops
    if runs_once or context.depth > _DEEPEST_INLINED or context.inlined >= _MOST_INLINED:
        return False
    context.inlined += operations
    return True


def may_inline_in_loop(context: Context) -> bool:
    """The same, for a shortcut that saves too little to be worth compiling elsewhere."""
    return context.scope.loops > 0 and may_inline(context)


def held(context: Context, operand: Operand) -> Operand:
    """`operand`, kept in a temporary unless it is at hand already."""
    if operand.again is not None:
        return operand
    name = context.scope.temporary()
    return Operand(emit.bind(name, operand.code), operand.known, emit.shared(name))


def in_temporary(name: str, known: Known = NOTHING) -> Operand:
    return Operand(emit.shared(name), known, emit.shared(name))


def at_hand(context: Context, *operands: Operand) -> tuple[list[Expr], list[Operand]]:
    """Tests that always pass and evaluate `operands` in order, and the operands afterwards.

    They go first, as any other test may end the testing before an operand has been evaluated.
    """
    tests: list[Expr] = []
    ready: list[Operand] = []
    for operand in reversed(operands):
        may_be_unassigned = operand.known.kind is None
        if operand.code is not operand.again or (tests and may_be_unassigned):
            operand = held(context, operand)
            tests.append(emit.comparison("is not", [operand.code, context.refer(MISSING)]))
        ready.append(operand.evaluated())
    return tests[::-1], ready[::-1]


def is_a(context: Context, operand: Operand, kind: type) -> list[Expr]:
    """For an operand that may be one."""
    if operand.known.kind is kind:
        return []
    return [emit.comparison("is", [emit.type_of(operand.code), context.refer(kind)])]


def fits_in(context: Context, number: Expr, bits: int) -> Expr:
    """For an int that is at hand. A loop first tries the range that Python compares quickest."""
    fits = emit.fits_in(number, bits)
    if not context.scope.loops:
        return fits
    below = emit.native("<", number, context.literal(_ONE_DIGIT))
    above = emit.native(">", number, context.literal(-_ONE_DIGIT))
    return emit.logic("or", [emit.logic("and", [below, above]), fits])


def is_own_key(context: Context, key: Operand) -> list[Expr]:
    """That `key_of` has nothing to do. For an operand that is at hand, and may be its own key."""
    if key.known.parts:
        places = (emit.subscript(key.code, context.literal(i), 0) for i in count())
        parts = map(Operand, places, key.known.parts)
        return [test for part in parts for test in is_own_key(context, part)]
    if key.known.is_short_string() or key.known.is_small_int():
        return []
    cases = []
    if key.may_be(str):
        is_short = emit.native("<=", context.helper(len, [key.code]), context.literal(SHORT))
        cases.append(emit.logic("and", [*is_a(context, key, str), is_short]))
    if key.may_be(int):
        cases.append(
            emit.logic("and", [*is_a(context, key, int), fits_in(context, key.code, WORD_BITS)])
        )
    return [emit.logic("or", cases)]


def can_take(container: Operand, key: Operand) -> list[Expr]:
    """That a list or dict can change, and that `key_to_insert` has nothing to note."""
    is_unlocked = emit.is_unlocked(container.code)
    return [is_unlocked, emit.is_not_plain(container.code)] if key.known.parts else [is_unlocked]


def shortcut(tests: list[Expr], quick: Expr, general: Expr) -> Expr:
    return emit.choice(emit.logic("and", tests), quick, general) if tests else quick
