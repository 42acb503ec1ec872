"""Compiles expressions.

While a later operand runs, an earlier one is kept in a temporary rather than only on Python's
stack, so that whatever a script holds is where a census can find it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cuebook.starlark_host.language import attributes, calls, indexing
from cuebook.starlark_host.language.builtin import Builtin
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import (
    ALLOCATION,
    OPERAND,
    OPERATION,
    STEP,
    Context,
)
from cuebook.starlark_host.language.compiler.emit import CURRENT_THREAD, METER, Expr
from cuebook.starlark_host.language.compiler.guards import Operand, held, in_temporary
from cuebook.starlark_host.language.compiler.knowledge import (
    BOOL,
    NEW_LIST,
    NOTHING,
    Known,
    a_tuple,
    of_call,
    of_literal,
)
from cuebook.starlark_host.language.compiler.operations import binary, prefix
from cuebook.starlark_host.language.compiler.shortcuts import (
    entry_of,
    get_element,
    length_of,
    method_entry_of,
)
from cuebook.starlark_host.language.functions import CallShape, parameter_name
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.values import MISSING, Dict, new_dict, new_list, plain_dict

_ATOMS = (syntax.Name, syntax.Literal)
_CALLING_BACK = ("max", "min", "sorted")
# Python checks each keyword of a call against all the others.
_MOST_NATIVE_KEYWORDS = 16


def _is_plain(node: syntax.Expression) -> bool:
    """Whether it is a name, a literal or a row of them, and so holds no more than its text."""
    if type(node) is syntax.Sequence:
        return all(isinstance(item, _ATOMS) for item in node.items)
    if type(node) is syntax.DictDisplay:
        return all(isinstance(part, _ATOMS) for entry in node.entries for part in entry)
    return isinstance(node, _ATOMS)


def _short_strings(nodes: Sequence[syntax.Expression]) -> list[str]:
    """Those that are written as literals."""
    literals = [node.value for node in nodes if type(node) is syntax.Literal]
    return [value for value in literals if type(value) is str and len(value) <= SHORT]


def _shape_of(node: syntax.Call, arguments: list[Operand]) -> CallShape:
    positional, keywords, _, _ = node.arguments
    return CallShape(len(positional), (*keywords,), tuple([a.known.kind for a in arguments]))


class ExpressionCompiler(Context, ABC):
    @abstractmethod
    def closure(self, node: syntax.Lambda | syntax.Comprehension) -> Operand:
        """The expressions that have statements inside them."""

    def expression(self, node: syntax.Expression) -> Expr:
        return self.operand(node).code

    def operand(self, node: syntax.Expression) -> Operand:
        scope = self.scope
        if type(node) is syntax.Name:
            scope.weight += OPERAND
            code = self.variable(node)
            return Operand(code, self.known_of(node), code)
        if type(node) is syntax.Literal:
            scope.weight += OPERAND
            code = self.literal(node.value)
            return Operand(code, of_literal(node.value), code)
        self.descend(node.at)
        in_use = scope.temporaries
        operand = self._compound(node)
        scope.temporaries = in_use
        self.depth -= 1
        return operand

    def operands(self, nodes: Sequence[syntax.Expression]) -> list[Operand]:
        last = max((i for i, node in enumerate(nodes) if not isinstance(node, _ATOMS)), default=0)
        operands = []
        for index, node in enumerate(nodes):
            operand = self.operand(node)
            if index < last and not _is_plain(node):
                operand = self._kept(operand)
            operands.append(operand)
        return operands

    def expressions(self, nodes: Sequence[syntax.Expression]) -> list[Expr]:
        return [operand.code for operand in self.operands(nodes)]

    def _kept(self, operand: Operand) -> Operand:
        """`operand`, where a census can find it, unless it is too small to count."""
        return operand if operand.known.bounds else held(self, operand)

    def receiver_and_key(self, node: syntax.Index) -> tuple[Operand, Operand]:
        receiver = self.operand(node.receiver)
        if not isinstance(node.key, _ATOMS):
            receiver = held(self, receiver)
        return receiver, self.operand(node.key)

    def tuple_of(self, nodes: Sequence[syntax.Expression]) -> Operand:
        values = tuple(node.value for node in nodes if type(node) is syntax.Literal)
        if len(values) < len(nodes):
            items = self.operands(nodes)
            code = emit.tuple_of([item.code for item in items])
            return Operand(code, a_tuple([item.known for item in items]))
        self.scope.weight += OPERAND * len(values)
        return Operand(self.refer(values), Known(tuple, each=NOTHING))

    def apply(self, left: Operand, link: syntax.Link, *, in_place: bool = False) -> Operand:
        self.scope.weight += OPERATION
        node = link.operand
        if link.operator in ("in", "not in") and type(node) is syntax.Sequence:
            choices = _short_strings(node.items)
            if len(choices) == len(node.items):  # Python agrees on what these equal
                self.scope.weight += STEP + OPERATION * len(choices)
                return Operand(emit.native(link.operator, left.code, self.refer((*choices,))), BOOL)
        if not isinstance(node, _ATOMS):
            left = held(self, left)
        return binary(self, link.operator, left, self.operand(node), link.at, in_place)

    def _compound(self, node: syntax.Expression) -> Operand:
        self.scope.weight += OPERATION
        match node:
            case syntax.Call():
                return self._call(node)
            case syntax.Chain():
                return self._chain(node)
            case syntax.Index():
                return Operand(get_element(self, *self.receiver_and_key(node), node.at), NOTHING)
            case syntax.Dot():
                return Operand(self._attribute(node), NOTHING)
            case syntax.Sequence():
                self.scope.weight += ALLOCATION
                items = self.tuple_of(node.items)
                if node.is_list:
                    return Operand(self.helper(new_list, [items.code]), NEW_LIST)
                return items
            case syntax.DictDisplay():
                return Operand(self._dict(node), Known(Dict))
            case syntax.Slice():
                return self._slice(node)
            case syntax.Prefix(operator="not"):
                return Operand(emit.negation(self.expression(node.operand)), BOOL)
            case syntax.Prefix():
                return prefix(self, node.operator, self.operand(node.operand), node.at)
            case syntax.Conditional():
                then, condition = self.expression(node.then), self.expression(node.condition)
                otherwise = self.expression(node.otherwise)
                return Operand(emit.choice(condition, then, otherwise), NOTHING)
        assert isinstance(node, syntax.Lambda | syntax.Comprehension)
        return self.closure(node)

    def _attribute(self, node: syntax.Dot) -> Expr:
        if (value := self.universal(node)) is not MISSING:
            return self.refer(value)
        self.scope.weight += 4 * STEP  # an attribute such as `.year` is computed
        arguments = [self.expression(node.receiver), self.literal(node.name)]
        return self.helper(attributes.get_attribute, arguments, node.at)

    def _chain(self, node: syntax.Chain) -> Operand:
        operator = node.links[0].operator
        if operator in ("and", "or"):
            parts = [node.first, *(link.operand for link in node.links)]
            return Operand(emit.logic(operator, [self.expression(part) for part in parts]), NOTHING)
        self.scope.weight -= OPERATION  # each link counts its own
        result = self.apply(self.operand(node.first), node.links[0])
        if len(node.links) == 1:
            return result
        # Nested, a long chain would be too deep for Python. So it becomes the flat
        # `(t := a + b) is MISSING or (t := t + c) is MISSING or t + d`.
        name = self.scope.temporary()
        in_use, stages = self.scope.temporaries, []
        for link in node.links[1:]:
            stages.append(
                emit.comparison("is", [emit.bind(name, result.code), self.refer(MISSING)])
            )
            result = self.apply(in_temporary(name, result.known), link)
            self.scope.temporaries = in_use
        return Operand(emit.logic("or", [*stages, result.code]), result.known)

    def _dict(self, node: syntax.DictDisplay) -> Expr:
        self.scope.weight += 2 * ALLOCATION + OPERATION * len(node.entries)
        names = _short_strings([key for key, _ in node.entries])
        if len(set(names)) == len(node.entries):
            values = self.expressions([value for _, value in node.entries])
            return self.helper(plain_dict, [emit.dict_of(names, values)])
        self.scope.weight += ALLOCATION * len(node.entries)
        flat = self.tuple_of([part for entry in node.entries for part in entry])
        return self.helper(indexing.dict_display, [METER, flat.code], node.at)

    def _slice(self, node: syntax.Slice) -> Operand:
        self.scope.weight += 2 * ALLOCATION
        receiver, *bounds = self.operands([node.receiver, *filter(None, node.bounds)])
        given = (bound.code for bound in bounds)
        arguments = [METER, receiver.code, *(next(given) if b else emit.NONE for b in node.bounds)]
        code = self.helper(indexing.get_slice, arguments, node.at)
        return Operand(code, Known(receiver.known.kind))

    def _call(self, node: syntax.Call) -> Operand:
        self.scope.weight += OPERATION * 2
        positional, keywords, star, stars = node.arguments
        function = self.universal(node.function)
        if type(function) is not Builtin or function.name in _CALLING_BACK:
            self.scope.makes_calls = True
        if star or stars or len(keywords) > _MOST_NATIVE_KEYWORDS or "__debug__" in keywords:
            # This also takes the one name that Python refuses.
            return Operand(self._general_call(node), NOTHING)
        self.scope.weight += ALLOCATION * len(keywords)
        given = [*positional, *keywords.values()]
        if type(function) is Builtin:
            return self._builtin_call(node, function, self.operands(given))
        if type(node.function) is syntax.Dot:
            return self._method_call(node, node.function, given)
        callee = self.operand(node.function)
        if not all(isinstance(argument, _ATOMS) for argument in given):
            callee = held(self, callee)
        entry = entry_of(self, callee, CallShape(len(positional), (*keywords,)))
        arguments = [CURRENT_THREAD, *self.expressions(given)]
        names = [parameter_name(keyword) for keyword in keywords]
        return Operand(emit.call_with_keywords(entry, arguments, names, node.at), NOTHING)

    def _builtin_call(self, node: syntax.Call, function: Builtin, given: list[Operand]) -> Operand:
        shape = _shape_of(node, given)
        if function.name == "len" and len(given) == shape.positional == 1:
            code = length_of(self, function, given[0], node.at)
        else:
            entry = self.refer(function.entry(shape))
            arguments = [CURRENT_THREAD, *(argument.code for argument in given)]
            code = emit.call_with_keywords(entry, arguments, shape.keywords, node.at)
        return Operand(code, of_call(function, [argument.known for argument in given]))

    def _method_call(
        self, node: syntax.Call, dot: syntax.Dot, nodes: list[syntax.Expression]
    ) -> Operand:
        receiver = held(self, self.operand(dot.receiver))
        given = self.operands(nodes)
        shape = _shape_of(node, given)
        method = attributes.library_methods(dot.name).get(receiver.known.kind)
        if method is None:
            entry = method_entry_of(self, receiver, dot.name, shape, dot.at)
            receiver, known = receiver.evaluated(), NOTHING
        else:
            entry = self.refer(method.entry(shape))
            known = of_call(method, [argument.known for argument in given])
        arguments = [receiver.code, CURRENT_THREAD, *(argument.code for argument in given)]
        return Operand(emit.call_with_keywords(entry, arguments, shape.keywords, node.at), known)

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
