"""Python functions that scripts can call.

    @builtin
    def sleep(thread: Thread, duration: Duration, /, *, reason: str | None = None) -> None: ...

    class Future(HostValue):
        type_name = "future"

        @method
        def cancel(self, thread: Thread) -> None: ...

        @attribute
        def done(self) -> bool: ...

The Python signature is the Starlark one: `/`, `*`, defaults, `*args` and `**kwargs` mean the same,
and a trailing `_` is dropped from the function's name. A parameter annotated with Starlark types
(see `values`), or a union of them, is checked before the call, and a bool is no int. `Value` takes
anything. A function with `**kwargs` puts `/` after `thread`, which frees that name for scripts.
"""

import typing
from collections.abc import Callable as PythonCallable
from functools import cached_property, lru_cache
from inspect import Parameter, signature
from types import UnionType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.functions import CallShape, Signature
from cuebook.starlark_host.language.values import (
    MISSING,
    SIZED,
    TYPE_NAMES,
    Callable,
    Collection,
    HostValue,
    Value,
    type_name,
    wrong_argument,
)

if TYPE_CHECKING:
    from cuebook.starlark_host.language.thread import Thread

Code = PythonCallable[..., Value]
_CodeT = TypeVar("_CodeT", bound=Code)

_OMITTED = object()
# Scripts choose the shapes of calls, and builtins outlive scripts.
_MOST_ENTRIES_KEPT = 64
_MOST_GUARDED = 8


class _Check(NamedTuple):
    """The types that one parameter takes."""

    index_: int
    kinds: frozenset[type]
    wanted: str

    def admits(self, value: Value) -> bool:
        return type(value) in self.kinds or (
            isinstance(value, HostValue) and isinstance(value, tuple(self.kinds))
        )


def _kinds(annotation: Any) -> list[Any]:
    is_union = typing.get_origin(annotation) in (UnionType, typing.Union)
    options = typing.get_args(annotation) if is_union else [annotation]
    return [typing.get_origin(option) or option for option in options]


def _check_for(index: int, annotation: Any) -> _Check | None:
    kinds = _kinds(annotation)
    if not all(
        k in TYPE_NAMES or (isinstance(k, type) and issubclass(k, HostValue)) for k in kinds
    ):
        return None
    iterables = _kinds(Collection)
    grouped = iterables if set(iterables) <= set(kinds) else []
    names = ["iterable" if k in grouped else TYPE_NAMES.get(k) or k.type_name for k in kinds]
    wanted = " or ".join(dict.fromkeys(names)).replace("NoneType", "None")
    return _Check(index, frozenset(kinds), wanted)


@lru_cache(maxsize=256)
def _guard_maker(
    positional: int, keywords: tuple[str, ...], checked: tuple[int, ...]
) -> PythonCallable[..., Code]:
    """Makes functions that call `code` if the `checked` arguments have their usual types.

    They are written out for each shape, as passing `*args` on takes three times as long. The only
    words that go in are a builtin's own parameter names.
    """
    names = [*(f"_{index}" for index in range(positional)), *keywords]
    arguments = ", ".join([*names[:positional], *(f"{name}={name}" for name in keywords)])
    kinds = ", ".join(f"_kinds{index}" for index in checked)
    test = " and ".join(f"_type({names[index]}) in _kinds{index}" for index in checked)
    guard = f"lambda {', '.join(names)}: (_code if {test} else _general)({arguments})"
    return eval(f"lambda _code, _general, {kinds}: {guard}", {"_type": type})  # type: ignore[no-any-return]


class _Shape(NamedTuple):
    signature: Signature
    defaults: tuple[Value, ...]
    """`MISSING` where an argument is required, and otherwise `_OMITTED`."""
    checks: tuple[_Check, ...]


class Builtin(Callable):
    """A Python function of `(thread, ...)`, or of `(receiver, thread, ...)` if `is_method`."""

    type_name = "builtin_function_or_method"

    def __init__(self, name: str, code: Code, *, is_method: bool = False) -> None:
        self.name = name
        self.code = code
        self._leading = 2 if is_method else 1
        self._entries: dict[CallShape, Code] = {}
        self.by_count: dict[int, Code] = {}
        """The entries for a few positional arguments, which `calls.entry` has asked for."""

    def __repr__(self) -> str:
        return f"<built-in function {self.name}>"

    def call(self, thread: "Thread", args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        return self.invoke((thread,), args, kwargs)

    def invoke(
        self, leading: tuple[Any, ...], args: tuple[Value, ...], kwargs: dict[str, Value]
    ) -> Value:
        """Check the arguments and run, given the thread and any receiver in `leading`."""
        shape = self._shape
        values, _ = shape.signature.bind(shape.defaults, args, kwargs)
        for check in shape.checks:
            value = values[check.index_]
            if value is not _OMITTED and not check.admits(value):
                parameter = shape.signature.parameters[check.index_]
                raise wrong_argument(self.name, parameter, value, check.wanted)
        return self.code(*leading, *args, **kwargs)

    def entry(self, call: CallShape) -> Code:
        """The quickest way to make a call of this shape, which Python is then given as it is."""
        entry = self._entries.get(call)
        if entry is None:
            if len(self._entries) >= _MOST_ENTRIES_KEPT:
                self._entries.clear()
            entry = self._entries[call] = self._make_entry(call)
        return entry

    def _make_entry(self, call: CallShape) -> Code:
        leading, shape = self._leading, self._shape

        def general(*values: Value, **named: Value) -> Value:
            return self.invoke(values[:leading], values[leading:], named)

        all_declared = all(keyword in shape.signature.keywords for keyword in call.keywords)
        if not (all_declared or shape.signature.takes_kwargs):
            return general  # without waiting for the spelling hint that binding would look for
        try:
            sources = shape.signature.sources(shape.defaults, call)
        except StarlarkError:
            return general
        given = call.positional + len(call.keywords)
        known = call.kinds or (None,) * given
        checks = {
            leading + source: check.kinds
            for check in shape.checks
            if (source := sources[check.index_]) < given and known[source] not in check.kinds
        }
        if not checks:
            return self.code
        if given > _MOST_GUARDED or not all_declared:
            return general
        guard = _guard_maker(leading + call.positional, call.keywords, tuple(checks))
        return guard(self.code, general, *checks.values())

    @cached_property
    def result_kind(self) -> type | None:
        """The type that it is declared to return, if that is a string or a container."""
        kinds = _kinds(self.code.__annotations__.get("return"))
        return kinds[0] if len(kinds) == 1 and kinds[0] in SIZED else None

    @cached_property
    def _shape(self) -> _Shape:
        declared = list(signature(self.code).parameters.values())[self._leading :]
        kinds = [parameter.kind for parameter in declared]
        named = [p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        checks = (_check_for(index, self._annotation(p)) for index, p in enumerate(named))
        return _Shape(
            Signature(
                self.name,
                tuple(parameter.name for parameter in named),
                positional=len(named) - kinds.count(Parameter.KEYWORD_ONLY),
                keywords={p.name: i for i, p in enumerate(named) if p.kind != p.POSITIONAL_ONLY},
                takes_args=Parameter.VAR_POSITIONAL in kinds,
                takes_kwargs=Parameter.VAR_KEYWORD in kinds,
            ),
            tuple(MISSING if p.default is p.empty else _OMITTED for p in named),
            tuple(check for check in checks if check),
        )

    def _annotation(self, parameter: Parameter) -> Any:
        if isinstance(parameter.annotation, str):
            raise TypeError(f"{self.name}: the annotation of {parameter.name} must not be quoted")
        return parameter.annotation


class BoundMethod(Callable):
    __slots__ = ("method", "name", "receiver")

    type_name = Builtin.type_name

    def __init__(self, method: Builtin, receiver: Value) -> None:
        self.name = method.name
        self.method = method
        self.receiver = receiver

    def __repr__(self) -> str:
        return f"<built-in method {self.name} of {type_name(self.receiver)} value>"

    def call(self, thread: "Thread", args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        return self.method.invoke((self.receiver, thread), args, kwargs)

    def references(self) -> tuple[Value]:
        return (self.receiver,)


def starlark_name(code: Code) -> str:
    return code.__name__.removesuffix("_")


def builtin(code: Code) -> Builtin:
    """Make a function of `(thread, ...)` into a Starlark value."""
    return Builtin(starlark_name(code), code)


def method(code: _CodeT) -> _CodeT:
    """Show scripts this method of a `HostValue`, which takes `(self, thread, ...)`."""
    vars(code)["starlark_member"] = Builtin(starlark_name(code), code, is_method=True)
    return code


def attribute(code: _CodeT) -> _CodeT:
    """Show scripts this method of a `HostValue`, which takes only `self`, as an attribute."""
    vars(code)["starlark_member"] = code
    return code
