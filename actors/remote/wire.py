"""What a client and an owner say to each other: numbered frames, in the journal's codec.

The client opens with a `Hello` and gets a `Welcome`. After that each frame is a request or its
answer, under the request's number. Answers come in any order. Only the records listed here can be
built from a frame.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from struct import Struct
from typing import Any, NamedTuple, get_args
from zlib import crc32

import msgpack

from cuebook.actors.api.link import Launch, Registered, Script
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.mail import Control
from cuebook.actors.kernel.requests import NewRoot, Page, Purged, Receipt, Stats, Summary
from cuebook.actors.remote.errors import pack_error, unpack_error
from cuebook.journal.behaviour import View
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import DEFAULT_LIMITS
from cuebook.journal.messages import ChannelValue, Signal
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Record, pack, unpack, unpacker


class Hello(NamedTuple):
    version: int
    caller: bytes
    secret_mark: bytes


class Welcome(NamedTuple):
    version: int
    store: str
    limits: dict[str, int]


class Withdraw(Record):
    """Nobody waits any more for the answer that has this frame's number."""


BARRIER = requests.Recall("")
"""It asks for nothing, so its answer says only that all before it has been taken."""

# A body is the place of its type in one of these lists, as one byte, and then the record.
_REQUESTS: tuple[Any, ...] = (
    Withdraw,
    Launch,
    requests.Send,
    requests.SendByToken,
    requests.Command,
    requests.AwaitEnd,
    requests.Purge,
    requests.PurgeEnded,
    requests.GetStats,
    requests.Find,
    requests.Describe,
    requests.Redeem,
    requests.GetTokens,
    requests.ListRoots,
    requests.ListChildren,
    requests.ReadHistory,
    requests.Recall,
    requests.TreeHasEnded,
)
_ANSWERS: tuple[Any, ...] = (Summary, Receipt, Page, Purged, Stats)
_PLAIN, _ERROR = b"P", b"E"
_TAGS = {kind: bytes([tag]) for kinds in (_REQUESTS, _ANSWERS) for tag, kind in enumerate(kinds)}


def frame(number: int, body: bytes) -> bytes:
    return pack((number, body))


def frames(receive: Callable[[], bytes]) -> Iterator[tuple[int, bytes]]:
    """Until `receive` gives nothing. Bytes that are no frame raise `ConnectionError`."""
    stream = msgpack.Unpacker(read_size=1 << 16, max_buffer_size=0, max_array_len=2)
    while data := receive():
        try:
            stream.feed(data)
            yield from stream
        except (msgpack.UnpackException, ValueError, TypeError):
            raise ConnectionError("the other end does not speak cuebook's protocol") from None


def pack_request(request: Any) -> bytes:
    return _TAGS[type(request)] + pack(request)


def unpack_request(body: bytes) -> Any:
    return _unpacker(_REQUESTS[body[0]])(body[1:])


def pack_answer(answer: object) -> bytes:
    if isinstance(answer, BaseException):
        return _ERROR + pack_error(answer)
    return _TAGS.get(type(answer), _PLAIN) + pack(answer)


def unpack_answer(body: bytes) -> Any:
    """An error is returned, not raised."""
    try:
        if body.startswith(_PLAIN):
            return unpack(body[1:])
        if body.startswith(_ERROR):
            return unpack_error(body[1:])
        return _unpacker(_ANSWERS[body[0]])(body[1:])
    except Exception as error:  # Asking again would get the same answer.
        return CuebookError(f"the owner's answer cannot be read: {error!r}")


@cache
def _unpacker(kind: type) -> Callable[[bytes], Any]:
    return unpacker(Launch[Script | Registered] if kind is Launch else kind)


_INSIDE = Script, Registered, NewRoot, Signal, ChannelValue, *get_args(Control), View, Failure
_SHAPES = [(kind.__name__, kind.__match_args__) for kind in (*_TAGS, *_INSIDE, Hello)]
VERSION = crc32(pack((_SHAPES, list(asdict(DEFAULT_LIMITS)))))
"""Fields travel by position, so two releases can talk only if all their records agree."""


# Only the owner has the secret key. A client puts each secret behind its own random mark, in
# exactly as many bytes as the ciphertext will take, and the owner seals it there before it decodes
# anything. So a client needs no key, and never waits to encode a value.

SECRET_MARK_BYTES = 24
_secret_length = Struct(">I")  # With the mark, as long as the vault's nonce and tag.


def mark_secret(mark: bytes, text: str) -> bytes:
    plain = text.encode(errors="surrogatepass")
    return mark + _secret_length.pack(len(plain)) + plain


def seal_secrets(body: bytes, mark: bytes, seal: Callable[[str], bytes]) -> bytes:
    sealed, *marked = body.split(mark)
    parts = [sealed]
    for part in marked:
        end = _secret_length.size + _secret_length.unpack_from(part)[0]
        parts += seal(part[_secret_length.size : end].decode(errors="surrogatepass")), part[end:]
    return b"".join(parts)
