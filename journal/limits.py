"""The bounds on what one caller or one actor may ask for."""

from dataclasses import dataclass, fields

from cuebook.journal.errors import LimitExceeded

MIB = 1 << 20

# Keys share LMDB's 511 bytes with their namespace; nesting is walked on Python's own stack.
_CEILINGS = {"key_bytes": 380, "nesting": 200}


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """A run keeps the limits that it started with, because they are pinned with its code."""

    source_bytes: int = MIB
    value_bytes: int = 4 * MIB
    nesting: int = 100
    key_bytes: int = 255
    steps: int = 10_000_000
    """Starlark steps between two waits."""
    memory_bytes: int = 256 * MIB
    """What one script holds at once."""
    held_mail: int = 100_000
    tree_depth: int = 1_000
    resident_bytes: int = 64 * MIB
    """Roughly how much memory idle actors may keep before they are evicted."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or value < 1:
                raise LimitExceeded(f"Limits.{field.name}: got {value!r}, want a positive int")
            if value > _CEILINGS.get(field.name, value):
                raise LimitExceeded(
                    f"Limits.{field.name}: got {value}, want at most {_CEILINGS[field.name]}"
                )


DEFAULT_LIMITS = Limits()


def over_limit(what: str, size: int, limit_name: str, limit: int) -> LimitExceeded:
    """The one wording for a refusal: `over_limit("the key", 300, "key_bytes", 255)`."""
    return LimitExceeded(
        f"{what} is too large: {size:,} is over the {limit_name} limit of {limit:,}"
    )
