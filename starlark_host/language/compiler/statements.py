"""Compiles statements, and the lambdas and comprehensions that become Python functions.

Steps are paid in advance, for a whole block at once: on entering a function, at each turn of a
loop, and on taking a branch that is more than trivial.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from cuebook.starlark_host.language import attributes, iteration
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.calling import CallCompiler
from cuebook.starlark_host.language.compiler.context import (
    ALLOCATION,
    OPERAND,
    OPERATION,
    STEP,
    TOP_LEVEL_DEPTH,
    steps_for,
)
from cuebook.starlark_host.language.compiler.emit import CURRENT_THREAD, Block, Expr
from cuebook.starlark_host.language.compiler.guards import Operand, held, in_temporary
from cuebook.starlark_host.language.compiler.knowledge import NEW_LIST, NOTHING, Known
from cuebook.starlark_host.language.compiler.scopes import block_bindings, target_bindings
from cuebook.starlark_host.language.compiler.shortcuts import get_element, set_element, unpacked
from cuebook.starlark_host.language.functions import Function, Signature
from cuebook.starlark_host.language.source import COMPREHENSION, LOAD, VARIABLE_PREFIX
from cuebook.starlark_host.language.values import MISSING, Dict, new_list, plain_dict

# Python allows 20 nested blocks in a function, and the call itself takes some.
_MOST_NESTED_LOOPS = 16
_MOST_NESTED_FINALLY_BLOCKS = 2


def _clause_bindings(clauses: list[syntax.ForClause | syntax.Expression]) -> list[syntax.Name]:
    loops = [clause for clause in clauses if type(clause) is syntax.ForClause]
    return [binding for loop in loops for binding in target_bindings(loop.target)]


class StatementCompiler(CallCompiler):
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
                iterable, body = self.operand(node.iterable), partial(self.block, node.body)
                return self._loop(node.target, iterable, body, block_bindings([node]), node.at)
            case syntax.Jump():
                if node.keyword != "pass" and not self.scope.loops:
                    raise self.source.error(node.at, f"{node.keyword} is not within a loop")
                return [emit.jump(node.keyword)]
            case syntax.Def():
                function = self._function(node.name, node.parameters, node.body, node.at)
                return [emit.assign([self._bind(node.name, function.known)], function.code)]
            case syntax.Load():
                return self._load(node)

    def _load(self, node: syntax.Load) -> Block:
        if self.depth > TOP_LEVEL_DEPTH:
            place = "a function" if self.scope.parent else "an if or for statement"
            raise self.source.error(node.at, f"load statement is within {place}")
        members = emit.constant(tuple(member for _, member in node.bindings))
        values = emit.call(emit.load(LOAD), [emit.constant(node.module), members], node.at)
        return [emit.assign_each([VARIABLE_PREFIX + n.name for n, _ in node.bindings], values)]

    def _bind(self, name: str, known: Known) -> str:
        """The Python name to assign to."""
        self.scope.learn(name, known.shared())
        return VARIABLE_PREFIX + name

    def _assign(self, target: syntax.Expression, value: Operand, at: int) -> Block:
        if type(target) is syntax.Name:
            return [emit.assign([self._bind(target.name, value.known)], value.code)]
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
            value = held(self, value)
        return set_element(self, value, *self.receiver_and_key(target), target.at)

    def _unpack(self, targets: list[syntax.Expression], value: Operand, at: int) -> Block:
        self.scope.weight += OPERAND * len(targets)
        values = unpacked(self, value, len(targets), at)
        parts = value.known.parts
        if parts is None or len(parts) != len(targets):
            parts = [NOTHING] * len(targets)
        plain = [target.name for target in targets if type(target) is syntax.Name]
        if len(plain) == len(targets):
            return [emit.assign_each(list(map(self._bind, plain, parts)), values)]
        names = [self.scope.temporary() for _ in targets]
        code = [emit.assign_each(names, values)]
        for target, name, known in zip(targets, names, parts, strict=True):
            code += self._assign(target, in_temporary(name, known), at)
        return code

    def _augment(self, node: syntax.Augment) -> Block:
        target, link = node.target, syntax.Link(node.at, node.operator, node.value)
        if type(target) is not syntax.Index:
            result = self.apply(self.operand(target), link, in_place=True)
            return self._assign(target, result, node.at)
        self.scope.weight += 2 * OPERATION
        receiver = held(self, self.operand(target.receiver))
        key = held(self, self.operand(target.key))
        old = get_element(self, receiver, key, target.at)
        result = self.apply(Operand(old, NOTHING), link, in_place=True)
        return set_element(self, result, receiver.evaluated(), key.evaluated(), target.at)

    def _weighed(self, build: Callable[[], Block]) -> tuple[Block, int]:
        """Code from `build`, and its weight, which is kept out of the enclosing block's."""
        outer, self.scope.weight = self.scope.weight, 0
        code = build()
        weight, self.scope.weight = self.scope.weight, outer
        return code, weight

    def _branch(self, body: list[syntax.Statement]) -> Block:
        learnt = len(self.scope.learnt)
        code, weight = self._weighed(partial(self.block, body))
        self.scope.forget_since(learnt)
        if weight >= 2 * STEP:
            return [*emit.spend(steps_for(weight), body[0].at), *code]
        self.scope.weight += weight // 2
        return code

    def _loop(
        self,
        target: syntax.Expression,
        iterable: Operand,
        body: Callable[[], Block],
        bindings: Iterable[syntax.Name],
        at: int,
    ) -> Block:
        """`bindings` are all those that a turn may make."""
        scope = self.scope
        if scope.loops == _MOST_NESTED_LOOPS:
            limit = f"the limit in one function is {_MOST_NESTED_LOOPS}"
            raise self.source.error(at, f"loops are nested too deeply: {limit}")
        scope.weight += ALLOCATION
        each = iterable.known.each or NOTHING
        subject = scope.temporary()
        scope.forget(binding.name for binding in bindings)
        learnt = len(scope.learnt)
        name = self._bind(target.name, each) if type(target) is syntax.Name else scope.temporary()

        def turn() -> Block:
            if type(target) is syntax.Name:
                return body()
            unpacking = self._unit(lambda: self._assign(target, in_temporary(name, each), at))
            return [*unpacking, *body()]

        def loop(items: Expr) -> Block:
            scope.loops += 1
            code, weight = self._weighed(turn)
            scope.loops -= 1
            scope.forget_since(learnt)
            return [emit.for_(name, items, [*emit.spend(steps_for(weight), at), *code], at)]

        items = emit.bind(subject, iterable.code)
        return loop(items) if iterable.known.each else self._locking(subject, items, loop, at)

    def _locking(self, subject: str, items: Expr, loop: Callable[[Expr], Block], at: int) -> Block:
        """`loop` over `items`, which binds `subject`. A `finally` is quick, but takes a block."""
        if self.scope.finally_blocks == _MOST_NESTED_FINALLY_BLOCKS:
            return loop(self.helper(iteration.iterate, [items], at))
        locked = self.scope.temporary()
        locking = emit.assign([locked], self.helper(iteration.lock, [items], at))
        self.scope.finally_blocks += 1
        code = loop(emit.shared(locked))
        self.scope.finally_blocks -= 1
        unlocking = emit.evaluate(self.helper(iteration.unlock, [emit.shared(subject)]))
        return [locking, emit.finally_(code, unlocking)]

    def closure(self, node: syntax.Lambda | syntax.Comprehension) -> Operand:
        if isinstance(node, syntax.Comprehension):
            self.descend(node.at)  # it is also a loop
            code = self._comprehension(node)
            self.depth -= 1
            return Operand(code, Known(Dict) if type(node.element) is syntax.Entry else NEW_LIST)
        body = [syntax.Return(node.at, node.body)]
        return self._function("lambda", node.parameters, body, node.at)

    def _function(
        self, name: str, parameters: syntax.Parameters, body: Sequence[syntax.Statement], at: int
    ) -> Operand:
        given = iter(self.expressions(list(filter(None, parameters.defaults.values()))))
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
        self.open_scope([*(binding.name for binding in block_bindings(body)), *parameters.names])
        code = self.block(body)
        inner = self.close_scope(at)
        steps = 1 + (inner.weight + len(inner.names)) // STEP
        if inner.makes_calls:
            code = emit.tracked(self.refer(signature), steps, code, at)
        else:
            code = [*emit.spend(steps, at), *code]
        names = [VARIABLE_PREFIX + parameter for parameter in parameters.names]
        function = self._hoist(f"{name}${at}", names, code, inner.captures)
        made = self.helper(Function, [self.refer(signature), function, emit.tuple_of(defaults)])
        stand_ins = [None if default else MISSING for default in parameters.defaults.values()]
        return Operand(made, Known(Function, takes=partial(signature.fits, stand_ins)))

    def _hoist(self, name: str, parameters: list[str], body: Block, captures: set[str]) -> Expr:
        self.scope.weight += 2 * STEP + OPERAND * len(captures)
        self.scope.hoisted.append(emit.function(name, parameters, body))
        return emit.load(name)

    def _comprehension(self, node: syntax.Comprehension) -> Expr:
        iterable = self.operand(node.first.iterable)  # the one part that is outside its scope
        bindings = _clause_bindings([node.first, *node.rest])
        self.open_scope([binding.name for binding in bindings], is_comprehension=True)
        parameter, result = self.scope.temporary(), self.scope.temporary()
        rest = partial(self._clauses, node.rest, node.element, result)
        items = in_temporary(parameter, iterable.known)
        loop = partial(self._loop, node.first.target, items, rest, bindings, node.first.at)
        empty = self.helper(plain_dict if type(node.element) is syntax.Entry else new_list, [])
        code = [emit.assign([result], empty), *self._unit(loop), emit.return_(emit.load(result))]
        inner = self.close_scope(node.at)
        self.scope.makes_calls |= inner.makes_calls
        function = self._hoist(f"{COMPREHENSION}{node.at}", [parameter], code, inner.captures)
        return emit.call(function, [CURRENT_THREAD, iterable.code], node.at)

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
                iterable, bindings = self.operand(clause.iterable), _clause_bindings(clauses)
                code = self._loop(clause.target, iterable, rest, bindings, clause.at)
            else:
                code = [emit.if_([(self.expression(clause), rest())], [])]
            self.depth -= 1
            return code

        return self._unit(build)

    def _collect(self, element: syntax.Expression | syntax.Entry, result: str) -> Block:
        self.scope.weight += OPERATION
        if not isinstance(element, syntax.Entry):
            item = self.expression(element)
            return [emit.evaluate(emit.call_method(emit.shared(result), "append", [item]))]
        key = held(self, self.operand(element.key))
        value, entries = self.operand(element.value), in_temporary(result, Known(Dict))
        storing = set_element(self, value, entries, key.evaluated(), element.key.at)
        return [emit.evaluate(key.code), *storing]
