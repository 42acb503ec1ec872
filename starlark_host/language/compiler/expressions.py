"""Compiles expressions.

While a later operand runs, an earlier one is kept in a temporary rather than only on Python's
stack, so that whatever a script holds is where a census can find it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cuebook.starlark_host.language import attributes, indexing
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import (
    ALLOCATION,
    OPERAND,
    OPERATION,
    STEP,
    Context,
)
from cuebook.starlark_host.language.compiler.emit import METER, Expr
from cuebook.starlark_host.language.compiler.formatting import filled
from cuebook.starlark_host.language.compiler.guards import Operand, held, in_temporary, may_inline
from cuebook.starlark_host.language.compiler.knowledge import (
    BOOL,
    NEW_LIST,
    NOTHING,
    Known,
    a_tuple,
    of_literal,
)
from cuebook.starlark_host.language.compiler.operations import binary, prefix
from cuebook.starlark_host.language.compiler.shortcuts import get_element
from cuebook.starlark_host.language.interpolation import interpolate
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.templates import PERCENT_TEMPLATES
from cuebook.starlark_host.language.values import MISSING, Dict, new_list, plain_dict


def _is_plain(node: syntax.Expression) -> bool:
    """Whether it is a name, a literal or a row of them, and so holds no more than its text."""
    if type(node) is syntax.Sequence:
        return all(isinstance(item, syntax.ATOMS) for item in node.items)
    if type(node) is syntax.DictDisplay:
        return all(isinstance(part, syntax.ATOMS) for entry in node.entries for part in entry)
    return isinstance(node, syntax.ATOMS)


def _short_strings(nodes: Sequence[syntax.Expression]) -> list[str]:
    """Those that are written as literals."""
    literals = [node.value for node in nodes if type(node) is syntax.Literal]
    return [value for value in literals if type(value) is str and len(value) <= SHORT]


class ExpressionCompiler(Context, ABC):
    @abstractmethod
    def closure(self, node: syntax.Lambda | syntax.Comprehension) -> Operand:
        """The expressions that have statements inside them."""

    @abstractmethod
    def call(self, node: syntax.Call) -> Operand: ...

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
        last = max(
            (i for i, node in enumerate(nodes) if not isinstance(node, syntax.ATOMS)), default=0
        )
        operands = []
        for index, node in enumerate(nodes):
            operand = self.operand(node)
            if index < last and not _is_plain(node):
                operand = self._kept(operand)
            operands.append(operand)
        return operands

    def expressions(self, nodes: Sequence[syntax.Expression]) -> list[Expr]:
        return [operand.code for operand in self.operands(nodes)]

    def held_operands(self, nodes: Sequence[syntax.Expression]) -> list[Operand]:
        return [held(self, self.operand(node)) for node in nodes]

    def _kept(self, operand: Operand) -> Operand:
        """`operand`, where a census can find it, unless it is too small to count."""
        return operand if operand.known.bounds else held(self, operand)

    def receiver_and_key(self, node: syntax.Index) -> tuple[Operand, Operand]:
        receiver = self.operand(node.receiver)
        if not isinstance(node.key, syntax.ATOMS):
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
        is_interpolation = link.operator == "%" and type(left.known.literal) is str
        if is_interpolation and (code := self._interpolation(left, link)):
            return Operand(code, Known(str))
        if not isinstance(node, syntax.ATOMS):
            left = held(self, left)
        return binary(self, link.operator, left, self.operand(node), link.at, in_place)

    def _interpolation(self, text: Operand, link: syntax.Link) -> Expr | None:
        node, template = link.operand, PERCENT_TEMPLATES[text.known.literal]
        is_row, nodes = False, [node]
        if type(node) is syntax.Sequence and not node.is_list:
            is_row, nodes = True, node.items
        if template is None or template.arguments() != [*range(len(nodes))]:
            return None
        if not may_inline(self, 1 + len(nodes)):
            return None
        self.scope.weight += STEP * is_row
        values = self.held_operands(nodes)
        again = [value.evaluated().code for value in values]
        operand = emit.tuple_of(again) if is_row else again[0]
        general = self.helper(interpolate, [METER, text.code, operand], link.at)
        return filled(self, template, dict(enumerate(values)), general)

    def _compound(self, node: syntax.Expression) -> Operand:
        self.scope.weight += OPERATION
        match node:
            case syntax.Call():
                return self.call(node)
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
