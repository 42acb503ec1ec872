"""Turns a script's arguments into an HTTP request, or refuses them.

Any of them may hold a secret, so no error here repeats a path, a header's value or a body.
"""

import math
import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from cuebook.actors.actions.context import ActionError
from cuebook.actors.arguments import BadArgument
from cuebook.journal.values import Channel, Sensitive

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_ANOTHER_HOST = re.compile(r"[A-Za-z][-+.A-Za-z0-9]*:/|[/\\]{2}")
_PARENT_SEGMENT = re.compile(r"(^|[/\\])\.\.($|[/\\;])")
# These say where a request goes and where it ends.
_FRAMING_HEADERS = ("host", "content-length", "transfer-encoding")


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, bytes]
    body: bytes | None


class Response(NamedTuple):
    status: int
    """0 if no whole answer came, and then `error` says why."""
    headers: dict[str, str]
    body: str | bytes
    error: str | None = None
    was_sent: bool = True
    """False only if the server cannot have seen the request."""
    retry_after_s: float | None = None


def base_path(base_url: str) -> str:
    """The path that every request starts with."""
    try:
        url = urlsplit(base_url)
        has_server = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        has_server = False
    if not has_server or url.username is not None or url.query or url.fragment:
        raise BadArgument(
            "for parameter base_url: want http(s)://host, and at most a port and a path"
        )
    return url.path.rstrip("/")


def target(base: str, path: object) -> str:
    text = _text(path, "for parameter path")
    # Servers decode a path before they resolve it, so `%2e%2e` climbs as `..` does.
    climbs = _PARENT_SEGMENT.search(unquote(re.split("[?#]", text, maxsplit=1)[0]))
    if climbs or _ANOTHER_HOST.match(text):
        raise ActionError(
            "for parameter path: it must stay under the module's base URL, "
            'so it cannot name a host or hold ".."'
        )
    if _CONTROL_CHARACTER.search(text):
        raise ActionError("for parameter path: it holds a line break or a control character")
    return f"{base}/{text.removeprefix('/')}"


def header_fields(headers: object, reserved: Collection[str]) -> dict[str, bytes]:
    if headers is None:
        return {}
    if not isinstance(headers, dict):
        raise ActionError(f"for parameter headers: got {type(headers).__name__}, want dict")
    fields = {}
    for name, given in headers.items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ActionError(f"for parameter headers: {name!r} is not a header name")
        if name.lower() in _FRAMING_HEADERS or name.lower() in reserved:
            raise ActionError(f"for parameter headers: the module sets {name} itself")
        values = given if isinstance(given, list | tuple) else [given]
        text = ", ".join(_text(value, f"header {name}") for value in values)
        if _CONTROL_CHARACTER.search(text):
            raise ActionError(f"header {name}: it holds a line break or a control character")
        fields[name] = text.encode(errors="replace")
    return fields


def body_bytes(body: object) -> bytes | None:
    if body is None or isinstance(body, bytes):
        return body
    wanted = "string or bytes (json.encode makes one of a value)"
    return _text(body, "for parameter body", wanted).encode(errors="replace")


def value_envelope(value: object) -> dict[str, object]:
    """The body of `post_value`."""
    tokens: dict[str, str | None] = {}
    return {
        "value": _tagged(value, "value", tokens),
        "channel_tokens": [{"channel_name": name, "token": tokens[name]} for name in tokens],
    }


def _tagged(value: object, path: str, tokens: dict[str, str | None]) -> dict[str, object]:
    match value:
        case None:
            return {"none_value": "NONE_VALUE"}
        case bool():
            return {"bool_value": value}
        case int():
            return {"integer_value": str(value)}
        case float() if math.isfinite(value):
            return {"float_value": value}
        case float():
            raise ActionError(f"{path}: JSON has no {value}")
        case str() | Sensitive():
            return {"string_value": _text(value, path)}
        case Channel():
            tokens[value.name] = value.token
            return {"channel_value": {"name": value.name}}
        case list() | tuple():
            values = [_tagged(item, f"{path}[{at}]", tokens) for at, item in enumerate(value)]
            return {"list_value": {"values": values}}
        case dict():
            pairs = [
                {
                    "key": _tagged(key, path, tokens),
                    "val": _tagged(item, f"{path}[{key!r}]", tokens),
                }
                for key, item in value.items()
            ]
            return {"dict_value": {"key_values": pairs}}
    raise ActionError(f"{path}: post_value cannot send a value of type {type(value).__name__}")


def _text(value: object, what: str, wanted: str = "string") -> str:
    if isinstance(value, Sensitive):
        return value.reveal()
    if not isinstance(value, str):
        raise ActionError(f"{what}: got {type(value).__name__}, want {wanted}")
    return value
