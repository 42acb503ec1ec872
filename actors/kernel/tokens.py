"""Bearer tokens. One names an actor, or one of its channels, and is signed with its secret.

An actor's secret derives from the store's, and from its id, key and time of birth. The id alone
would not do: a store that is restored from a backup gives out the later ids again.
"""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from struct import Struct
from typing import NamedTuple

from cuebook.actors.kernel.errors import BadToken
from cuebook.actors.kernel.head import Head
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.packing import pack

SIGNING_SECRET = "signing secret"

_header = Struct(">IQ?")  # placement, actor, whether a channel's name follows
_SIGNATURE_BYTES = 17  # with the header, a multiple of three
_LONGEST = 4096
_SHAPE = re.compile(RESERVED_PREFIX + r"[\w-]+", re.ASCII)


class Claim(NamedTuple):
    placement: int
    actor: int
    channel: str | None


class Signer:
    def __init__(self, store_secret: bytes) -> None:
        self._store_secret = store_secret

    def token(self, head: Head, channel: str | None = None) -> str:
        body = _header.pack(head.placement, head.id, channel is not None) + (channel or "").encode()
        identity = pack((head.id, head.key, head.created))
        actor_secret = hmac.digest(self._store_secret, identity, "sha256")
        signature = hmac.digest(actor_secret, body, "sha256")[:_SIGNATURE_BYTES]
        return RESERVED_PREFIX + urlsafe_b64encode(signature + body).decode().rstrip("=")

    def verify(
        self, token: str, head_of: Callable[[int], Head | None], *, for_channel: bool
    ) -> Claim:
        claim = read_token(token)
        head = head_of(claim.actor)
        issued = "" if head is None else self.token(head, claim.channel)
        if not hmac.compare_digest(token, issued):
            raise BadToken("the token was not issued by this store, or its actor has been purged")
        if for_channel != (claim.channel is not None):
            got, want = ("workflow", "channel") if for_channel else ("channel", "workflow")
            raise BadToken(f"got a {got} token, want a {want} token")
        return claim


def read_token(token: object) -> Claim:
    """What a token claims, unchecked: enough to route it."""
    if isinstance(token, str) and len(token) < _LONGEST and _SHAPE.fullmatch(token):
        try:
            body = urlsafe_b64decode(token[1:] + "==")[_SIGNATURE_BYTES:]
            if len(body) >= _header.size:
                placement, actor, has_channel = _header.unpack_from(body)
                name = body[_header.size :].decode()
                return Claim(placement, actor, name if has_channel else None)
        except ValueError:
            pass
    raise BadToken("that is not a cuebook token")
