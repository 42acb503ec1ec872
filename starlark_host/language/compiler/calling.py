"""Compiles calls. Each finds a Python function, its entry, and passes it the arguments as given."""

from abc import ABC

from cuebook.starlark_host.language import attributes, calls
from cuebook.starlark_host.language.builtin import Builtin
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import ALLOCATION, OPERATION, Context
from cuebook.starlark_host.language.compiler.emit import CURRENT_THREAD, Expr
from cuebook.starlark_host.language.compiler.expressions import ExpressionCompiler
from cuebook.starlark_host.language.compiler.formatting import filled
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
from cuebook.starlark_host.language.compiler.knowledge import NOTHING, Known, of_call
from cuebook.starlark_host.language.functions import CallShape, Function, parameter_name
from cuebook.starlark_host.language.templates import BRACE_TEMPLATES
from cuebook.starlark_host.language.values import SIZED, Dict, List, new_dict

_CALLING_BACK = ("max", "min", "sorted")
# Python checks each keyword of a call against all the others.
_MOST_NATIVE_KEYWORDS = 16
# By receiver, name and count of arguments, the methods that in the usual case are Python's own.
_NATIVE_METHODS: dict[tuple[type | None, str, int], emit.NativeMethod] = {
    (List, "append", 1): "append",
    (Dict, "get", 1): "get",
    (Dict, "get", 2): "get",
    (Dict, "setdefault", 2): "setdefault",
}


class CallCompiler(ExpressionCompiler, ABC):
    def call(self, node: syntax.Call) -> Operand:
        self.scope.weight += OPERATION * 2
        positional, keywords, star, stars = node.arguments
        function = self.universal(node.function)
        if type(function) is not Builtin or function.name in _CALLING_BACK:
            self.scope.makes_calls = True
        if star or stars or len(keywords) > _MOST_NATIVE_KEYWORDS or "__debug__" in keywords:
            # This also takes the one name that Python refuses.
            return Operand(self._general_call(node), NOTHING)
        self.scope.weight += ALLOCATION * len(keywords)
        nodes = [*positional, *keywords.values()]
        if type(function) is Builtin:
            given = self.operands(nodes)
            if function.name == "len" and len(positional) == len(given) == 1:
                return Operand(_length(self, function, given[0], node.at), of_call(function, []))
            return self._library_call(node, function, [CURRENT_THREAD], given)
        if type(node.function) is syntax.Dot:
            return self._method_call(node, node.function, nodes)
        callee = self.operand(node.function)
        if not all(isinstance(argument, syntax.ATOMS) for argument in nodes):
            callee = held(self, callee)
        entry = _entry(self, callee, CallShape(len(positional), (*keywords,)))
        arguments = [CURRENT_THREAD, *self.expressions(nodes)]
        names = [parameter_name(keyword) for keyword in keywords]
        return Operand(emit.call_with_keywords(entry, arguments, names, node.at), NOTHING)

    def _library_call(
        self, node: syntax.Call, function: Builtin, leading: list[Expr], given: list[Operand]
    ) -> Operand:
        shape = _shape_of(node, given)
        arguments = [*leading, *(argument.code for argument in given)]
        entry = self.refer(function.entry(shape))
        code = emit.call_with_keywords(entry, arguments, shape.keywords, node.at)
        return Operand(code, of_call(function, [argument.known for argument in given]))

    def _method_call(
        self, node: syntax.Call, dot: syntax.Dot, nodes: list[syntax.Expression]
    ) -> Operand:
        receiver = held(self, self.operand(dot.receiver))
        kind = receiver.known.kind
        method = attributes.library_methods(dot.name).get(kind)
        if method is None:
            given = self.operands(nodes)
            shape = _shape_of(node, given)
            entry = _method_entry(self, receiver, dot.name, shape, dot.at)
            arguments = [receiver.evaluated().code, CURRENT_THREAD, *(a.code for a in given)]
            return Operand(
                emit.call_with_keywords(entry, arguments, shape.keywords, node.at), NOTHING
            )
        if dot.name == "format" and (code := self._format(node, method, receiver, nodes)):
            return Operand(code, Known(str))
        native = _NATIVE_METHODS.get((kind, dot.name, len(nodes)))
        if native and not node.arguments.keywords and may_inline_in_loop(self):
            return Operand(self._native_call(node, method, native, receiver), NOTHING)
        leading = [receiver.code, CURRENT_THREAD]
        return self._library_call(node, method, leading, self.operands(nodes))

    def _native_call(
        self, node: syntax.Call, method: Builtin, name: emit.NativeMethod, receiver: Operand
    ) -> Expr:
        given = self.held_operands(node.arguments.positional)
        is_keyed = receiver.known.kind is Dict
        if is_keyed and not given[0].may_be_own_key():
            return self._library_call(node, method, [receiver.code, CURRENT_THREAD], given).code
        tests, (receiver, *given) = at_hand(self, receiver, *given)
        general = self._library_call(node, method, [receiver.code, CURRENT_THREAD], given).code
        if is_keyed:
            tests += is_own_key(self, given[0])
        if name != "get":
            tests += can_take(receiver, given[0]) if is_keyed else [emit.is_unlocked(receiver.code)]
        quick = emit.call_method(receiver.code, name, [argument.code for argument in given])
        return shortcut(tests, quick, general)

    def _format(
        self, node: syntax.Call, method: Builtin, text: Operand, nodes: list[syntax.Expression]
    ) -> Expr | None:
        names: list[int | str] = [*range(len(node.arguments.positional)), *node.arguments.keywords]
        template = BRACE_TEMPLATES[text.known.literal] if text.known.literal else None
        if template is None or {*template.arguments()} != {*names}:
            return None
        if not may_inline(self, 1 + len(template.fields)):
            return None
        given = self.held_operands(nodes)
        again = [argument.evaluated() for argument in given]
        general = self._library_call(node, method, [text.code, CURRENT_THREAD], again)
        return filled(self, template, dict(zip(names, given, strict=True)), general.code)

    def _general_call(self, node: syntax.Call) -> Expr:
        positional, keywords, star, stars = node.arguments
        self.scope.weight += 4 * ALLOCATION + OPERATION * len(keywords)
        nodes = [node.function, *positional, *keywords.values(), *filter(None, (star, stars))]
        codes = iter(self.expressions(nodes))
        arguments = [
            CURRENT_THREAD,
            next(codes),
            emit.tuple_of([next(codes) for _ in positional]),
            emit.dict_of(list(keywords), [next(codes) for _ in keywords]),
        ]
        if not (star or stars):
            return self.helper(calls.call, arguments, node.at)
        arguments.append(next(codes) if star else emit.tuple_of([]))
        arguments.append(next(codes) if stars else self.helper(new_dict, []))
        return self.helper(calls.call_spread, arguments, node.at)


def _shape_of(node: syntax.Call, given: list[Operand]) -> CallShape:
    positional, keywords, _, _ = node.arguments
    return CallShape(len(positional), (*keywords,), tuple([a.known.kind for a in given]))


def _length(context: Context, function: Builtin, value: Operand, at: int) -> Expr:
    """A call of `function`, which is `len`."""
    if value.known.kind in SIZED:
        return context.helper(len, [value.code])
    if not may_inline_in_loop(context):
        return context.helper(function.code, [CURRENT_THREAD, value.code], at)
    value = held(context, value)
    again = value.evaluated().code
    is_sized = emit.native("in", emit.type_of(value.code), context.refer(SIZED))
    general = context.helper(function.code, [CURRENT_THREAD, again], at)
    return shortcut([is_sized], context.helper(len, [again]), general)


def _entry(context: Context, callee: Operand, shape: CallShape) -> Expr:
    """The Python function to call with the thread and arguments of this shape."""
    if callee.known.takes is not None and callee.known.takes(shape):
        return emit.code_of(callee.code)
    if shape.keywords:
        return context.helper(calls.keyword_entry, [callee.code, context.refer(shape, shape)])
    given = context.literal(shape.positional)
    if callee.known.kind is not None or not may_inline_in_loop(context):
        return context.helper(calls.entry, [callee.code, given])
    callee = held(context, callee)
    function = callee.evaluated().code
    tests = [*is_a(context, callee, Function), emit.takes_exactly(function, given)]
    general = context.helper(calls.entry, [function, given])
    return shortcut(tests, emit.code_of(function), general)


def _method_entry(
    context: Context, receiver: Operand, name: str, shape: CallShape, at: int
) -> Expr:
    """The Python function to call with `receiver`, which is held, the thread and the arguments."""
    entries = {k: m.entry(shape) for k, m in attributes.library_methods(name).items()}
    found_from = receiver.evaluated().code if entries else receiver.code
    arguments = [found_from, context.literal(name), context.refer(shape, shape)]
    general = context.helper(attributes.method_entry, arguments, at)
    if not entries:
        return general
    kind = emit.type_of(receiver.code)
    if len(entries) > 1:
        by_kind = context.refer(entries.get, (name, shape))
        return emit.logic("or", [emit.call(by_kind, [kind]), general])
    ((owner, entry),) = entries.items()
    is_owner = emit.comparison("is", [kind, context.refer(owner)])
    return shortcut([is_owner], context.refer(entry), general)
