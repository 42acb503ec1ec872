"""What follows a dot, and the tables through which the library supplies the language's names."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Final, TypeVar

from cuebook.starlark_host.errors import StarlarkError, did_you_mean, shorten
from cuebook.starlark_host.language.builtin import BoundMethod, Builtin, Code, starlark_name
from cuebook.starlark_host.language.calls import call
from cuebook.starlark_host.language.functions import CallShape
from cuebook.starlark_host.language.values import MISSING, HostValue, Value, refusal, type_name

_CodeT = TypeVar("_CodeT", bound=Code)

UNIVERSE: Final[dict[str, Value]] = {"None": None, "True": True, "False": False}
"""The names that every script has."""

# A member is a method, or else a function that gives an attribute from the receiver.
_LIBRARY_MEMBERS: dict[type, dict[str, Builtin | Code]] = defaultdict(dict)


def universal(code: _CodeT) -> _CodeT:
    """Give every script this builtin."""
    UNIVERSE[starlark_name(code)] = Builtin(starlark_name(code), code)
    return code


def method_of(kind: type, name: str = "") -> Callable[[_CodeT], _CodeT]:
    """Give one of the language's own types a method of `(receiver, thread, ...)`."""

    def register(code: _CodeT) -> _CodeT:
        method = Builtin(name or starlark_name(code), code, is_method=True)
        _LIBRARY_MEMBERS[kind][method.name] = method
        return code

    return register


def add_attributes(kind: type, getters: Mapping[str, Code]) -> None:
    """Give one of the language's own types attributes, each computed from the receiver."""
    _LIBRARY_MEMBERS[kind].update(getters)


@cache
def _members(kind: type) -> dict[str, Builtin | Code]:
    members = dict(_LIBRARY_MEMBERS.get(kind, ()))
    for base in reversed(kind.__mro__):
        for code in vars(base).values():
            if member := getattr(code, "starlark_member", None):
                members[starlark_name(code)] = member
    return members


def find_attribute(value: Value, name: str) -> Value:
    """`value.name`, or `MISSING`."""
    member = _members(type(value)).get(name)  # type: ignore[arg-type]
    if member is None:
        return value.fields().get(name, MISSING) if isinstance(value, HostValue) else MISSING
    return BoundMethod(member, value) if isinstance(member, Builtin) else member(value)


def get_attribute(value: Value, name: str) -> Value:
    found = find_attribute(value, name)
    if found is MISSING:
        owner = f"module {value.name}" if type(value) is Namespace else type_name(value)
        hint = did_you_mean(name, attribute_names(value))
        raise refusal(f"{owner} has no .{shorten(name)} field or method{hint}", value)
    return found


def set_attribute(value: Value, name: str) -> None:
    """No value has a field that can be assigned."""
    raise StarlarkError(f"cannot assign to the .{name} field of {type_name(value)}")


def attribute_names(value: Value) -> list[str]:
    fields = value.fields() if isinstance(value, HostValue) else ()
    return sorted({*_members(type(value)), *fields})  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def library_methods(name: str) -> Mapping[type | None, Builtin]:
    """The library's methods of this name, by the type of the receiver."""
    members = ((kind, members.get(name)) for kind, members in _LIBRARY_MEMBERS.items())
    return {kind: member for kind, member in members if isinstance(member, Builtin)}


def method_entry(value: Value, name: str, shape: CallShape) -> Code:
    """The code for `value.name(...)`, which takes `value`, the thread and the arguments."""
    member = _members(type(value)).get(name)  # type: ignore[arg-type]
    if isinstance(member, Builtin):
        return member.entry(shape)
    function = get_attribute(value, name)
    if type(function) is Builtin:
        code = function.entry(shape)
        return lambda _, /, *values, **named: code(*values, **named)
    return lambda _, thread, /, *args, **named: call(thread, function, args, named)


class Namespace(HostValue):
    """Named values under one name, such as the `json` module."""

    __slots__ = ("_fields", "name")
    __hash__ = None  # type: ignore[assignment]

    type_name = "module"

    def __init__(self, name: str, fields: Mapping[str, Value]) -> None:
        self.name = name
        self._fields = fields

    def __repr__(self) -> str:
        return f'<module "{self.name}">'

    def fields(self) -> Mapping[str, Value]:
        return self._fields
