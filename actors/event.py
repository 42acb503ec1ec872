"""What callers send to charts, and what chart actions are given."""

from dataclasses import dataclass, field
from typing import Any

from cuebook.actors.fresh import fresh_id


@dataclass(slots=True)
class Event:
    """An actor handles an `id` once, so give your own to make a repeated send harmless."""

    kind: str
    data: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=fresh_id)
