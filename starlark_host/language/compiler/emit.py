"""The only Python syntax that compiled code is made of.

A script never chooses a Python attribute to take, and the code has no builtins, so a script can
reach only the helpers that the compiler names. `at` is a source offset; see `source`.
"""

import ast
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, TypeVar

from cuebook.starlark_host.language.source import THREAD

Expr = ast.expr
Block = list[ast.stmt]
NativeMethod = Literal["append", "get", "setdefault"]
_NodeT = TypeVar("_NodeT", bound=ast.AST)

_METER = "$meter"
_LOAD, _STORE = ast.Load(), ast.Store()
_ARITHMETIC = {
    "+": ast.Add(),
    "-": ast.Sub(),
    "*": ast.Mult(),
    "/": ast.Div(),
    "//": ast.FloorDiv(),
    "%": ast.Mod(),
    "&": ast.BitAnd(),
    "|": ast.BitOr(),
    "^": ast.BitXor(),
    "<<": ast.LShift(),
    ">>": ast.RShift(),
}
_COMPARISONS = {
    "==": ast.Eq(),
    "!=": ast.NotEq(),
    "<": ast.Lt(),
    "<=": ast.LtE(),
    ">": ast.Gt(),
    ">=": ast.GtE(),
    "is": ast.Is(),
    "is not": ast.IsNot(),
    "in": ast.In(),
    "not in": ast.NotIn(),
}
_LOGIC = {"and": ast.And(), "or": ast.Or()}


def _compact(kind: type[_NodeT]) -> type[_NodeT]:
    """The same node without a dict, which halves the memory that a large file takes to compile."""
    fields = [name for name in kind._fields if name not in ("kind", "type_comment")]  # never set
    return type(kind.__name__, (kind,), {"__slots__": (*fields, "lineno", "col_offset")})


_Assign = _compact(ast.Assign)
_Attribute = _compact(ast.Attribute)
_BoolOp = _compact(ast.BoolOp)
_Call = _compact(ast.Call)
_Compare = _compact(ast.Compare)
_Constant = _compact(ast.Constant)
_Dict = _compact(ast.Dict)
_Expr = _compact(ast.Expr)
_Name = _compact(ast.Name)
_NamedExpr = _compact(ast.NamedExpr)
_Tuple = _compact(ast.Tuple)
_NO_KEYWORDS: list[ast.keyword] = []


def _placed(node: _NodeT, at: int = 0) -> _NodeT:
    located: Any = node
    located.lineno = at + 1
    located.col_offset = 0
    return node


def constant(value: Any) -> Expr:
    return _Constant(value, lineno=1, col_offset=0)


@lru_cache(maxsize=1024, typed=True)
def shared_constant(value: str | int | None) -> Expr:
    """For a small value that is likely to be wanted again."""
    return constant(value)


def load(name: str, at: int = 0) -> Expr:
    return _Name(name, _LOAD, lineno=at + 1, col_offset=0)


@lru_cache(maxsize=1024)
def shared(name: str) -> Expr:
    """A load that cannot fail, and so needs no place of its own."""
    return load(name)


METER = shared(_METER)
CURRENT_THREAD = shared(THREAD)
NONE = constant(None)


@lru_cache(maxsize=1024)
def _store(name: str) -> ast.Name:
    return _Name(name, _STORE, lineno=1, col_offset=0)


def bind(name: str, value: Expr) -> Expr:
    return _NamedExpr(_store(name), value, lineno=1, col_offset=0)


def call(function: Expr, args: list[Expr], at: int = 0) -> Expr:
    return _Call(function, args, _NO_KEYWORDS, lineno=at + 1, col_offset=0)


def call_with_keywords(function: Expr, args: list[Expr], names: Sequence[str], at: int) -> Expr:
    """The last of `args` are given under `names`."""
    if not names:
        return call(function, args, at)
    count = len(args) - len(names)
    keywords = [_placed(ast.keyword(*pair)) for pair in zip(names, args[count:], strict=True)]
    return _placed(_Call(function, args[:count], keywords), at)


def subscript(container: Expr, index: Expr, at: int) -> Expr:
    return _placed(ast.Subscript(container, index, _LOAD), at)


def _member(owner: Expr, name: str, at: int = 0) -> Expr:
    return _Attribute(owner, name, _LOAD, lineno=at + 1, col_offset=0)


def native(operator: str, left: Expr, right: Expr) -> Expr:
    """Python's own operator, for operands on which it is known to agree with Starlark's."""
    if operator in _ARITHMETIC:
        return _placed(ast.BinOp(left, _ARITHMETIC[operator], right))
    return comparison(operator, [left, right])


def comparison(operator: str, operands: list[Expr]) -> Expr:
    operators = [_COMPARISONS[operator]] * (len(operands) - 1)
    return _placed(_Compare(operands[0], operators, operands[1:]))


def type_of(value: Expr) -> Expr:
    return _member(value, "__class__")


def fits_in(number: Expr, bits: int) -> Expr:
    """For a value already known to be an int."""
    return comparison("<=", [call(_member(number, "bit_length"), []), shared_constant(bits)])


def takes_exactly(function: Expr, count: Expr) -> Expr:
    """For a `Function`: whether it has just `count` parameters, all positional."""
    return comparison("==", [_member(function, "most"), count])


def code_of(function: Expr) -> Expr:
    """Not a bare attribute, which Python would call as a method: slowly, and from its place."""
    return logic("or", [_member(function, "code"), NONE])


def is_unlocked(container: Expr) -> Expr:
    return negation(_member(container, "locks"))


def is_not_plain(table: Expr) -> Expr:
    return negation(_member(table, "plain"))


def logic(operator: str, operands: list[Expr]) -> Expr:
    return _placed(_BoolOp(_LOGIC[operator], operands)) if len(operands) > 1 else operands[0]


def negation(operand: Expr) -> Expr:
    return _placed(ast.UnaryOp(ast.Not(), operand))


def choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return _placed(ast.IfExp(condition, then, otherwise))


def joined(parts: list[str | Expr]) -> Expr:
    """An f-string, of text and of expressions that give strings or small ints."""
    values = [
        constant(part) if isinstance(part, str) else _placed(ast.FormattedValue(part, -1))
        for part in parts
        if part != ""
    ]
    return _placed(ast.JoinedStr(values))


def tuple_of(items: list[Expr]) -> Expr:
    return _placed(_Tuple(items, _LOAD))


def dict_of(keys: list[str], values: list[Expr]) -> Expr:
    return _placed(_Dict([shared_constant(key) for key in keys], values))


def evaluate(value: Expr) -> ast.stmt:
    return _placed(_Expr(value))


def assign(names: list[str], value: Expr) -> ast.stmt:
    return _placed(_Assign([_store(name) for name in names], value))


def assign_element(container: Expr, index: Expr, value: Expr) -> ast.stmt:
    return _placed(_Assign([_placed(ast.Subscript(container, index, _STORE))], value))


def assign_each(names: list[str], values: Expr) -> ast.stmt:
    return _placed(_Assign([_placed(_Tuple([_store(n) for n in names], _STORE))], values))


def call_method(owner: Expr, name: NativeMethod, args: list[Expr]) -> Expr:
    return call(_member(owner, name), args)


def return_(value: Expr) -> ast.stmt:
    return _placed(ast.Return(value))


def jump(keyword: str) -> ast.stmt:
    return _placed({"break": ast.Break, "continue": ast.Continue, "pass": ast.Pass}[keyword]())


def if_(branches: list[tuple[Expr, Block]], otherwise: Block) -> ast.stmt:
    if len(branches) == 1:
        return _placed(ast.If(*branches[0], otherwise))
    # Python nests each `elif` inside the last, and cannot compile many. Guarded cases are flat.
    anything = _placed(ast.MatchAs())
    anything.end_lineno, anything.end_col_offset = 1, 0
    cases = [ast.match_case(anything, condition, body) for condition, body in branches]
    if otherwise:
        cases.append(ast.match_case(anything, None, otherwise))
    return _placed(ast.Match(NONE, cases))


def for_(name: str, iterable: Expr, body: Block, at: int) -> ast.stmt:
    return _placed(ast.For(_store(name), iterable, body, []), at)


def spend(steps: int, at: int) -> Block:
    """`Meter.charge`, inline."""
    refuel = evaluate(call(_member(METER, "refuel", at), [], at))
    return [
        _placed(ast.AugAssign(_FUEL, _ARITHMETIC["-"], shared_constant(steps))),
        _placed(ast.If(_OUT_OF_FUEL, [refuel], [])),
    ]


def finally_(body: Block, last: ast.stmt) -> ast.stmt:
    return _placed(ast.Try(body, [], [], [last]))


def tracked(signature: Expr, steps: int, body: Block, at: int) -> Block:
    """`body`, with its function among the thread's active ones."""
    enter = call(_member(CURRENT_THREAD, "enter", at), [signature, constant(steps)], at)
    return [evaluate(enter), finally_(body, _LEAVE)]


def function(name: str, parameters: list[str], body: Block) -> ast.stmt:
    """A function of the thread and `parameters`."""
    declared = [_placed(ast.arg(parameter)) for parameter in (THREAD, *parameters)]
    arguments = ast.arguments([], declared, None, [], [], None, [])
    definition: Any = ast.FunctionDef  # whose fields vary between Python versions
    node: ast.stmt = definition(name, arguments, [_FIND_METER, *body], [])
    return _placed(node)


def module(body: Block) -> ast.Module:
    return ast.Module([_FIND_METER, *body, assign([_METER], NONE)], [])


_FIND_METER = assign([_METER], _member(CURRENT_THREAD, "meter"))
_FUEL = _placed(_Attribute(METER, "fuel", _STORE))
_OUT_OF_FUEL = comparison("<", [_member(METER, "fuel"), constant(0)])
_LEAVE = evaluate(call(_member(_member(CURRENT_THREAD, "active"), "pop"), []))
