"""Measures the values that a run can reach.

Sizes are nominal, close to CPython's but never asked of it, so that every version agrees. Small
values count once per reference, since whether Python shares them is its own affair. Frozen
containers belong to their module, which paid for them.
"""

from collections.abc import Callable, Collection, Iterable
from random import Random
from typing import Any, Final

from cuebook.starlark_host.language.values import (
    FROZEN,
    WORD_BITS,
    Dict,
    HostValue,
    Key,
    List,
    Table,
    Value,
)

SLOT_BYTES: Final = 8
"""An element of a list or tuple."""
ENTRY_BYTES: Final = 48
"""An entry of a dict or set."""
NUMBER_BYTES: Final = 16
TEXT_BYTES: Final = 40
"""A string or bytes, before its content."""
CONTAINER_BYTES: Final = 96

_SHARED_FROM_BYTES = 64
_SAMPLED = 64
_VISITS_PER_TURN = 16_384  # Changing it breaks stored histories.


def text_bytes(text: str | bytes) -> int:
    """The most that the content of `text` can take."""
    return len(text) if type(text) is bytes or text.isascii() else 4 * len(text)


def measure(
    roots: Iterable[Value],
    enough: int,
    *,
    roughly: bool = False,
    give_way: Callable[[], object] | None = None,
) -> tuple[int, int]:
    """The bytes that `roots` reach and the values visited, stopping once past `enough` bytes.

    `roughly` lets a sample of a long container stand for all of it. `give_way` is called now
    and then, and must leave the containers as they are.
    """
    total, visited = 0.0, 0
    seen: set[int] = set()
    pending: list[Collection[Any]] = [list(roots)]
    weights = [1.0]
    while pending and total <= enough:
        values, weight, size = pending.pop(), weights.pop(), 0
        if roughly and visited and len(values) > 2 * _SAMPLED:
            weight *= len(values) / _SAMPLED
            values = Random(len(values)).sample(list(values), _SAMPLED)
        for value in values:
            visited += 1
            if not visited % _VISITS_PER_TURN and give_way is not None:
                give_way()
            kind = type(value)
            if kind is float or (kind is int and value.bit_length() <= WORD_BITS):
                size += NUMBER_BYTES
            elif (kind is str or kind is bytes) and len(value) < _SHARED_FROM_BYTES:
                size += TEXT_BYTES + len(value)
            elif value is not None and kind is not bool and id(value) not in seen:
                seen.add(id(value))
                if kind is tuple or (kind is List and value.locks != FROZEN):
                    size += CONTAINER_BYTES + SLOT_BYTES * len(value)
                    pending.append(value)
                else:
                    size += _own_size(value, pending)
        total += size * weight
        if len(pending) > len(weights):
            weights += [weight] * (len(pending) - len(weights))
    return int(total), visited


def _own_size(value: Value, pending: list[Collection[Any]]) -> int:
    """The bytes of `value` itself. What it refers to is added to `pending`."""
    kind = type(value)
    if kind is str or kind is bytes:
        return TEXT_BYTES + text_bytes(value)
    if kind is int:
        return NUMBER_BYTES + int(value.bit_length()) // 8
    if isinstance(value, (List, Table)) and value.locks == FROZEN:
        return 0
    if isinstance(value, Table):
        pending += (value, value.values()) if kind is Dict else (value,)
        return 2 * CONTAINER_BYTES + ENTRY_BYTES * len(value)
    if kind is Key:
        pending.append((value.value, value.identity))
    elif isinstance(value, HostValue) and (references := tuple(value.references())):
        pending.append(references)
        return 2 * CONTAINER_BYTES + SLOT_BYTES * len(references)
    return CONTAINER_BYTES
