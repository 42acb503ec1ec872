"""Unpredictable bytes for ids. `os.urandom` would give up the GIL on every call."""

import os
from hashlib import blake2b
from itertools import count
from struct import Struct
from time import time_ns

_counter = count()
_KEY = os.urandom(32)
_SALT = int.from_bytes(os.urandom(8))
_occasion = Struct("QQQ").pack
_two_numbers = Struct(">QQ").pack


def fresh_bytes(size: int) -> bytes:
    # Forks share the key and the count, and some web servers fork without running Python's hooks.
    occasion = _occasion(next(_counter), os.getpid(), time_ns())
    return blake2b(_KEY + occasion, digest_size=size).digest()


def fresh_id() -> str:
    """Unique, which is all that an event needs, and so not worth a hash."""
    return _two_numbers(time_ns(), _SALT ^ (os.getpid() << 40) ^ next(_counter)).hex()


def fresh_ordered_id() -> str:
    """Later ones sort after earlier ones, so that an index of them grows at its end."""
    return f"{time_ns() // 1_000_000:012x}{fresh_bytes(10).hex()}"
