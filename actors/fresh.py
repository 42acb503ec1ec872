"""Unpredictable bytes for ids. `os.urandom` would give up the GIL on every call."""

import os
from hashlib import blake2s
from itertools import count
from struct import Struct
from time import time_ns

_counter = count()
_KEY = os.urandom(32)
_SALT = int.from_bytes(os.urandom(8))
_occasion = Struct("QQQ").pack
_two_numbers = Struct(">QQ").pack


def fresh_bytes(size: int) -> bytes:
    """Up to 32."""
    # Forks share the key and the count, and some web servers fork without running Python's hooks.
    occasion = _occasion(next(_counter), os.getpid(), time_ns())
    return blake2s(_KEY + occasion).digest()[:size]


def fresh_id() -> str:
    """Unique, which is all that an event needs, and so not worth a hash."""
    return _two_numbers(time_ns(), _SALT ^ (os.getpid() << 40) ^ next(_counter)).hex()


def fresh_ordered_id() -> str:
    """Later ones sort after earlier ones, so that an index of them grows at its end."""
    return ((time_ns() // 1_000_000).to_bytes(6) + fresh_bytes(10)).hex()
