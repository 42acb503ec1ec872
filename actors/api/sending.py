"""Checking and encoding what callers start and send."""

from collections.abc import Mapping
from typing import Any
from zlib import crc32

from cuebook.actors.api.errors import KeyConflict
from cuebook.actors.api.link import Launch, Link, Registered, Script
from cuebook.actors.arguments import BadArgument, Duration, bad_argument, nanoseconds
from cuebook.actors.event import Event
from cuebook.actors.fresh import fresh_ordered_id
from cuebook.actors.kernel.requests import NewRoot, Receipt
from cuebook.dsl.definition import Definition
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, Packed, same_but_for_secrets
from cuebook.journal.codec import encode as encode_value
from cuebook.journal.keys import RESERVED_PREFIX, parse_child_key
from cuebook.journal.limits import over_limit
from cuebook.journal.messages import Signal
from cuebook.journal.outcomes import CHART, WORKFLOW

_NAMESPACE_BYTES = 128
_ID_BYTES = 1024
_ANNOTATIONS_BYTES = 16 << 10  # Every descendant holds a copy.


def encode(link: Link, value: object, name: str, *, channels: bool = False) -> Packed:
    return encode_value(value, name, link.limits, seal=link.seal, channels=channels)


def encode_list(link: Link, value: object, name: str) -> Packed:
    if value is None:
        return EMPTY_LIST
    if not isinstance(value, list | tuple):
        raise bad_argument(name, value, "a list")
    return encode(link, list(value), name, channels=True)


def encode_dict(link: Link, value: object, name: str, *, channels: bool = False) -> Packed:
    if value is None or value == {}:
        return EMPTY_DICT
    if not isinstance(value, Mapping) or not all(type(key) is str for key in value):
        raise bad_argument(name, value, "a dict whose keys are strings")
    return encode(link, dict(value), name, channels=channels)


def signal_from(link: Link, event: Event) -> Signal:
    if not isinstance(event, Event):
        raise bad_argument("event", event, "an Event")
    kind = checked_name(event.kind, "the event's kind")
    event_id = checked_name(event.id, "the event's id")
    return Signal(event_id, kind, encode_dict(link, event.data, "data"), kind == "Reset")


def redrive_signal(event_id: str, path: str | None) -> Signal:
    return Signal(event_id, f"{RESERVED_PREFIX}redrive", encode_value({"path": path}), True)


def placement_of(namespace: object, key: object) -> int:
    """A stable hash that decides a root's shard. A child's key holds its root's."""
    namespace = checked_namespace(namespace)
    if not isinstance(key, str):
        raise bad_argument("key", key, "a string")
    if (child := parse_child_key(key)) is not None:
        return child[0]
    return crc32(f"{namespace}\0{key}".encode("utf-8", "surrogatepass"))


def checked_namespace(namespace: object) -> str:
    name = checked_name(namespace, "the namespace", _NAMESPACE_BYTES)
    if "\0" in name:
        raise BadArgument("the namespace holds a NUL character")
    return name


def checked_annotations(annotations: object) -> dict[str, str]:
    if annotations is None:
        return {}
    if not isinstance(annotations, Mapping) or not all(
        type(key) is str and type(value) is str for key, value in annotations.items()
    ):
        raise bad_argument("annotations", annotations, "a dict of strings to strings")
    if (size := len(encode_value(dict(annotations), "annotations"))) > _ANNOTATIONS_BYTES:
        raise over_limit("annotations", size, "size", _ANNOTATIONS_BYTES)
    return dict(annotations)


def launch_request(
    link: Link,
    code: Script | Registered | Definition,
    args: Packed,
    kwargs: Packed,
    *,
    key: str | None = None,
    timeout: Duration | None = None,
    namespace: str = "default",
    annotations: Mapping[str, str] | None = None,
) -> Launch[Any]:
    if key is None:
        key = fresh_ordered_id()
    else:
        checked_name(key, "the key", link.limits.key_bytes, "key_bytes")
    timeout_ns = None if timeout is None else max(nanoseconds(timeout, "timeout"), 0)
    placement, annotations = placement_of(namespace, key), checked_annotations(annotations)
    return Launch(code, NewRoot(namespace, key, placement, args, kwargs, timeout_ns, annotations))


def check_same_start(launch: Launch[Any], receipt: Receipt) -> None:
    """A used key gives the run that it names, unless this start plainly meant another."""
    if receipt.first_start is None:
        return
    code, root = launch.code, launch.root
    language = WORKFLOW if isinstance(code, Script) else getattr(code, "language", CHART)
    if receipt.summary.language != language:
        raise KeyConflict(f"the key {root.key!r} is in use by a {receipt.summary.language}")
    if not all(map(same_but_for_secrets, receipt.first_start, (root.args, root.kwargs))):
        raise KeyConflict(f"the key {root.key!r} is in use by a run with other arguments")


def checked_name(
    text: object, what: str, most_bytes: int = _ID_BYTES, limit_name: str = "length"
) -> str:
    if type(text) is not str or not text:
        raise BadArgument(f"{what} must be a string that is not empty, and not {text!r:.60}")
    if text[0] == RESERVED_PREFIX:
        raise BadArgument(f"{what} starts with {RESERVED_PREFIX}, which is reserved for cuebook")
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise BadArgument(f"{what} is not valid text at character {error.start}") from None
    if size > most_bytes:
        raise over_limit(what, size, limit_name, most_bytes)
    return text
