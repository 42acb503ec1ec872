"""Compiles binary operators.

Each is a call to its helper, which has the whole meaning. But where both operands may be small
ints, or both floats, Python's own operator gives the same answer, so the code tests for that and
skips the call.
"""

from enum import Enum, auto
from typing import NamedTuple

from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import Context
from cuebook.starlark_host.language.interpolation import interpolate
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.operators import AUGMENTED, BINARY
from cuebook.starlark_host.language.values import WORD_BITS

_ORDERINGS = frozenset(["==", "!=", "<", "<=", ">", ">="])
_DIVISIONS = frozenset(["/", "//", "%"])
_ON_INTS = _ORDERINGS | {"+", "-", "*", "//", "%", "&", "|", "^"}
_ON_FLOATS = _ORDERINGS | {"+", "-", "*", "/"}
# Each inlined operator nests five Python nodes, and Python compiles only so deep a tree.
_DEEPEST_INLINED = 16
# And it takes several times as long to compile, which a huge file cannot afford.
_MOST_INLINED = 3_000


class Known(Enum):
    """What the compiler can tell of a value."""

    NOTHING = auto()
    SMALL_INT = auto()
    FLOAT = auto()
    NOT_NUMBER = auto()
    NONE = auto()
    SHORT_STRING = auto()


class Operand(NamedTuple):
    code: emit.Expr
    known: Known = Known.NOTHING
    again: emit.Expr | None = None
    """How to get the value once `code` has run. For a name or a literal it is `code` itself."""

    def evaluated(self) -> "Operand":
        """This operand, which is held, once its code has run."""
        assert self.again is not None
        return Operand(self.again, self.known, self.again)


def known_of(context: Context, node: syntax.Expression) -> Known:
    match node:
        case syntax.Literal(value=int(value)) if value.bit_length() <= WORD_BITS:
            return Known.SMALL_INT
        case syntax.Literal(value=str(text)) if len(text) <= SHORT:
            return Known.SHORT_STRING
        case syntax.Literal(value=float()):
            return Known.FLOAT
        case syntax.Literal(value=int()):
            return Known.NOTHING
        case syntax.Literal() | syntax.Sequence() | syntax.DictDisplay() | syntax.Comprehension():
            return Known.NOT_NUMBER
        case syntax.Name():
            if (binder := context.scope.binder(node.name)) is not None:
                return Known.SMALL_INT if binder.names[node.name] else Known.NOTHING
            return Known.NONE if context.universal(node) is None else Known.NOTHING
    return Known.SMALL_INT if context.calls_universal(node, "len") else Known.NOTHING


def binary(
    context: Context, operator: str, left: Operand, right: Operand, at: int, in_place: bool = False
) -> Operand:
    helper = (AUGMENTED if in_place else BINARY)[operator]
    knowns = left.known, right.known
    if operator == "%" and left.known is Known.SHORT_STRING:
        helper = interpolate
    has_plain_equality = Known.NONE in knowns or Known.SHORT_STRING in knowns
    if has_plain_equality and operator in ("==", "!="):
        return Operand(emit.native(operator, left.code, right.code), Known.NOT_NUMBER)
    not_numbers = has_plain_equality or Known.NOT_NUMBER in knowns
    ints = operator in _ON_INTS and Known.FLOAT not in knowns
    floats = operator in _ON_FLOATS and context.scope.loops > 0 and Known.SMALL_INT not in knowns
    if not_numbers or not (ints or floats) or not may_inline(context):
        code = context.helper(helper, [emit.METER, left.code, right.code], at)
        return Operand(code, Known.NOT_NUMBER if not_numbers else Known.NOTHING)

    (left, first), (right, second) = held(context, left), held(context, right)
    quick = emit.native(operator, first, second)
    tests = []
    if ints:
        tests.append(_int_tests(context, operator, left, right))
        left, right = left.evaluated(), right.evaluated()
    if floats:
        tests.append(_float_tests(context, operator, left, right))
    if not all(tests):
        return Operand(quick)
    applies = emit.logic("or", [emit.logic("and", group) for group in tests])
    general = context.helper(helper, [emit.METER, first, second], at)
    return Operand(emit.choice(applies, quick, general))


def _type_tests(context: Context, kind: type, known: Known, *operands: Operand) -> list[emit.Expr]:
    """The test that all are of one type. It also evaluates them, in order and once."""
    unsure = [o.code for o in operands if o.known is not known or o.code is not o.again]
    types = [context.helper(type, [code]) for code in unsure]
    return [emit.comparison("is", [*types, context.refer(kind)])] if types else []


def _int_tests(context: Context, operator: str, left: Operand, right: Operand) -> list[emit.Expr]:
    unsized = [o.evaluated().code for o in (left, right) if o.known is not Known.SMALL_INT]
    if operator in _ORDERINGS:  # which take only as long as the smaller operand
        unsized = unsized[1:]
    tests = _type_tests(context, int, Known.SMALL_INT, left, right)
    tests += map(emit.is_small, unsized)
    return [*tests, right.evaluated().code] if operator in _DIVISIONS else tests


def _float_tests(context: Context, operator: str, left: Operand, right: Operand) -> list[emit.Expr]:
    tests = _type_tests(context, float, Known.FLOAT, left, right)
    if operator in _ORDERINGS:  # NaN has a place in the order, unlike in Python
        unsure = [o.evaluated().code for o in (left, right) if o.known is not Known.FLOAT]
        tests += [emit.native("==", value, value) for value in unsure]
    return [*tests, right.evaluated().code] if operator in _DIVISIONS else tests


def may_inline(context: Context) -> bool:
    """Whether to write one more operation out. If so, it is counted."""
    runs_once = context.scope.parent is None and not context.scope.loops
    if runs_once or context.depth > _DEEPEST_INLINED or context.inlined >= _MOST_INLINED:
        return False
    context.inlined += 1
    return True


def held(context: Context, operand: Operand) -> tuple[Operand, emit.Expr]:
    """`operand`, kept in a temporary unless it is at hand already, and the way to get it again."""
    if operand.again is not None:
        return operand, operand.again
    name = context.scope.temporary()
    again = emit.shared(name)
    return Operand(emit.bind(name, operand.code), operand.known, again), again


def in_temporary(name: str) -> Operand:
    return Operand(emit.shared(name), again=emit.shared(name))
