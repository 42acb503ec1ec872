"""Turns the dicts of `guards=`, such as `{"n__ge": 3}`, into predicates."""

from collections.abc import Mapping

from cuebook.dsl.building.budget import Budget
from cuebook.dsl.definition import Compare, Const, Ref
from cuebook.dsl.errors import DslError
from cuebook.dsl.syntax.tree import Combination, Condition
from cuebook.journal.codec import decode, encode
from cuebook.journal.errors import EncodingError, LimitExceeded

_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "in": "in"}
_TERM_COST = 32


def condition_from_dict(tests: object, where: str, budget: Budget, depth: int = 1) -> Condition:
    """Every entry of `tests` must hold. `where` names the dict in errors."""
    budget.check_depth(depth, f"the dicts of {where}", None)
    budget.spend(_TERM_COST, None)
    if not isinstance(tests, Mapping) or not all(isinstance(key, str) for key in tests):
        raise DslError(f"{where}: got {type(tests).__name__}, want a dict with string keys")
    terms: list[Condition] = []
    for key, value in tests.items():
        if key == "not":
            negated = condition_from_dict(value, where, budget, depth + 1)
            terms.append(Combination("not", (negated,)))
        elif key in ("all", "any"):
            if not isinstance(value, list | tuple):
                raise DslError(f"{where}: for {key!r}: got {type(value).__name__}, want a list")
            inner = [condition_from_dict(each, where, budget, depth + 1) for each in value]
            terms.append(Combination("and" if key == "all" else "or", tuple(inner)))
        else:
            terms.append(_comparison(key, value, where, budget))
    return terms[0] if len(terms) == 1 else Combination("and", tuple(terms))


def _comparison(key: str, value: object, where: str, budget: Budget) -> Compare:
    field, _, suffix = key.rpartition("__")
    if not field or suffix not in _OPERATORS:  # `__` may be part of a field's name
        field, suffix = key, "eq"
    try:
        packed = encode(value, f"{where}[{key!r}]", budget.limits)
    except (EncodingError, LimitExceeded) as error:
        raise DslError(str(error)) from None
    budget.spend(_TERM_COST + len(packed), None)
    return Compare(Ref("event", field), _OPERATORS[suffix], Const(decode(packed)))
