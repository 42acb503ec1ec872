"""Checksums, which LMDB lacks.

A record is a checksum of its key and its value's length, one that goes on over the value, and the
value. With the first, a damaged value can be laid to its actor, and casts no doubt on other rows.
"""

from collections.abc import Iterator, Sequence
from operator import add
from struct import Struct

from zlib_ng.zlib_ng import crc32  # The same CRC as zlib's, up to twenty times as fast.

_checksums = Struct(">II").pack


def to_records(keys: Sequence[bytes], values: Sequence[bytes]) -> Iterator[bytes]:
    """Written with `map`, so that thousands of rows take no Python loop."""
    of_keys = list(map(crc32, keys, map(len, values)))
    return map(add, map(_checksums, of_keys, map(crc32, values, of_keys)), values)


def to_record(key: bytes, value: bytes) -> bytes:
    return next(to_records([key], [value]))


def value_of(key: bytes, record: bytes) -> bytes | None:
    """`None` if the key or the value is not what was written."""
    value = record[8:]
    checksum = crc32(value, crc32(key, len(value))).to_bytes(4)
    # With no value the two checksums are the same, and either will do.
    return value if record[4:8] == checksum or (not value and record[:4] == checksum) else None


def has_sound_key(key: bytes, record: bytes) -> bool:
    as_written = record[:4] == crc32(key, max(len(record) - 8, 0)).to_bytes(4)
    return as_written or value_of(key, record) is not None


def failed_checksum(key: bytes) -> str:
    return f"record {key.hex()} fails its checksum"
