"""Compiles `x[i]`, `x[i] = v`, unpacking, and finding the code to call.

As with operators, a helper has the whole meaning. In a loop the code first tests for the usual
case, in which Python does the same and cannot fail, and skips the call.
"""

from cuebook.starlark_host.language import calls, indexing, iteration
from cuebook.starlark_host.language.compiler import emit
from cuebook.starlark_host.language.compiler.context import Context
from cuebook.starlark_host.language.compiler.emit import METER, Block, Expr
from cuebook.starlark_host.language.compiler.operations import Known, Operand, held, may_inline
from cuebook.starlark_host.language.functions import Function
from cuebook.starlark_host.language.values import Dict, List


def _is_a(context: Context, value: Expr, kind: type) -> Expr:
    return emit.comparison("is", [context.helper(type, [value]), context.refer(kind)])


def _is_inlined(context: Context, key: Operand) -> bool:
    """Only a key that is at hand, as the test may end before it would be evaluated."""
    is_usual = key.known in (Known.SMALL_INT, Known.SHORT_STRING) and key.code is key.again
    return is_usual and context.scope.loops > 0 and may_inline(context)


def _has_element(context: Context, receiver: Operand, key: Operand) -> list[Expr]:
    container = receiver.evaluated().code
    if key.known is Known.SHORT_STRING:
        return [_is_a(context, receiver.code, Dict), emit.native("in", key.code, container)]
    bounds = [context.literal(-1), key.code, context.helper(len, [container])]
    return [_is_a(context, receiver.code, List), emit.comparison("<", bounds)]


def get_element(context: Context, receiver: Operand, key: Operand, at: int) -> Expr:
    if not _is_inlined(context, key):
        return context.helper(indexing.get_index, [METER, receiver.code, key.code], at)
    receiver, container = held(context, receiver)
    general = context.helper(indexing.get_index, [METER, container, key.code], at)
    applies = emit.logic("and", _has_element(context, receiver, key))
    return emit.choice(applies, emit.subscript(container, key.code), general)


def set_element(
    context: Context, value: Operand, receiver: Operand, key: Operand, at: int
) -> Block:
    """The operands are evaluated in this order."""
    if not _is_inlined(context, key):
        arguments = [METER, value.code, receiver.code, key.code]
        return [emit.evaluate(context.helper(indexing.set_index, arguments, at))]
    (value, new), (receiver, container) = held(context, value), held(context, receiver)
    applies = [*_has_element(context, receiver, key), emit.is_unlocked(container)]
    quick = emit.assign_element(container, key.code, new)
    general = context.helper(indexing.set_index, [METER, new, container, key.code], at)
    choice = emit.if_([(emit.logic("and", applies), [quick])], [emit.evaluate(general)])
    return [emit.evaluate(value.code), choice]


def unpacked(context: Context, value: Operand, count: int, at: int) -> Expr:
    """The `count` elements of `value`."""
    wanted = context.literal(count)
    if not (context.scope.loops and may_inline(context)):
        return context.helper(iteration.unpack, [METER, value.code, wanted], at)
    value, row = held(context, value)
    fits = emit.native("==", context.helper(len, [row]), wanted)
    general = context.helper(iteration.unpack, [METER, row, wanted], at)
    return emit.choice(emit.logic("and", [_is_a(context, value.code, tuple), fits]), row, general)


def entry_of(context: Context, callee: Operand, count: int) -> Expr:
    """The Python function to call with the thread and `count` positional arguments."""
    given = context.literal(count)
    if not (context.scope.loops and may_inline(context)):
        return context.helper(calls.entry, [callee.code, given])
    callee, function = held(context, callee)
    fits, code = emit.code_taking(function, given)
    general = context.helper(calls.entry, [function, given])
    return emit.choice(
        emit.logic("and", [_is_a(context, callee.code, Function), fits]), code, general
    )
