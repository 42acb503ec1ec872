"""Compiles binary operators.

Each is a call to its helper, which has the whole meaning. But where both operands may be small
ints, Python's own operator gives the same answer, so the code tests for that and skips the call.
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
_DIVISIONS = frozenset(["//", "%"])
_INLINED = _ORDERINGS | _DIVISIONS | {"+", "-", "*", "&", "|", "^"}
# Each inlined operator nests five Python nodes, and Python compiles only so deep a tree.
_DEEPEST_INLINED = 16
# And it takes several times as long to compile, which a huge file cannot afford.
_MOST_INLINED = 10_000


class Known(Enum):
    """What the compiler can tell of a value."""

    NOTHING = auto()
    SMALL_INT = auto()
    NOT_INT = auto()
    NONE = auto()
    SHORT_STRING = auto()


class Operand(NamedTuple):
    code: emit.Expr
    known: Known = Known.NOTHING
    again: emit.Expr | None = None
    """How to get the value once `code` has run. For a name or a literal it is `code` itself."""


def known_of(context: Context, node: syntax.Expression) -> Known:
    match node:
        case syntax.Literal(value=int(value)) if value.bit_length() <= WORD_BITS:
            return Known.SMALL_INT
        case syntax.Literal(value=str(text)) if len(text) <= SHORT:
            return Known.SHORT_STRING
        case syntax.Literal() | syntax.Sequence() | syntax.DictDisplay() | syntax.Comprehension():
            return Known.NOT_INT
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
        return Operand(emit.native(operator, left.code, right.code), Known.NOT_INT)
    not_ints = has_plain_equality or Known.NOT_INT in knowns
    if not_ints or operator not in _INLINED or not _is_worth_inlining(context):
        code = context.helper(helper, [emit.METER, left.code, right.code], at)
        return Operand(code, Known.NOT_INT if not_ints else Known.NOTHING)

    # The test for ints also evaluates both operands, in order and once.
    context.inlined += 1
    types, unsized, values = [], [], []
    for operand in (left, right):
        operand, value = held(context, operand)
        values.append(value)
        if operand.known is not Known.SMALL_INT or operand.code is not value:
            types.append(context.helper(type, [operand.code]))
        if operand.known is not Known.SMALL_INT:
            unsized.append(value)
    if operator in _ORDERINGS:  # which take only as long as the smaller operand
        unsized = unsized[1:]
    tests = [emit.comparison("is", [*types, context.refer(int)])] if types else []
    tests += [emit.is_small(value) for value in unsized]
    if operator in _DIVISIONS:
        tests.append(values[1])
    quick = emit.native(operator, *values)
    if not tests:
        return Operand(quick)
    general = context.helper(helper, [emit.METER, *values], at)
    return Operand(emit.choice(emit.logic("and", tests), quick, general))


def _is_worth_inlining(context: Context) -> bool:
    runs_once = context.scope.parent is None
    return not runs_once and context.depth <= _DEEPEST_INLINED and context.inlined < _MOST_INLINED


def held(context: Context, operand: Operand) -> tuple[Operand, emit.Expr]:
    """`operand`, kept in a temporary unless it is at hand already, and the way to get it again."""
    if operand.again is not None:
        return operand, operand.again
    name = context.scope.temporary()
    again = emit.load(name)
    return Operand(emit.bind(name, operand.code), operand.known, again), again
