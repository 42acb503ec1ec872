"""Keeps the secrets that an action was given out of what it gives back."""

import json
from base64 import b64encode
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from cuebook.journal.codec import Packed

_MASK = "<sensitive>"


class Scrubber:
    """Finds each secret as it is, and as errors and servers commonly spell it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        self._texts = sorted(filter(str.strip, spellings), key=len, reverse=True)
        self._bytes = [text.encode(errors="surrogatepass") for text in self._texts]

    def finds_any(self, packed: Packed) -> bool:
        return any(secret in packed for secret in self._bytes)

    def scrub(self, value: Any) -> Any:
        """For a value that the codec has accepted, and so is neither deep nor cyclic."""
        kind = type(value)
        if kind is str:
            for text in self._texts:
                value = value.replace(text, _MASK)
        elif kind is bytes:
            for secret in self._bytes:
                value = value.replace(secret, _MASK.encode())
        elif kind is dict:
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        elif kind in (list, tuple, set, frozenset):
            return kind(map(self.scrub, value))
        return value


def _spellings(secret: str) -> list[str]:
    raw = secret.encode(errors="surrogatepass")
    return [
        secret,
        secret.strip(),
        raw.decode("latin-1"),  # an echoed header
        repr(secret)[1:-1],
        repr(raw)[2:-1],
        json.dumps(secret)[1:-1],
        quote(raw, safe=""),
        quote(raw),
        quote_plus(raw),
        b64encode(raw).decode().rstrip("="),
    ]
