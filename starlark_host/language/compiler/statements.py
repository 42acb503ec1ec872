"""Compiles statements, and the lambdas and comprehensions that become Python functions.

Steps are paid in advance, for a whole block at once: on entering a function, at each turn of a
loop, and on taking a branch that is more than trivial.
"""

from collections.abc import Callable, Sequence
from functools import partial

from cuebook.starlark_host.language import attributes, indexing, iteration
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import (
    ALLOCATION,
    OPERAND,
    OPERATION,
    STEP,
    TOP_LEVEL_DEPTH,
    steps_for,
)
from cuebook.starlark_host.language.compiler.emit import CURRENT_THREAD, METER, Block, Expr
from cuebook.starlark_host.language.compiler.expressions import ExpressionCompiler
from cuebook.starlark_host.language.compiler.operations import Operand, held, in_temporary
from cuebook.starlark_host.language.compiler.scopes import block_bindings, target_bindings
from cuebook.starlark_host.language.compiler.shortcuts import get_element, set_element, unpacked
from cuebook.starlark_host.language.functions import Function, Signature
from cuebook.starlark_host.language.source import COMPREHENSION, LOAD, VARIABLE_PREFIX
from cuebook.starlark_host.language.values import MISSING, new_dict, new_list

# Python allows 20 nested blocks in a function, and the call itself takes some.
_MOST_NESTED_LOOPS = 16


class StatementCompiler(ExpressionCompiler):
    def block(self, statements: Sequence[syntax.Statement]) -> Block:
        code: Block = []
        for statement in statements:
            self.descend(statement.at)
            code += self._unit(partial(self._statement, statement))
            self.depth -= 1
        return code

    def _unit(self, build: Callable[[], Block]) -> Block:
        """Code from `build`, after the functions that it needs and before dropping temporaries."""
        scope = self.scope
        outer = scope.take_hoisted(), scope.most_temporaries
        in_use = scope.most_temporaries = scope.temporaries
        code = build()
        code = [*scope.take_hoisted(), *code, *scope.release_temporaries(in_use)]
        scope.hoisted, scope.most_temporaries = outer
        return code

    def _statement(self, node: syntax.Statement) -> Block:
        self.scope.weight += OPERAND
        match node:
            case syntax.Evaluate():
                return [emit.evaluate(self.expression(node.value))]
            case syntax.Assign():
                return self._assign(node.target, self.operand(node.value), node.at)
            case syntax.Augment():
                return self._augment(node)
            case syntax.Return():
                if self.scope.parent is None:
                    raise self.source.error(node.at, "return statement is not within a function")
                return [emit.return_(self.expression(node.value) if node.value else emit.NONE)]
            case syntax.If():
                branches = [(self.expression(c), self._branch(b)) for c, b in node.branches]
                return [emit.if_(branches, self._branch(node.otherwise))]
            case syntax.For():
                iterable = self.expression(node.iterable)
                return self._loop(node.target, iterable, partial(self.block, node.body), node.at)
            case syntax.Jump():
                if node.keyword != "pass" and not self.scope.loops:
                    raise self.source.error(node.at, f"{node.keyword} is not within a loop")
                return [emit.jump(node.keyword)]
            case syntax.Def():
                function = self._function(node.name, node.parameters, node.body, node.at)
                return [emit.assign([VARIABLE_PREFIX + node.name], function)]
            case syntax.Load():
                return self._load(node)

    def _load(self, node: syntax.Load) -> Block:
        if self.depth > TOP_LEVEL_DEPTH:
            place = "a function" if self.scope.parent else "an if or for statement"
            raise self.source.error(node.at, f"load statement is within {place}")
        members = emit.constant(tuple(member for _, member in node.bindings))
        values = emit.call(emit.load(LOAD), [emit.constant(node.module), members], node.at)
        return [emit.assign_each([VARIABLE_PREFIX + n.name for n, _ in node.bindings], values)]

    def _assign(self, target: syntax.Expression, value: Operand, at: int) -> Block:
        if type(target) is syntax.Name:
            return [emit.assign([VARIABLE_PREFIX + target.name], value.code)]
        self.scope.weight += OPERATION
        if type(target) is syntax.Sequence:
            return self._unpack(target.items, value, at)
        if type(target) is syntax.Dot:
            arguments = [self.expression(target.receiver), emit.constant(target.name)]
            refusal = self.helper(attributes.set_attribute, arguments, target.at)
            return [emit.evaluate(value.code), emit.evaluate(refusal)]
        if type(target) is not syntax.Index:
            raise self.source.error(target.at, "cannot assign to this kind of expression")
        if not isinstance(target.receiver, syntax.Name) or not isinstance(target.key, syntax.Name):
            value, _ = held(self, value)
        return set_element(self, value, *self.receiver_and_key(target), target.at)

    def _unpack(self, targets: list[syntax.Expression], value: Operand, at: int) -> Block:
        self.scope.weight += OPERAND * len(targets)
        values = unpacked(self, value, len(targets), at)
        names = [VARIABLE_PREFIX + t.name for t in targets if type(t) is syntax.Name]
        if len(names) == len(targets):
            return [emit.assign_each(names, values)]
        names = [self.scope.temporary() for _ in targets]
        code = [emit.assign_each(names, values)]
        for target, name in zip(targets, names, strict=True):
            code += self._assign(target, in_temporary(name), at)
        return code

    def _augment(self, node: syntax.Augment) -> Block:
        target, link = node.target, syntax.Link(node.at, node.operator, node.value)
        if type(target) is not syntax.Index:
            result = self.apply(self.operand(target), link, in_place=True)
            return self._assign(target, result, node.at)
        self.scope.weight += 2 * OPERATION
        receiver, _ = held(self, self.operand(target.receiver))
        key, _ = held(self, self.operand(target.key))
        old = get_element(self, receiver, key, target.at)
        result = self.apply(Operand(old), link, in_place=True)
        return set_element(self, result, receiver.evaluated(), key.evaluated(), target.at)

    def _weighed(self, build: Callable[[], Block]) -> tuple[Block, int]:
        """Code from `build`, and its weight, which is kept out of the enclosing block's."""
        outer, self.scope.weight = self.scope.weight, 0
        code = build()
        weight, self.scope.weight = self.scope.weight, outer
        return code, weight

    def _branch(self, body: list[syntax.Statement]) -> Block:
        code, weight = self._weighed(partial(self.block, body))
        if weight >= 2 * STEP:
            return [*emit.spend(steps_for(weight), body[0].at), *code]
        self.scope.weight += weight // 2
        return code

    def _loop(
        self, target: syntax.Expression, iterable: Expr, body: Callable[[], Block], at: int
    ) -> Block:
        scope = self.scope
        if scope.loops == _MOST_NESTED_LOOPS:
            limit = f"the limit in one function is {_MOST_NESTED_LOOPS}"
            raise self.source.error(at, f"loops are nested too deeply: {limit}")
        scope.weight += ALLOCATION
        items = self.helper(iteration.iterate, [emit.bind(scope.temporary(), iterable)], at)
        name = VARIABLE_PREFIX + target.name if type(target) is syntax.Name else scope.temporary()

        def turn() -> Block:
            if type(target) is syntax.Name:
                return body()
            return [*self._unit(lambda: self._assign(target, in_temporary(name), at)), *body()]

        scope.loops += 1
        code, weight = self._weighed(turn)
        scope.loops -= 1
        return [emit.for_(name, items, [*emit.spend(steps_for(weight), at), *code], at)]

    def closure(self, node: syntax.Lambda | syntax.Comprehension) -> Expr:
        if isinstance(node, syntax.Comprehension):
            self.descend(node.at)  # it is also a loop
            code = self._comprehension(node)
            self.depth -= 1
            return code
        body = [syntax.Return(node.at, node.body)]
        return self._function("lambda", node.parameters, body, node.at)

    def _function(
        self, name: str, parameters: syntax.Parameters, body: Sequence[syntax.Statement], at: int
    ) -> Expr:
        given = iter(self.operands(list(filter(None, parameters.defaults.values()))))
        defaults = [next(given) if d else self.refer(MISSING) for d in parameters.defaults.values()]
        signature = Signature(
            name,
            tuple(parameters.defaults),
            parameters.positional,
            {parameter: index for index, parameter in enumerate(parameters.defaults)},
            takes_args=parameters.star is not None,
            takes_kwargs=parameters.stars is not None,
            is_top_level_def=self.scope.parent is None and name != "lambda",
        )
        self.open_scope(parameters.names, block_bindings(body))
        code = self.block(body)
        inner = self.close_scope(at)
        steps = 1 + (inner.weight + len(inner.names)) // STEP
        if inner.makes_calls:
            code = emit.tracked(self.refer(signature), steps, code, at)
        else:
            code = [*emit.spend(steps, at), *code]
        names = [VARIABLE_PREFIX + parameter for parameter in parameters.names]
        function = self._hoist(f"{name}${at}", names, code, inner.captures)
        return self.helper(Function, [self.refer(signature), function, emit.tuple_of(defaults)])

    def _hoist(self, name: str, parameters: list[str], body: Block, captures: set[str]) -> Expr:
        self.scope.weight += 2 * STEP + OPERAND * len(captures)
        self.scope.hoisted.append(emit.function(name, parameters, body))
        return emit.load(name)

    def _comprehension(self, node: syntax.Comprehension) -> Expr:
        iterable = self.expression(node.first.iterable)  # the one part that is outside its scope
        clauses = [node.first, *node.rest]
        loops = [clause for clause in clauses if type(clause) is syntax.ForClause]
        bindings = [b for loop in loops for b in target_bindings(loop.target, loop.iterable)]
        self.open_scope((), bindings)
        parameter, result = self.scope.temporary(), self.scope.temporary()
        rest = partial(self._clauses, node.rest, node.element, result)
        loop = partial(self._loop, node.first.target, emit.load(parameter), rest, node.first.at)
        empty = self.helper(new_dict if type(node.element) is syntax.Entry else new_list, [])
        code = [emit.assign([result], empty), *self._unit(loop), emit.return_(emit.load(result))]
        inner = self.close_scope(node.at)
        self.scope.makes_calls |= inner.makes_calls
        function = self._hoist(f"{COMPREHENSION}{node.at}", [parameter], code, inner.captures)
        return emit.call(function, [CURRENT_THREAD, iterable], node.at)

    def _clauses(
        self,
        clauses: list[syntax.ForClause | syntax.Expression],
        element: syntax.Expression | syntax.Entry,
        result: str,
    ) -> Block:
        def build() -> Block:
            if not clauses:
                return self._collect(element, result)
            clause, rest = clauses[0], partial(self._clauses, clauses[1:], element, result)
            self.descend(clause.at)
            if isinstance(clause, syntax.ForClause):
                code = self._loop(clause.target, self.expression(clause.iterable), rest, clause.at)
            else:
                code = [emit.if_([(self.expression(clause), rest())], [])]
            self.depth -= 1
            return code

        return self._unit(build)

    def _collect(self, element: syntax.Expression | syntax.Entry, result: str) -> Block:
        self.scope.weight += OPERATION
        if not isinstance(element, syntax.Entry):
            return [emit.append(result, self.expression(element))]
        key, value = self.operands(element)
        arguments = [METER, emit.load(result), key, value]
        return [emit.evaluate(self.helper(indexing.put, arguments, element.key.at))]
