"""Events and contexts. Each is kept encoded, and decoded only if something reads it."""

from collections.abc import Iterable, Mapping
from typing import Any

from cuebook.journal.codec import EMPTY_DICT, Packed, decode, encode
from cuebook.journal.limits import Limits
from cuebook.journal.packing import Mutable


class Values(Mutable):
    """An encoded dict that never changes, so it can be shared and kept as a checkpoint."""

    packed: Packed
    _decoded: Mapping[str, Any] | None = None

    @property
    def values(self) -> Mapping[str, Any]:
        if self._decoded is None:
            self._decoded = {} if self.packed == EMPTY_DICT else decode(self.packed)
        return self._decoded


class Context(Values):
    def changed(
        self, written: Mapping[str, Any], removed: Iterable[str], limits: Limits
    ) -> "Context":
        values = {**self.values, **written}
        for key in removed:
            values.pop(key, None)
        return Context(encode(values, "context", limits), values)


class Event(Values, kw_only=True):
    id: str
    kind: str
    from_parent: bool = False
    """It is a region's copy of a broadcast."""
