"""What a client and an owner say to each other: numbered frames, in the journal's codec.

The client opens with a `Hello` and gets a `Welcome`. After that each frame is a request or its
answer, under the request's number. Answers come in any order. Only the records listed here can be
built from a frame.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from struct import Struct
from typing import Any, NamedTuple
from zlib import crc32

import msgpack

from cuebook.actors.api.link import Launch, Registered, Script
from cuebook.actors.kernel import mail, requests
from cuebook.actors.kernel.requests import Page, Purged, Receipt, Stats, Summary
from cuebook.actors.remote.errors import pack_error, unpack_error
from cuebook.journal.behaviour import View
from cuebook.journal.codec import pack, unpack
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import DEFAULT_LIMITS
from cuebook.journal.messages import ChannelValue, Signal
from cuebook.journal.outcomes import Failure


class Hello(NamedTuple):
    version: int
    caller: bytes
    secret_mark: bytes


class Welcome(NamedTuple):
    version: int
    store: str
    limits: dict[str, int]


class Withdraw(NamedTuple):
    """Nobody waits any more for the answer that has this frame's number."""


BARRIER = requests.Recall("")
"""It asks for nothing, so its answer says only that all before it has been taken."""

_RECORDS: tuple[Any, ...] = (
    Withdraw,
    Launch,
    Script,
    Registered,
    requests.Send,
    Signal,
    ChannelValue,
    requests.SendByToken,
    requests.Command,
    mail.Cancel,
    mail.Terminate,
    mail.Suspend,
    mail.Resume,
    mail.Redrive,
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
_RECORD_TAGS = {kind: tag for tag, kind in enumerate(_RECORDS)}
_FIELD_THAT_IS_A_RECORD = {Launch: 0, requests.Send: 1, requests.Command: 1}


def frame(number: int, body: bytes) -> bytes:
    return pack((number, body))


def frames(receive: Callable[[], bytes]) -> Iterator[tuple[int, bytes]]:
    """Until `receive` gives nothing. Bytes that are no frame raise `ConnectionError`."""
    unpacker = msgpack.Unpacker(read_size=1 << 16, max_buffer_size=0, max_array_len=2)
    while data := receive():
        try:
            unpacker.feed(data)
            yield from unpacker
        except (msgpack.UnpackException, ValueError, TypeError):
            raise ConnectionError("the other end does not speak cuebook's protocol") from None


def pack_request(request: Any) -> bytes:
    at = _FIELD_THAT_IS_A_RECORD.get(type(request))
    inner = None if at is None else _RECORD_TAGS[type(request[at])]
    return pack((_RECORD_TAGS[type(request)], request, inner))


def unpack_request(body: bytes) -> Any:
    tag, fields, inner = unpack(body)
    kind = _RECORDS[tag]
    if (at := _FIELD_THAT_IS_A_RECORD.get(kind)) is None:
        return kind(*fields)
    return kind(*fields[:at], _RECORDS[inner](*fields[at]), *fields[at + 1 :])


def pack_answer(answer: object) -> bytes:
    if isinstance(answer, BaseException):
        return pack((_ERROR, pack_error(answer)))
    return pack((_ANSWER_TAGS.get(type(answer), _PLAIN), answer))


def unpack_answer(body: bytes) -> Any:
    """An error is returned, not raised."""
    try:
        tag, fields = unpack(body)
        if tag == _PLAIN:
            return fields
        return unpack_error(fields) if tag == _ERROR else _ANSWER_READERS[tag](*fields)
    except Exception as error:  # Asking again would get the same answer.
        return CuebookError(f"the owner's answer cannot be read: {error!r}")


_VIEW, _FAILURE, _CLEANUP = map(Summary._fields.index, ("view", "failure", "cleanup_errors"))


def _summary(*plain: Any) -> Summary:
    fields = list(plain)
    fields[_VIEW] = View(*fields[_VIEW])
    fields[_FAILURE] = fields[_FAILURE] and Failure(*fields[_FAILURE])
    fields[_CLEANUP] = tuple([Failure(*each) for each in fields[_CLEANUP]])
    return Summary._make(fields)


def _receipt(summary: Any, delivery: Any, refusal: Any, *rest: Any) -> Receipt:
    return Receipt(_summary(*summary), delivery, refusal and Failure(*refusal), *rest)


def _page(summaries: Any, after: Any) -> Page:
    return Page([_summary(*each) for each in summaries], after)


_PLAIN, _ERROR = -1, -2
_ANSWERS: dict[Any, Callable[..., object]] = {
    Summary: _summary,
    Receipt: _receipt,
    Page: _page,
    Purged: Purged,
    Stats: Stats,
}
_ANSWER_TAGS = {kind: tag for tag, kind in enumerate(_ANSWERS)}
_ANSWER_READERS = list(_ANSWERS.values())

_SHAPES = [(kind.__name__, kind._fields) for kind in (*_RECORDS, *_ANSWERS, View, Failure, Hello)]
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
