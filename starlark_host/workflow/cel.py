"""A poll's `check` in CEL, evaluated by cel-python on the script's own budget.

The library has no limits, so the evaluator here charges the meter: a little for each node, and a
variable's whole size each time it is read. Every operation is linear in its operands, which are
made of literals and of variables, so that bounds both time and memory. It also ends turns, which
lets a long check be cancelled.

The library's error text holds Python's, which differs between versions. None of it is passed on.
"""

import operator
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from celpy import celtypes
from celpy.celparser import CELParseError, CELParser
from celpy.evaluation import Activation, CELEvalError, Evaluator, base_functions
from lark import Tree

from cuebook.starlark_host.errors import shorten
from cuebook.starlark_host.language import (
    Dict,
    Duration,
    List,
    Meter,
    Set,
    StarlarkError,
    Time,
    Value,
    brief,
    did_you_mean,
    type_name,
)

_LONGEST_CHECK = 4096
_DEEPEST_CHECK = 64
_STEPS_PER_NODE = 50
_STEPS_PER_VALUE = 4
_BYTES_PER_STEP = 16

# The grammar has a node for each level of precedence, whether or not its operator is there.
_PRECEDENCE_LEVELS = frozenset(
    [
        "expr",
        "conditionalor",
        "conditionaland",
        "relation",
        "addition",
        "multiplication",
        "unary",
        "member",
    ]
)
_MACROS = frozenset({"all", "exists", "exists_one", "filter", "map"})
_CEL_SPELLINGS = {"None": "null", "True": "true", "False": "false", "len": "size"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Condition:
    def __init__(self, text: str, tree: Tree[Any]) -> None:
        self._text = text
        self._tree = tree

    def holds(self, meter: Meter, result: Value) -> bool:
        try:
            evaluator = _Metered(self._tree, Activation(functions=_OPERATORS), meter)
            verdict = evaluator.evaluate({"ret": _to_cel(meter, result)})
        except StarlarkError:
            raise
        except Exception:  # Besides its own errors, the library lets Python's through.
            problem = "cannot be evaluated (a missing key or index, or a wrong type)"
        else:
            if isinstance(verdict, celtypes.BoolType | bool):
                return bool(verdict)
            problem = "gives no bool"
        raise StarlarkError(f"poll: the check {shorten(self._text)} {problem} for {brief(result)}")


@lru_cache(maxsize=256)
def parse_condition(text: str) -> Condition:
    if len(text) > _LONGEST_CHECK:
        raise _bad_check(f"it is longer than {_LONGEST_CHECK:,} characters")
    try:
        tree = _simplified(CELParser().parse(text), 0)
    except CELParseError as error:
        raise _bad_check(f"syntax error at column {error.column} of {shorten(text)}") from None
    known = {"ret", "has", "dyn", *_MACROS, *base_functions, *_macro_variables(tree)}
    for node in tree.iter_subtrees_topdown():
        if node.data in ("ident", "ident_arg", "member_dot_arg"):
            name = str(node.children[node.data == "member_dot_arg"])
            if name not in known:
                raise _bad_check(f"undefined: {shorten(name)}{_hint(name, node.data, known)}")
    return Condition(text, tree)


def _hint(name: str, kind: str, known: set[str]) -> str:
    if name in _CEL_SPELLINGS:
        return f" (CEL spells it {_CEL_SPELLINGS[name]})"
    if kind == "ident":
        return " (the action's result is called ret)"
    return did_you_mean(name, sorted(known))


def _bad_check(reason: str) -> StarlarkError:
    return StarlarkError(f"poll: for parameter check: {reason}; want a CEL expression over ret")


def _simplified(node: Any, depth: int) -> Any:
    if depth > _DEEPEST_CHECK:
        raise _bad_check(f"it is nested more than {_DEEPEST_CHECK} deep")
    while isinstance(node, Tree) and node.data in _PRECEDENCE_LEVELS and len(node.children) == 1:
        node = node.children[0]
    if isinstance(node, Tree):
        node.children = [_simplified(child, depth + 1) for child in node.children]
    return node


def _macro_variables(tree: Tree[Any]) -> Iterator[str]:
    for call in tree.find_data("member_dot_arg"):
        if call.children[1] in _MACROS and len(call.children) == 3:
            declared = call.children[2].children[0].find_data("ident")
            yield from (str(ident.children[0]) for ident in declared)


class _Metered(Evaluator):
    def __init__(self, ast: Tree[Any], activation: Activation, meter: Meter) -> None:
        super().__init__(ast, activation)
        self._meter = meter

    def sub_evaluator(self, ast: Tree[Any]) -> Evaluator:
        return _Metered(ast, self.activation, self._meter)

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        value = super().ident_value(name, root_scope)
        self._meter.charge(_weight(value))
        return value

    def _visit_tree(self, tree: Tree[Any]) -> Any:
        literal_bytes = len(str(tree.children[0])) if tree.data == "literal" else 0
        self._meter.charge(_STEPS_PER_NODE + literal_bytes // _BYTES_PER_STEP)
        result = super()._visit_tree(tree)
        # The library quotes an error's operands in the next error, which doubles it each time.
        return CELEvalError("failed") if isinstance(result, CELEvalError) else result


def _weight(value: Any) -> int:
    weight, pending = 0, [value]
    while pending:
        item = pending.pop()
        weight += _STEPS_PER_VALUE
        if isinstance(item, str | bytes):
            weight += len(item) // _BYTES_PER_STEP
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
    return weight


def _to_cel(meter: Meter, value: Value) -> Any:
    """What CEL has no type for, such as a secret, is an error only if the check reads it."""
    meter.charge(_STEPS_PER_VALUE)
    kind = type(value)
    if kind is List or kind is tuple or kind is Set:
        items = value.elements() if kind is Set else value
        return celtypes.ListType([_to_cel(meter, item) for item in items])
    try:
        if kind is Dict:
            pairs = [(_to_cel(meter, key), _to_cel(meter, item)) for key, item in value.pairs()]
            return celtypes.MapType(dict(pairs))
        return _SCALARS[kind](value)
    except (KeyError, TypeError, ValueError, OverflowError):
        return CELEvalError(f"CEL cannot hold this {type_name(value)}")


_SCALARS: dict[type, Callable[[Any], Any]] = {
    type(None): lambda _: None,
    bool: celtypes.BoolType,
    int: celtypes.IntType,
    float: celtypes.DoubleType,
    str: celtypes.StringType,
    bytes: celtypes.BytesType,
    Time: lambda at: celtypes.TimestampType(_EPOCH + timedelta(microseconds=at.unix_ns // 1000)),
    Duration: lambda span: celtypes.DurationType(timedelta(microseconds=span.ns // 1000)),
}


def _plain(value: Any) -> Any:
    """`value` in Python's types, which compare as the CEL specification says.

    There `1 == 1.0`, and values of other unlike types are unequal. The library makes both errors.
    """
    if isinstance(value, CELEvalError):
        raise TypeError
    if isinstance(value, celtypes.BoolType | bool):
        return ("bool", bool(value))
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return str.__str__(value) if isinstance(value, str) else value


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    return lambda left, right: celtypes.BoolType(compare(_plain(left), _plain(right)))


_OPERATORS: dict[str, Any] = {
    "_==_": _comparison(operator.eq),
    "_!=_": _comparison(operator.ne),
    "_<_": _comparison(operator.lt),
    "_<=_": _comparison(operator.le),
    "_>_": _comparison(operator.gt),
    "_>=_": _comparison(operator.ge),
    "_in_": _comparison(lambda item, container: item in container),
}
