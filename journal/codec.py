"""The one codec for users' values: strict, bounded, and each value comes back as its own type.

A value is msgpack. What msgpack lacks is an array that starts with an empty extension, whose code
says how to read the rest: `(1, 2)` is `[ext(TUPLE), 1, 2]`. Nothing is packed inside an extension,
so one flat pass decodes a value at any depth.

Encoding first lowers the value in Python. That walk counts size and depth as it goes, so a cycle
or a list that doubles sixty times is refused after little work, with the path to the culprit.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack
from msgspec.msgpack import Ext

from cuebook.journal.errors import CuebookError, EncodingError, LimitExceeded, StoreDamaged
from cuebook.journal.limits import DEFAULT_LIMITS, Limits, over_limit
from cuebook.journal.packing import Mutable, often_set, pack
from cuebook.journal.values import (
    Channel,
    Instant,
    OrderedSet,
    Pairs,
    SealedParts,
    Sensitive,
    Span,
)

Packed = bytes
"""An encoded value. The kernel carries these without looking inside."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# The codes are stored: add to the end, never renumber.
(
    _TUPLE,
    _SET,
    _FROZENSET,
    _PAIRS,
    _BIG_INT,
    _INSTANT,
    _SPAN,
    _SENSITIVE,
    _CHANNEL,
    _DECIMAL,
    _DATE,
    _NAIVE_DATETIME,
    _UUID,
) = _TAGS = [Ext(code, b"") for code in range(13)]

_LEAST, _GREATEST = -(1 << 63), (1 << 64) - 1
_SMALL = frozenset({type(None), bool, float})
_STORABLE = _SMALL.union(
    {int, str, bytes, list, tuple, dict, set, frozenset}
    | {Pairs, OrderedSet, Sensitive, Channel, Instant, Span}
    | {datetime, timedelta, date, Decimal, UUID}
)


def encode(
    value: object,
    name: str = "value",
    limits: Limits = DEFAULT_LIMITS,
    adapt: Callable[[Any], object] | None = None,
    seal: Callable[[str], bytes] | None = None,
    channels: bool = False,
) -> Packed:
    """Encode `value`, or raise `EncodingError` or `LimitExceeded` with a path from `name`.

    `adapt` turns an object of a type unknown here into a known one, shallowly, or raises
    `TypeError` with the reason. `seal` encrypts a new `Sensitive`. `channels` admits `Channel`.
    """
    lowering = _Lowering(limits, adapt, seal, channels)
    try:
        lowered = lowering.lower(value, 0)
    except _Refusal as refusal:
        raise refusal.explain(name, limits) from None
    # Packing finds the exact size, but would copy a long text for each time that it is held.
    if lowering.size > 2 * limits.value_bytes:
        raise over_limit(name, lowering.size, "value_bytes", limits.value_bytes)
    if len(data := pack(lowered)) > limits.value_bytes:
        raise over_limit(name, len(data), "value_bytes", limits.value_bytes)
    return data


def list_of_two(first: Packed, second: Packed) -> Packed:
    return b"".join((b"\x92", first, second))


class _Refusal(Exception):
    """Collects the path to a bad value as the walk unwinds, so that good values pay nothing."""

    def __init__(self, reason: str = "", size: int = 0) -> None:
        self.reason = reason
        self.size = size
        self.steps: list[tuple[object, object]] = []  # (container, key), innermost first

    def explain(self, name: str, limits: Limits) -> CuebookError:
        if self.size:
            return over_limit(name, self.size, "value_bytes", limits.value_bytes)
        path, seen = name, set()
        for container, key in reversed(self.steps):
            if id(container) in seen:
                return EncodingError(f"{path}: the value contains itself")
            seen.add(id(container))
            path += f"[{_brief(key)}]"
        if self.reason:
            return EncodingError(f"{path}: {self.reason}")
        return LimitExceeded(
            f"{path[:80]}...: nested deeper than the nesting limit of {limits.nesting}"
        )


def _brief(key: object) -> str:
    if type(key) is str and len(key) <= 60:  # whole or not at all, so that it can be scrubbed
        return f'"{key}"'
    small = type(key) in (bool, float, type(None)) or (type(key) is int and key.bit_length() < 64)
    return repr(key) if small else "..."


@often_set
class _Lowering(Mutable):
    limits: Limits
    adapt: Callable[[Any], object] | None
    seal: Callable[[str], bytes] | None
    channels: bool
    size: int = 0  # never more than the packed size

    def lower(self, value: Any, depth: int) -> object:
        origin = value
        if (kind := type(value)) not in _STORABLE:
            kind = type(value := self._adapted(value))
        if kind is dict:
            return self._mapping(origin, value.items(), depth + 1)
        if kind is list:
            return self._sequence(origin, [], value, depth + 1)
        if self.size > self.limits.value_bytes:
            raise self._too_much()
        if kind is str or kind is bytes:
            self.size += len(value)
            return value
        if kind is int and not _LEAST <= value <= _GREATEST:
            self.size += (length := value.bit_length() // 8 + 1)
            return [_BIG_INT, value.to_bytes(length, signed=True)]
        if kind is int or kind in _SMALL:
            return value
        if kind is tuple:
            return self._sequence(origin, [_TUPLE], value, depth + 1)
        if kind is Pairs:
            return self._mapping(origin, value.items, depth + 1)
        if kind is OrderedSet:
            return self._sequence(origin, [_SET], value.items, depth + 1)
        if kind is set or kind is frozenset:
            items = self._sequence(origin, [], value, depth + 1)
            if self.size > self.limits.value_bytes:
                raise self._too_much()
            # Sorted, so that the bytes do not depend on the process's hash seed.
            return [_SET if kind is set else _FROZENSET, *sorted(items, key=pack)]
        return self._scalar(value, depth)

    def _adapted(self, value: object) -> Any:
        try:
            adapted = value if self.adapt is None else self.adapt(value)
        except TypeError as error:
            raise _Refusal(str(error)) from None
        if type(adapted) not in _STORABLE:
            raise _Refusal(f"a value of type {type(adapted).__name__} cannot be stored")
        return adapted

    # The two loops below pass over the commonest items without a call.

    def _sequence(
        self, origin: object, lowered: list[object], items: Collection[Any], depth: int
    ) -> list[object]:
        self.size += len(items)
        if depth > self.limits.nesting or self.size > self.limits.value_bytes:
            raise self._too_much()
        tags, text_size = len(lowered), 0
        try:
            for item in items:
                if (kind := type(item)) is str:
                    text_size += len(item)
                elif kind not in _SMALL and not (kind is int and _LEAST <= item <= _GREATEST):
                    item = self.lower(item, depth)
                lowered.append(item)
        except _Refusal as refusal:
            refusal.steps.append((origin, len(lowered) - tags))
            raise
        self.size += text_size
        return lowered

    def _mapping(self, origin: object, items: Collection[tuple[Any, Any]], depth: int) -> object:
        self.size += len(items)
        if depth > self.limits.nesting or self.size > self.limits.value_bytes:
            raise self._too_much()
        by_text: dict[str, object] = {}
        pairs: list[object] = []  # from the first key that is no string
        key, text_size = None, 0
        try:
            for key, item in items:
                if (kind := type(item)) is str:
                    text_size += len(item)
                elif kind not in _SMALL and not (kind is int and _LEAST <= item <= _GREATEST):
                    item = self.lower(item, depth)
                if type(key) is str and not pairs:
                    by_text[key] = item
                    text_size += len(key)
                else:
                    pairs += self.lower(key, depth), item
        except _Refusal as refusal:
            refusal.steps.append((origin, key))
            raise
        self.size += text_size
        return [_PAIRS, *chain.from_iterable(by_text.items()), *pairs] if pairs else by_text

    def _too_much(self) -> _Refusal:
        return _Refusal(size=self.size if self.size > self.limits.value_bytes else 0)

    def _scalar(self, value: Any, depth: int) -> list[object]:
        kind = type(value)
        if kind is Sensitive:
            parts = self._sealed(value)
            self.size += sum(map(len, parts))
            return [_SENSITIVE, *parts]
        if kind is Channel:
            if not self.channels:
                raise _Refusal("a channel can be passed only to an action or to continue_as_new")
            return [_CHANNEL, value.name]
        if kind is datetime:
            if value.utcoffset() is None:
                return [_NAIVE_DATETIME, value.isoformat()]
            zone = getattr(value.tzinfo, "key", None) or int(value.utcoffset().total_seconds())
            return self._scalar(Instant((value - _EPOCH) // _MICROSECOND * 1000, zone), depth)
        if kind is Instant:
            return [_INSTANT, self.lower(value.unix_ns, depth), value.zone]
        if kind is timedelta:
            return self._scalar(Span(value // _MICROSECOND * 1000), depth)
        if kind is Span:
            return [_SPAN, self.lower(value.ns, depth)]
        if kind is Decimal:
            return [_DECIMAL, self.lower(str(value), depth)]
        if kind is date:
            return [_DATE, value.toordinal()]
        return [_UUID, value.bytes]

    def _sealed(self, secret: Sensitive) -> SealedParts:
        if self.seal is not None and secret.sealed is None:
            return (self.seal(secret.reveal()),)
        if secret.sealed is None:
            raise _Refusal("a sensitive string cannot be stored here")
        return secret.sealed


def _datetime(unix_ns: int, zone: str | int) -> datetime:
    tzinfo = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
    return (_EPOCH + timedelta(microseconds=unix_ns // 1000)).astimezone(tzinfo)


def _distinct(built: Any, count: int) -> Any:
    if len(built) != count:
        raise EncodingError(
            "a dict or set holds keys that Python cannot tell apart, such as 1 and True"
        )
    return built


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What a reader builds from each stored type. The defaults build Python's types."""

    make_list: Callable[[list[Any]], object] | None = None
    make_dict: Callable[[dict[str, Any]], object] | None = None
    """For dicts whose keys are all strings; the others go to `make_pairs`."""
    make_pairs: Callable[[list[tuple[Any, Any]]], object] = lambda pairs: _distinct(
        dict(pairs), len(pairs)
    )
    make_set: Callable[[list[Any]], object] = lambda items: _distinct(set(items), len(items))
    make_frozenset: Callable[[list[Any]], object] = frozenset
    make_instant: Callable[[int, str | int], object] = _datetime
    make_span: Callable[[int], object] = lambda ns: timedelta(microseconds=ns // 1000)
    make_sensitive: Callable[[SealedParts], object] = Sensitive.from_sealed
    make_channel: Callable[[str], object] = Channel
    make_python_only: Callable[[Decimal | date | UUID], object] = _unchanged
    """For `Decimal`, `date`, naive `datetime` and `UUID`, which Starlark has no type for."""

    def build(self, items: list[Any]) -> object:
        if items and type(items[0]) is _Tag:
            return _BUILDERS[items[0].code](self, items[1:])
        return items if self.make_list is None else self.make_list(items)


class _Tag(NamedTuple):
    code: int
    data: bytes


_BUILDERS: dict[int, Callable[[Dialect, list[Any]], object]] = {
    _TUPLE.code: lambda _, items: tuple(items),
    _SET.code: lambda to, items: to.make_set(items),
    _FROZENSET.code: lambda to, items: to.make_frozenset(items),
    _PAIRS.code: lambda to, flat: to.make_pairs(list(zip(flat[::2], flat[1::2], strict=True))),
    _BIG_INT.code: lambda _, items: int.from_bytes(items[0], signed=True),
    _INSTANT.code: lambda to, items: to.make_instant(*items),
    _SPAN.code: lambda to, items: to.make_span(*items),
    _SENSITIVE.code: lambda to, items: to.make_sensitive(tuple(items)),
    _CHANNEL.code: lambda to, items: to.make_channel(*items),
    _DECIMAL.code: lambda to, items: to.make_python_only(Decimal(*items)),
    _DATE.code: lambda to, items: to.make_python_only(date.fromordinal(*items)),
    _NAIVE_DATETIME.code: lambda to, items: to.make_python_only(datetime.fromisoformat(*items)),
    _UUID.code: lambda to, items: to.make_python_only(UUID(int=int.from_bytes(items[0]))),
}

PYTHON = Dialect()
_TAG_BYTE = pack(_TUPLE)[0]  # Searching for one byte is far quicker than for several.


def decode(data: Packed, dialect: Dialect = PYTHON) -> Any:
    """A fresh copy of an encoded value. Bytes that are no value raise `StoreDamaged`."""
    try:
        return msgpack.unpackb(
            data,
            ext_hook=_Tag,
            list_hook=dialect.build if _TAG_BYTE in data else dialect.make_list,
            object_hook=dialect.make_dict,
            unicode_errors="surrogatepass",
        )
    except CuebookError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, OSError) as error:
        raise StoreDamaged(f"not an encoded value: {error}") from None


NONE = encode(None)
EMPTY_LIST = encode([])
EMPTY_DICT = encode({})

_SECRET_MARK, _CHANNEL_MARK = pack(_SENSITIVE), pack(_CHANNEL)


def might_hold_secret_or_channel(data: Packed) -> bool:
    """False if it holds neither, found without decoding."""
    return _TAG_BYTE in data and (data.find(_SECRET_MARK) >= 0 or data.find(_CHANNEL_MARK) >= 0)


def same_but_for_secrets(one: Packed, other: Packed) -> bool:
    """Whether two values are equal. The same secret is sealed differently each time."""
    blind = Dialect(make_sensitive=lambda _: Sensitive)
    return one == other or bool(decode(one, blind) == decode(other, blind))
