"""Names that derive from a run, so that none is ever used twice."""

from cuebook.journal.messages import Start

RESERVED_PREFIX = "~"
"""Starts every child key, token and generated event id, and is refused in users' keys and ids."""


def child_prefix(placement: int, actor_id: int, run: bytes) -> str:
    return RESERVED_PREFIX + ((placement << 40 | actor_id).to_bytes(9) + run[:4]).hex()


def child_key(start: Start, op: int) -> str:
    """A child's key spells out its parent and position, so finding it needs no index of keys."""
    return child_key_under(start.child_prefix, op)


def child_key_under(prefix: str, op: int) -> str:
    return prefix + op.to_bytes(5).hex()


def parse_child_key(key: str) -> tuple[int, int, int] | None:
    """`(placement, parent id, op)`, if `key` has a child key's shape."""
    if len(key) != 37 or not key.startswith(RESERVED_PREFIX):
        return None
    try:
        raw = bytes.fromhex(key[1:])
    except ValueError:
        return None
    return int.from_bytes(raw[:4]), int.from_bytes(raw[4:9]), int.from_bytes(raw[13:])


def idempotency_key(run: bytes, op: int) -> str:
    return f"{run.hex()}-{op}"
