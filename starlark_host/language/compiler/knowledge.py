"""What the compiler can tell of a value, which spares the code from testing it.

It comes from literals, from operators and builtins, and from the assignments that are sure to have
run. It says what an expression gives if it gives anything: the expression may still fail.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

from cuebook.starlark_host.language.builtin import Builtin
from cuebook.starlark_host.language.functions import CallShape
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.values import MODEST_BITS, WORD_BITS, List, Value

ORDERINGS: Final = frozenset(["==", "!=", "<", "<=", ">", ">="])

_WORD = 1 << WORD_BITS
_INT64 = 1 << 63
_MODEST = (1 << MODEST_BITS) - 1


@dataclass(slots=True)
class Known:
    kind: type | None = None
    """The exact type."""
    bounds: tuple[int, int] | None = None
    """The least and the most that an int can be. An int that has them is cheap to work on."""
    literal: Value = None
    """The value of a string or a float that is written in the text."""
    parts: "Sequence[Known] | None" = None
    """The elements of a tuple."""
    each: "Known | None" = None
    """What a loop takes from it, if nothing can change it meanwhile, so that it needs no lock."""
    takes: Callable[[CallShape], bool] | None = None
    """For a `def` or `lambda`, whether a call can go straight to its code."""

    def within(self, least: int, most: int) -> bool:
        return self.bounds is not None and least <= self.bounds[0] and self.bounds[1] <= most

    def is_small_int(self) -> bool:
        return self.within(1 - _WORD, _WORD - 1)

    def is_short_string(self) -> bool:
        return self.kind is str and self.literal is not None and len(self.literal) <= SHORT

    def is_nonzero(self) -> bool:
        return bool(self.literal) or self.within(1, _MODEST) or self.within(-_MODEST, -1)

    def shared(self) -> "Known":
        """What is still known once the script can reach the value in other ways."""
        return Known(List) if self.kind is List else self


NOTHING: Final = Known()
BOOL: Final = Known(bool)
NEW_LIST: Final = Known(List, each=NOTHING)


def an_int(least: int, most: int) -> Known:
    return Known(int, (least, most) if least >= -_MODEST and most <= _MODEST else None)


def a_tuple(parts: Sequence[Known]) -> Known:
    return Known(tuple, parts=[part.shared() for part in parts], each=NOTHING)


def of_literal(value: Value) -> Known:
    return an_int(value, value) if type(value) is int else Known(type(value), literal=value)


def of_operation(operator: str, left: Known, right: Known) -> Known:
    if operator in ORDERINGS:
        return BOOL
    kinds = left.kind, right.kind
    if kinds == (int, int) and operator != "/":
        return _of_ints(operator, left, right)
    if left.kind in (int, float) and right.kind in (int, float):
        return Known(float)
    if left.kind is str and (operator == "%" or (operator == "+" and right.kind is str)):
        return Known(str)
    if operator == "*" and kinds == (List, int):
        return Known(List)
    return NOTHING


def _of_ints(operator: str, left: Known, right: Known) -> Known:
    if right.bounds is None:
        return Known(int)
    least, most = right.bounds
    if least >= 0 and operator in ("%", "&"):
        return an_int(0, most)
    if left.bounds is None:
        return Known(int)
    low, high = left.bounds
    if operator == "+":
        return an_int(low + least, high + most)
    if operator == "-":
        return an_int(low - most, high - least)
    if operator == "*":
        corners = low * least, low * most, high * least, high * most
        return an_int(min(corners), max(corners))
    if least >= 0 and operator in ("//", ">>"):
        return an_int(min(low, 0), max(high, 0))
    return Known(int)


def of_call(function: Builtin, arguments: Sequence[Known]) -> Known:
    """For a function or method of the library, where each list that is returned is a new one."""
    kind = function.result_kind
    match function.name:
        case "len":
            return an_int(0, _INT64)
        case "range":
            return Known(range, each=_counter(arguments))
        case "enumerate":
            return Known(List, each=a_tuple([an_int(-_INT64, 2 * _INT64), NOTHING]))
        case "zip":
            return Known(List, each=a_tuple([NOTHING] * len(arguments)))
        case "items":
            return Known(List, each=a_tuple([NOTHING, NOTHING]))
    return NEW_LIST if kind is List else Known(kind)


def _counter(arguments: Sequence[Known]) -> Known:
    """The elements of `range(*arguments)`."""
    if not 1 <= len(arguments) <= 3:
        return NOTHING
    start, stop = (an_int(0, 0), *arguments) if len(arguments) == 1 else arguments[:2]
    (low, high), (least, most) = (end.bounds or (-_INT64, _INT64) for end in (start, stop))
    if len(arguments) == 3 and not arguments[2].within(0, _MODEST):  # it may count down
        return an_int(min(low, least), max(high, most))
    return an_int(low, max(low, most))
