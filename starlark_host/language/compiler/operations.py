"""Compiles operators, with shortcuts for small ints, floats, and the keys of dicts."""

from cuebook.starlark_host.language.compiler import emit
from cuebook.starlark_host.language.compiler.context import Context
from cuebook.starlark_host.language.compiler.emit import METER, Expr
from cuebook.starlark_host.language.compiler.guards import (
    Operand,
    at_hand,
    fits_in,
    held,
    is_a,
    is_own_key,
    may_inline,
    may_inline_in_loop,
    shortcut,
)
from cuebook.starlark_host.language.compiler.knowledge import (
    BOOL,
    NOTHING,
    ORDERINGS,
    Known,
    an_int,
    of_operation,
)
from cuebook.starlark_host.language.interpolation import interpolate
from cuebook.starlark_host.language.operators import AUGMENTED, BINARY, contains, unary
from cuebook.starlark_host.language.values import MODEST_BITS, WORD_BITS, Dict, Set

_DIVISIONS = frozenset(["/", "//", "%"])
_ON_INTS = ORDERINGS | {"+", "-", "*", "//", "%", "&", "|", "^"}
_ON_FLOATS = ORDERINGS | {"+", "-", "*", "/"}


def prefix(context: Context, operator: str, operand: Operand, at: int) -> Operand:
    bounds = operand.known.bounds
    if operator == "-" and bounds and may_inline(context):
        code = emit.native("-", context.literal(0), operand.code)
        return Operand(code, an_int(-bounds[1], -bounds[0]))
    return Operand(
        context.helper(unary, [METER, context.literal(operator), operand.code], at), NOTHING
    )


def binary(
    context: Context, operator: str, left: Operand, right: Operand, at: int, in_place: bool = False
) -> Operand:
    if operator in ("in", "not in"):
        found = _membership(context, left, right, at)
        return Operand(found if operator == "in" else emit.negation(found), BOOL)
    if operator in ("==", "!=") and (_has_plain_equality(left) or _has_plain_equality(right)):
        return Operand(emit.native(operator, left.code, right.code), BOOL)
    known = of_operation(operator, left.known, right.known)
    helper = (AUGMENTED if in_place and right.known.kind is not str else BINARY)[operator]
    if operator == "%" and left.known.kind is str:
        helper = interpolate
    kinds = _likely_kinds(context, operator, left, right)
    if not kinds or not may_inline(context):
        return Operand(context.helper(helper, [METER, left.code, right.code], at), known)
    if _needs_no_test(operator, left.known, right.known):
        return Operand(emit.native(operator, left.code, right.code), known)

    left, right = held(context, left), held(context, right)
    first, second = left.evaluated(), right.evaluated()
    cases = []
    for kind in kinds:
        tests = _type_tests(context, kind, left, right)
        if kind is int:
            tests += _int_tests(context, operator, first, second)
        else:
            tests += _float_tests(operator, first, second)
        if operator in _DIVISIONS and not right.known.is_nonzero():
            tests.append(second.code)
        cases.append(emit.logic("and", tests))
        left, right = first, second
    quick = emit.native(operator, first.code, second.code)
    general = context.helper(helper, [METER, first.code, second.code], at)
    return Operand(emit.choice(emit.logic("or", cases), quick, general), known)


def _has_plain_equality(operand: Operand) -> bool:
    return operand.known.kind is type(None) or operand.known.is_short_string()


def _likely_kinds(context: Context, operator: str, left: Operand, right: Operand) -> list[type]:
    """The types of number that are worth testing for."""
    is_short_shift = operator in ("<<", ">>") and right.known.within(0, WORD_BITS)
    ints = (operator in _ON_INTS or is_short_shift) and left.may_be(int) and right.may_be(int)
    kinds: list[type] = [int] if ints else []
    known = left.known.kind, right.known.kind
    if operator in _ON_FLOATS and known != (int, int):
        is_likely = not ints or (context.scope.loops > 0 and known == (None, None))
        if is_likely and all(o.may_be(float) or o.known.bounds for o in (left, right)):
            kinds.append(float)
    return kinds


def _needs_no_test(operator: str, left: Known, right: Known) -> bool:
    if operator in _DIVISIONS and not right.is_nonzero():
        return False
    if operator in ORDERINGS:
        return all(known.bounds or known.literal is not None for known in (left, right))
    return all(known.bounds or known.kind is float for known in (left, right))


def _type_tests(context: Context, kind: type, *operands: Operand) -> list[Expr]:
    """The test that all those of unknown type are of this one. It evaluates all, in order."""
    unsure = [o for o in operands if o.known.kind is None or o.code is not o.again]
    if all(operand.may_be(kind) for operand in unsure):
        types = [emit.type_of(operand.code) for operand in unsure]
        return [emit.comparison("is", [*types, context.refer(kind)])] if types else []
    tests, ready = at_hand(context, *operands)
    return tests + [test for o in ready if o.may_be(kind) for test in is_a(context, o, kind)]


def _int_tests(context: Context, operator: str, left: Operand, right: Operand) -> list[Expr]:
    unsized = [operand.code for operand in (left, right) if operand.known.bounds is None]
    if operator in ORDERINGS and (left.known.kind is None or right.known.kind is None):
        unsized = unsized[1:]  # as they take only as long as the smaller operand
    return [fits_in(context, number, MODEST_BITS) for number in unsized]


def _float_tests(operator: str, left: Operand, right: Operand) -> list[Expr]:
    if operator not in ORDERINGS:
        return []
    # NaN has a place in the order, unlike in Python.
    unsure = [o.code for o in (left, right) if o.may_be(float) and o.known.literal is None]
    return [emit.native("==", value, value) for value in unsure]


def _membership(context: Context, item: Operand, container: Operand, at: int) -> Expr:
    kind = container.known.kind or Dict
    if not (kind in (Dict, Set) and item.may_be_own_key() and may_inline_in_loop(context)):
        return context.helper(contains, [METER, item.code, container.code], at)
    tests, (item, container) = at_hand(context, item, container)
    tests += [*is_own_key(context, item), *is_a(context, container, kind)]
    general = context.helper(contains, [METER, item.code, container.code], at)
    return shortcut(tests, emit.native("in", item.code, container.code), general)
