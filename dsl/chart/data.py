"""Events and contexts. Each is kept encoded, and decoded only if something reads it."""

from collections.abc import Iterable, Mapping
from typing import Any

from cuebook.journal.codec import Packed, decode, encode
from cuebook.journal.limits import Limits


class Values:
    """An encoded dict that never changes, so it can be shared and kept as a checkpoint."""

    __slots__ = ("_decoded", "packed")

    def __init__(self, packed: Packed, decoded: Mapping[str, Any] | None = None) -> None:
        self.packed = packed
        self._decoded = decoded

    @property
    def values(self) -> Mapping[str, Any]:
        if self._decoded is None:
            self._decoded = decode(self.packed)
        return self._decoded


class Context(Values):
    __slots__ = ()

    def changed(
        self, written: Mapping[str, Any], removed: Iterable[str], limits: Limits
    ) -> "Context":
        values = {**self.values, **written}
        for key in removed:
            values.pop(key, None)
        return Context(encode(values, "context", limits), values)


class Event(Values):
    __slots__ = ("from_parent", "id", "kind")

    def __init__(self, event_id: str, kind: str, packed: Packed, from_parent: bool = False) -> None:
        self.id = event_id
        self.kind = kind
        self.packed = packed
        self._decoded = None
        self.from_parent = from_parent
        """It is a region's copy of a broadcast."""
