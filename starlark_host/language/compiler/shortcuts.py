"""Compiles `x[i]`, `x[i] = v` and unpacking."""

from cuebook.starlark_host.language import indexing, iteration
from cuebook.starlark_host.language.compiler import emit
from cuebook.starlark_host.language.compiler.context import Context
from cuebook.starlark_host.language.compiler.emit import METER, Block, Expr
from cuebook.starlark_host.language.compiler.guards import (
    Operand,
    at_hand,
    can_take,
    held,
    is_a,
    is_own_key,
    may_inline,
    may_inline_in_loop,
    shortcut,
)
from cuebook.starlark_host.language.values import Dict, List


def _likely_container(receiver: Operand, key: Operand) -> type | None:
    """The type of `receiver` to write a shortcut for."""
    kind = receiver.known.kind or (List if key.known.kind is int else Dict)
    if kind is Dict:
        return kind if key.may_be_own_key() else None
    return kind if kind in (List, tuple, str) and key.may_be(int) else None


def _element_tests(context: Context, kind: type, receiver: Operand, key: Operand) -> list[Expr]:
    """That Python finds the same place. A `Dict` itself explains a missing key."""
    tests = is_a(context, receiver, kind)
    if kind is Dict:
        return tests + is_own_key(context, key)
    length = context.helper(len, [receiver.code])
    bounds = key.known.bounds
    if bounds and bounds[0] >= 0:
        return [*tests, emit.native("<", key.code, length)]
    if bounds and bounds[1] < 0:
        return [*tests, emit.native("<=", context.literal(-bounds[0]), length)]
    in_range = emit.native(">=", key.code, context.literal(0)), emit.native("<", key.code, length)
    return [*tests, *is_a(context, key, int), *in_range]


def get_element(context: Context, receiver: Operand, key: Operand, at: int) -> Expr:
    kind = _likely_container(receiver, key)
    affordable = may_inline if key.known.is_short_string() else may_inline_in_loop
    if kind is None or not affordable(context):
        return context.helper(indexing.get_index, [METER, receiver.code, key.code], at)
    tests, (receiver, key) = at_hand(context, receiver, key)
    tests += _element_tests(context, kind, receiver, key)
    general = context.helper(indexing.get_index, [METER, receiver.code, key.code], at)
    return shortcut(tests, emit.subscript(receiver.code, key.code, at), general)


def set_element(
    context: Context, value: Operand, receiver: Operand, key: Operand, at: int
) -> Block:
    """The operands are evaluated in this order."""
    kind = _likely_container(receiver, key)
    if not ((kind is Dict or kind is List) and may_inline_in_loop(context)):
        arguments = [METER, value.code, receiver.code, key.code]
        return [emit.evaluate(context.helper(indexing.set_index, arguments, at))]
    value = held(context, value)
    new = value.evaluated().code
    tests, (receiver, key) = at_hand(context, receiver, key)
    tests += [*_element_tests(context, kind, receiver, key), *can_take(receiver, key)]
    quick = emit.assign_element(receiver.code, key.code, new)
    general = context.helper(indexing.set_index, [METER, new, receiver.code, key.code], at)
    choice = emit.if_([(emit.logic("and", tests), [quick])], [emit.evaluate(general)])
    return [emit.evaluate(value.code), choice]


def unpacked(context: Context, value: Operand, count: int, at: int) -> Expr:
    """The `count` elements of `value`."""
    if value.known.parts is not None and len(value.known.parts) == count:
        return value.code
    wanted = context.literal(count)
    if value.known.kind is not None or not may_inline_in_loop(context):
        return context.helper(iteration.unpack, [METER, value.code, wanted], at)
    value = held(context, value)
    row = value.evaluated().code
    fits = emit.native("==", context.helper(len, [row]), wanted)
    general = context.helper(iteration.unpack, [METER, row, wanted], at)
    return shortcut([*is_a(context, value, tuple), fits], row, general)
