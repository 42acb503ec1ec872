"""Starlark values to and from the journal's codec."""

from collections.abc import Callable
from typing import NoReturn

from cuebook.journal.codec import Dialect, Packed, decode, encode
from cuebook.journal.errors import EncodingError
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.values import OrderedSet, Pairs
from cuebook.starlark_host.language.keys import dict_of, set_of
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.sensitive import SensitiveString
from cuebook.starlark_host.language.times import Duration, Time
from cuebook.starlark_host.language.values import (
    Dict,
    HostValue,
    List,
    Set,
    Value,
    new_dict,
    new_list,
    type_name,
)

# A byte of msgpack can be a whole empty list.
_MOST_BYTES_PER_PACKED_BYTE = 100
# The codec has bounded what it decodes, so its keys are admitted whatever the run's own limits.
_DECODING_LIMITS = Limits(nesting=200, steps=1 << 62, memory_bytes=1 << 62)


def adapt(value: Value) -> object:
    """The codec's `adapt` hook. A `HostValue` is stored as whatever its `stored()` gives."""
    kind = type(value)
    if kind is List:
        return list(value)
    if kind is Dict:
        return Pairs(value.pairs())
    if kind is Set:
        return OrderedSet(value.elements())
    if isinstance(value, HostValue):
        return value.stored()
    name = type_name(value) if kind is range else kind.__name__
    raise TypeError(f"a value of type {name} cannot be stored")


def _no_channel(name: str) -> NoReturn:
    raise EncodingError(f"the channel {name} cannot be used here")


def _python_only(value: object) -> NoReturn:
    kind = type(value).__name__
    what = "datetime without a time zone" if kind == "datetime" else kind
    raise EncodingError(f"Starlark has no type for a {what}")


def starlark_dialect(make_channel: Callable[[str], Value] = _no_channel) -> Dialect:
    """The codec dialect that builds Starlark values. `make_channel` gets a channel's name."""
    return Dialect(
        make_list=new_list,
        make_dict=new_dict,
        make_pairs=lambda pairs: dict_of(Meter(_DECODING_LIMITS), pairs),
        make_set=_decoded_set,
        make_frozenset=_decoded_set,
        make_instant=Time,
        make_span=Duration,
        make_sensitive=SensitiveString,
        make_channel=make_channel,
        make_python_only=_python_only,
    )


def _decoded_set(items: list[Value]) -> Set:
    return set_of(Meter(_DECODING_LIMITS), items)


STARLARK = starlark_dialect()
"""The dialect for values that hold no channel."""


def encode_value(
    value: Value, name: str = "value", limits: Limits = DEFAULT_LIMITS, channels: bool = False
) -> Packed:
    """`codec.encode` for Starlark values, which may sit inside plain lists, tuples and dicts."""
    return encode(value, name, limits, adapt, None, channels)  # Keywords are slower.


def decode_value(data: Packed, meter: Meter | None = None, dialect: Dialect = STARLARK) -> Value:
    """A fresh, unfrozen copy, noted on `meter`. It calls none of the meter's hooks.

    Raises `EncodingError` for what Starlark has no type for, such as a `Decimal`, and
    `StarlarkError` for a key that it cannot hash, such as a `frozenset`.
    """
    if meter is not None:
        meter.note(len(data) * _MOST_BYTES_PER_PACKED_BYTE)
    return decode(data, dialect)
