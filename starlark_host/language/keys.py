"""Dict keys and set elements.

Most values serve as their own key. The rest are wrapped in a `Key`: Python takes `True` for `1`
and no NaN for another, and hashes large numbers so simply that a script could make them collide.
"""

from collections.abc import Hashable, Iterable

from cuebook.starlark_host.errors import StarlarkError, past_limit
from cuebook.starlark_host.language.meter import BYTES_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.values import (
    FROZEN,
    WORD_BITS,
    Dict,
    HostValue,
    Key,
    Set,
    Table,
    Value,
    new_dict,
    new_set,
    refusal,
    type_name,
)

FEW_IN_KEY = 4
"""A tuple of up to this many elements is looked at in one go."""

_SMALL = 1 << WORD_BITS
_BOOL_KEYS = Key(False, "False"), Key(True, "True")


class Unhashable(StarlarkError):
    """A value cannot be a key."""


def key_of(meter: Meter, value: Value, depth: int = 0) -> Hashable:
    """The key under which a `Dict` or `Set` holds `value`."""
    kind = type(value)
    if kind is tuple:
        if depth or len(value) > FEW_IN_KEY:
            return _tuple_key(meter, value, depth)
        for item in value:
            if not (
                (type(item) is int and item.bit_length() <= WORD_BITS)
                or (type(item) is str and len(item) <= SHORT)
            ):
                return _tuple_key(meter, value, depth)
        meter.fuel -= len(value)  # which the next statement checks
        return value  # type: ignore[no-any-return]
    key: Hashable = value
    if kind is str or kind is bytes:
        if len(value) > SHORT:
            meter.charge(len(value) // BYTES_PER_STEP)
    elif kind is int or kind is float:
        if not abs(value) < _SMALL:
            return _number_key(meter, value)
    elif kind is bool:
        return _BOOL_KEYS[value]
    elif value is not None and not (isinstance(value, HostValue) and isinstance(value, Hashable)):
        raise Unhashable(refusal(f"unhashable type: {type_name(value)}", value).message)
    return key


def key_to_insert(meter: Meter, table: Table, value: Value) -> Hashable:
    """The same, for a key that may be new to `table`."""
    kind = type(value)
    if (kind is str and len(value) <= SHORT) or (kind is int and value.bit_length() <= WORD_BITS):
        return value  # type: ignore[no-any-return]
    if table.locks != FROZEN:  # else other runs share it
        table.plain = False
    return key_of(meter, value)


def _number_key(meter: Meter, number: int | float) -> Key:
    if isinstance(number, float) and not number.is_integer():
        return Key(number, repr(number))
    whole = int(number)
    length = whole.bit_length() // 8 + 1
    meter.allocate(length)
    meter.charge(2 + length // 64)
    return Key(number, whole.to_bytes(length, signed=True))


def _tuple_key(meter: Meter, items: tuple[Value, ...], depth: int) -> Hashable:
    if depth >= meter.limits.nesting:
        raise past_limit("the key is nested too deeply", "nesting", meter.limits.nesting)
    meter.charge(len(items))
    keys = tuple([key_of(meter, item, depth + 1) for item in items])
    return Key(items, keys) if Key in map(type, keys) else items


def dict_of(meter: Meter, pairs: Iterable[tuple[Value, Value]]) -> Dict:
    """A dict from keys of any hashable type."""
    return new_dict([(key_of(meter, key), value) for key, value in pairs])


def set_of(meter: Meter, items: Iterable[Value]) -> Set:
    return new_set([key_of(meter, item) for item in items])
