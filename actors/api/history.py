"""A history as people read it, with its values decoded."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import asdict

from cuebook.actors.api.info import as_datetime
from cuebook.journal.codec import Dialect, decode
from cuebook.journal.effects import CallAction
from cuebook.journal.entries import unpack_entry
from cuebook.journal.errors import CuebookError
from cuebook.journal.outcomes import Failure

_VALUES = frozenset({"args", "kwargs", "value", "data", "reason"})
_TIMES = frozenset({"due", "deadline"})
_BOOKKEEPING = frozenset({"carry", "first_op", "child_prefix", "is_child", "revives", "at_once"})
_LATEST_SHOWN_NS = 250_000_000_000 * 10**9

# For values that Starlark can hold and Python cannot.
_AS_WRITTEN = Dialect(
    make_pairs=list,
    make_set=list,
    make_instant=lambda unix_ns, zone: f"{unix_ns} ns since 1970 ({zone})",
    make_span=lambda ns: f"{ns} ns",
)


@dataclass(frozen=True, slots=True)
class Item:
    """A message or an effect: its kind, such as `Resolved` or `CallAction`, and its fields."""

    kind: str
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    position: int
    time: datetime
    message: Item
    effects: tuple[Item, ...]


def read_entry(position: int, data: bytes) -> HistoryEntry:
    entry = unpack_entry(data)
    effects = tuple(map(read_item, entry.effects))
    return HistoryEntry(position, as_datetime(entry.time), read_item(entry.message), effects)


def read_item(record: Any) -> Item:
    fields = _fields(record)
    if isinstance(record, CallAction) and not record.step:
        fields["args"], fields["kwargs"] = fields["args"]
    return Item(type(record).__name__, fields)


def readable(data: bytes) -> Any:
    try:
        return decode(data)
    except CuebookError:
        return decode(data, _AS_WRITTEN)


def _fields(record: Any) -> dict[str, Any]:
    pairs = asdict(record).items()
    return {name: _field(name, value) for name, value in pairs if name not in _BOOKKEEPING}


def _field(name: str, value: Any) -> Any:
    if isinstance(value, Failure):
        return _fields(value)
    if isinstance(value, bytes):
        return readable(value) if name in _VALUES else value.hex()
    if name in _TIMES and value is not None:
        return as_datetime(min(max(value, 0), _LATEST_SHOWN_NS))
    return value
