"""Errors between processes: each arrives as its own class, with its fields."""

from typing import Any

from cuebook.dsl.definition import Place
from cuebook.dsl.validation.issues import Issue
from cuebook.journal.codec import Dialect, decode, encode
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import Failure
from cuebook.starlark_host.errors import StackFrame

_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Failure, Issue, Place, StackFrame)}
_RECORD_KEY = "~record"
_ROOMY = Limits(value_bytes=1 << 30)


class Unavailable(CuebookError, ConnectionError):
    """No owner answered in time. A call that had already reached one may have taken effect."""


def pack_error(error: BaseException) -> bytes:
    if not isinstance(error, CuebookError):
        error = CuebookError(f"internal error in the store's owner: {error!r}")
    lineage = [_name(kind) for kind in type(error).__mro__]
    try:
        return encode((lineage, error.args, vars(error)), limits=_ROOMY, adapt=_record_as_dict)
    except CuebookError:  # An application's own class can hold anything.
        return pack_error(CuebookError(f"{type(error).__name__}: {error}"))


def unpack_error(data: bytes) -> CuebookError:
    """As the nearest class that this process has loaded. Nothing is imported."""
    lineage, args, attributes = decode(data, Dialect(make_dict=_dict_as_record))
    loaded = [CuebookError]
    for kind in loaded:
        loaded += kind.__subclasses__()
    by_name = {_name(kind): kind for kind in loaded}
    kind = next(by_name[name] for name in lineage if name in by_name)
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _record_as_dict(record: Any) -> object:
    if (name := type(record).__name__) not in _RECORDS:
        return record
    return {_RECORD_KEY: name} | {each: getattr(record, each) for each in record.__match_args__}


def _dict_as_record(plain: dict[str, Any]) -> object:
    return _RECORDS[plain.pop(_RECORD_KEY)](**plain) if _RECORD_KEY in plain else plain
