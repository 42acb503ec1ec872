"""cuebook's own records, and their bytes. Users' values go through `codec`.

The bytes are msgpack. A record is the array of its fields, after its tag if it has one. msgspec
builds, writes and reads records several times faster than anything else, but it refuses text with a
lone surrogate, which a Python string may hold. Such a record takes the slower way, through msgpack.
"""

from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

import msgpack
from msgspec import DecodeError, Struct, convert, field
from msgspec.msgpack import Decoder, Encoder, Ext
from msgspec.structs import astuple

T = TypeVar("T")
M = TypeVar("M", bound="Mutable")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record(Struct, array_like=True, frozen=True, gc=False):
    """Python's collector does not look inside one, so nothing that it holds may lead back to it."""


class Mutable(Struct, eq=False, gc=False):
    """Working state that is as quick to make as a record, and as hidden from the collector.

    Each gets its own copy of a default that is an empty list, dict or set.
    """


def often_set(kind: type[M]) -> type[M]:
    """Has fields set by Python itself, which is three times as fast.

    All that msgspec's way adds is to keep the collector informed, and these are hidden from it.
    """
    for name in ("__setattr__", "__delattr__"):
        setattr(kind, name, getattr(object, name))
    return kind


_encode = Encoder().encode


def pack(plain: object) -> bytes:
    """For records, and for what msgpack has a type for."""
    try:
        return _encode(plain)
    except (UnicodeEncodeError, TypeError):  # The latter is for a subclass of `str`.
        return msgpack.packb(plain, default=_for_msgpack, unicode_errors="surrogatepass")


def unpack(data: bytes) -> Any:
    """The inverse of `pack`, with every array and record as a tuple."""
    return msgpack.unpackb(
        data, use_list=False, strict_map_key=False, unicode_errors="surrogatepass"
    )


def unpacker(shape: type[T]) -> Callable[[bytes], T]:
    """The inverse of `pack` for one annotated type. Other bytes raise `ValueError`."""
    decode = Decoder(shape).decode

    def unpack_shape(data: bytes) -> Any:
        try:
            return decode(data)
        except (DecodeError, UnicodeDecodeError):
            return convert(unpack(data), shape, builtin_types=[bytes])

    return unpack_shape


def _for_msgpack(value: Any) -> object:
    if type(value) is Ext:
        return msgpack.ExtType(value.code, bytes(value.data))
    fields = astuple(value)
    tag = value.__struct_config__.tag
    return fields if tag is None else (tag, *fields)
