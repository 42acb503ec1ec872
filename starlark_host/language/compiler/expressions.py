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
from cuebook.starlark_host.language.compiler.operations import Operand, binary, held, known_of
from cuebook.starlark_host.language.compiler.shortcuts import entry_of, get_element
from cuebook.starlark_host.language.functions import CallShape
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.operators import unary
from cuebook.starlark_host.language.values import MISSING, new_dict, new_list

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


class ExpressionCompiler(Context, ABC):
    @abstractmethod
    def closure(self, node: syntax.Lambda | syntax.Comprehension) -> Expr:
        """The expressions that have statements inside them."""

    def expression(self, node: syntax.Expression) -> Expr:
        scope = self.scope
        if type(node) is syntax.Name:
            scope.weight += OPERAND
            return self.variable(node)
        if type(node) is syntax.Literal:
            scope.weight += OPERAND
            return self.literal(node.value)
        self.descend(node.at)
        in_use = scope.temporaries
        code = self._compound(node)
        scope.temporaries = in_use
        self.depth -= 1
        return code

    def operand(self, node: syntax.Expression) -> Operand:
        code = self.expression(node)
        return Operand(code, known_of(self, node), code if isinstance(node, _ATOMS) else None)

    def operands(self, nodes: Sequence[syntax.Expression]) -> list[Expr]:
        last = max((i for i, node in enumerate(nodes) if not isinstance(node, _ATOMS)), default=0)
        codes = []
        for index, node in enumerate(nodes):
            code = self.expression(node)
            if index < last and not _is_plain(node):
                code = emit.bind(self.scope.temporary(), code)
            codes.append(code)
        return codes

    def receiver_and_key(self, node: syntax.Index) -> tuple[Operand, Operand]:
        receiver = self.operand(node.receiver)
        if not isinstance(node.key, _ATOMS):
            receiver, _ = held(self, receiver)
        return receiver, self.operand(node.key)

    def tuple_of(self, nodes: Sequence[syntax.Expression]) -> Expr:
        values = tuple(node.value for node in nodes if type(node) is syntax.Literal)
        if len(values) < len(nodes):
            return emit.tuple_of(self.operands(nodes))
        self.scope.weight += OPERAND * len(values)
        return self.refer(values)

    def apply(self, left: Operand, link: syntax.Link, *, in_place: bool = False) -> Operand:
        self.scope.weight += OPERATION
        if not isinstance(link.operand, _ATOMS):
            left, _ = held(self, left)
        return binary(self, link.operator, left, self.operand(link.operand), link.at, in_place)

    def _compound(self, node: syntax.Expression) -> Expr:
        self.scope.weight += OPERATION
        match node:
            case syntax.Call():
                return self._call(node)
            case syntax.Chain():
                return self._chain(node)
            case syntax.Index():
                return get_element(self, *self.receiver_and_key(node), node.at)
            case syntax.Dot():
                if (value := self.universal(node)) is not MISSING:
                    return self.refer(value)
                self.scope.weight += 4 * STEP  # an attribute such as `.year` is computed
                arguments = [self.expression(node.receiver), self.literal(node.name)]
                return self.helper(attributes.get_attribute, arguments, node.at)
            case syntax.Sequence():
                self.scope.weight += ALLOCATION
                items = self.tuple_of(node.items)
                return self.helper(new_list, [items]) if node.is_list else items
            case syntax.DictDisplay():
                return self._dict(node)
            case syntax.Slice():
                return self._slice(node)
            case syntax.Prefix(operator="not"):
                return emit.negation(self.expression(node.operand))
            case syntax.Prefix():
                arguments = [METER, self.literal(node.operator), self.expression(node.operand)]
                return self.helper(unary, arguments, node.at)
            case syntax.Conditional():
                then, condition = self.expression(node.then), self.expression(node.condition)
                return emit.choice(condition, then, self.expression(node.otherwise))
        assert isinstance(node, syntax.Lambda | syntax.Comprehension)
        return self.closure(node)

    def _chain(self, node: syntax.Chain) -> Expr:
        operator = node.links[0].operator
        if operator in ("and", "or"):
            parts = [node.first, *(link.operand for link in node.links)]
            return emit.logic(operator, [self.expression(part) for part in parts])
        self.scope.weight -= OPERATION  # each link counts its own
        result = self.apply(self.operand(node.first), node.links[0])
        if len(node.links) == 1:
            return result.code
        # Nested, a long chain would be too deep for Python. So it becomes the flat
        # `(t := a + b) is MISSING or (t := t + c) is MISSING or t + d`.
        name = self.scope.temporary()
        so_far, in_use, stages = emit.shared(name), self.scope.temporaries, []
        for link in node.links[1:]:
            stages.append(
                emit.comparison("is", [emit.bind(name, result.code), self.refer(MISSING)])
            )
            result = self.apply(Operand(so_far, result.known, so_far), link)
            self.scope.temporaries = in_use
        return emit.logic("or", [*stages, result.code])

    def _dict(self, node: syntax.DictDisplay) -> Expr:
        self.scope.weight += 2 * ALLOCATION + OPERATION * len(node.entries)
        literals = [key.value for key, _ in node.entries if type(key) is syntax.Literal]
        names = [key for key in literals if type(key) is str and len(key) <= SHORT]
        if len(set(names)) == len(node.entries):
            values = self.operands([value for _, value in node.entries])
            return self.helper(new_dict, [emit.dict_of(names, values)])
        self.scope.weight += ALLOCATION * len(node.entries)
        flat = self.tuple_of([part for entry in node.entries for part in entry])
        return self.helper(indexing.dict_display, [METER, flat], node.at)

    def _slice(self, node: syntax.Slice) -> Expr:
        self.scope.weight += 2 * ALLOCATION
        given = iter(self.operands([node.receiver, *filter(None, node.bounds)]))
        arguments = [METER, next(given), *(next(given) if b else emit.NONE for b in node.bounds)]
        return self.helper(indexing.get_slice, arguments, node.at)

    def _call(self, node: syntax.Call) -> Expr:
        self.scope.weight += OPERATION * 2
        positional, keywords, star, stars = node.arguments
        known = self.universal(node.function)
        if type(known) is not Builtin or known.name in _CALLING_BACK:
            self.scope.makes_calls = True
        if star or stars or len(keywords) > _MOST_NATIVE_KEYWORDS or "__debug__" in keywords:
            return self._general_call(node)  # which also takes the one name that Python refuses
        self.scope.weight += ALLOCATION * len(keywords)
        given, shape = [*positional, *keywords.values()], CallShape(len(positional), (*keywords,))
        if type(known) is Builtin:
            entry, leading = self.refer(known.entry(shape)), [CURRENT_THREAD]
        elif type(node.function) is syntax.Dot:
            entry, leading = self._method(node.function, shape)
        else:
            return self._value_call(node.function, given, shape, node.at)
        arguments = [*leading, *self.operands(given)]
        return emit.call_with_keywords(entry, arguments, list(keywords), node.at)

    def _value_call(
        self, callee: syntax.Expression, given: list[syntax.Expression], shape: CallShape, at: int
    ) -> Expr:
        if shape.keywords:
            function, *arguments = self.operands([callee, *given])
            parts = [CURRENT_THREAD, function, self.refer(shape, shape), emit.tuple_of(arguments)]
            return self.helper(calls.call_shaped, parts, at)
        operand = self.operand(callee)
        if not all(isinstance(argument, _ATOMS) for argument in given):
            operand, _ = held(self, operand)
        entry = entry_of(self, operand, shape.positional)
        return emit.call(entry, [CURRENT_THREAD, *self.operands(given)], at)

    def _method(self, dot: syntax.Dot, shape: CallShape) -> tuple[Expr, list[Expr]]:
        """`entries(type(x)) or method_entry(x, name, shape)`, and its leading `x, thread`."""
        receiver, again = held(self, self.operand(dot.receiver))
        entries = self.refer(attributes.method_entries(dot.name, shape).get, (dot.name, shape))
        quick = emit.call(entries, [self.helper(type, [receiver.code])])
        arguments = [again, self.literal(dot.name), self.refer(shape, shape)]
        general = self.helper(attributes.method_entry, arguments, dot.at)
        return emit.logic("or", [quick, general]), [again, CURRENT_THREAD]

    def _general_call(self, node: syntax.Call) -> Expr:
        positional, keywords, star, stars = node.arguments
        self.scope.weight += 4 * ALLOCATION + OPERATION * len(keywords)
        nodes = [node.function, *positional, *keywords.values(), *filter(None, (star, stars))]
        codes = iter(self.operands(nodes))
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
