"""Which trials the caller asked for."""

from collections.abc import Collection
from typing import NamedTuple


class Selection(NamedTuple):
    """`None` selects all."""

    size: float = 1
    workloads: Collection[str] | None = None
    peers: Collection[str] | None = None
    interfaces: Collection[str] | None = None


def selected(name: str, names: Collection[str] | None) -> bool:
    return names is None or name in names
