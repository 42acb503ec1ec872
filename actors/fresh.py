"""Unpredictable bytes for ids. `os.urandom` would give up the GIL on every call."""

import os
from hashlib import blake2b
from itertools import count
from time import time_ns

_counter = count()
_key = [os.urandom(32)]
os.register_at_fork(after_in_child=lambda: _key.__setitem__(0, os.urandom(32)))


def fresh_bytes(size: int) -> bytes:
    return blake2b(_key[0] + next(_counter).to_bytes(8), digest_size=size).digest()


def fresh_id() -> str:
    return fresh_bytes(16).hex()


def fresh_ordered_id() -> str:
    """Later ones sort after earlier ones, so that an index of them grows at its end."""
    return f"{time_ns() // 1_000_000:012x}{fresh_bytes(10).hex()}"
