"""Between Starlark values and Python's own, for scripts that run outside a workflow.

Containers are copied, keeping what they share. A value that Python has no type for, such as a dict
with both `1` and `True` as keys, or one nested past the limit, stays as it is.
"""

from collections.abc import Callable as PythonCallable
from contextlib import suppress
from datetime import datetime, timedelta
from threading import get_ident
from typing import Any

from cuebook.journal.codec import decode, encode
from cuebook.journal.errors import CuebookError
from cuebook.journal.values import Sensitive
from cuebook.starlark_host.errors import StarlarkError, past_limit
from cuebook.starlark_host.language.builtin import Builtin
from cuebook.starlark_host.language.census import measure
from cuebook.starlark_host.language.keys import dict_of, set_of
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.sensitive import SensitiveString
from cuebook.starlark_host.language.storage import decode_value, encode_value
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.times import Duration, Time
from cuebook.starlark_host.language.values import (
    Callable,
    Dict,
    HostValue,
    List,
    Set,
    Value,
    new_dict,
    new_list,
)

_COMMON = frozenset([type(None), bool, int, float, str, bytes, range])
_Copies = dict[int, Any]


class StarlarkCallable:
    """A Starlark function, which Python can call with its own values."""

    def __init__(self, function: Callable, bridge: "Bridge") -> None:
        self.function = function
        self._bridge = bridge

    def __repr__(self) -> str:
        return repr(self.function)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self._bridge.call(self.function, args, kwargs)


class Bridge:
    """Converts values both ways for one script."""

    def __init__(self, new_meter: PythonCallable[[], Meter]) -> None:
        self._new_meter = new_meter
        self._nesting = new_meter().limits.nesting
        self._callers: dict[int, Thread] = {}
        self._secrets: list[Sensitive] = []

    def call(self, function: Callable, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        """A call from within a builtin is part of the script's. Any other has its own budget."""
        thread = self._callers.get(get_ident()) or Thread(self._new_meter())
        values = [self.to_starlark(arg) for arg in args]
        keywords = {keyword: self.to_starlark(arg) for keyword, arg in kwargs.items()}
        return self.to_python(thread.call(function, values, keywords))

    def to_starlark(self, value: Any, name: str = "") -> Value:
        """`name` is what to call `value` if it is a function."""
        return self._to_starlark(value, name, {}, 0)

    def _to_starlark(self, value: Any, name: str, copies: _Copies, depth: int) -> Value:
        if type(value) in _COMMON or isinstance(value, HostValue | List | Dict | Set):
            return value
        if id(value) in copies:
            return copies[id(value)]
        if not isinstance(value, list | tuple | dict | set | frozenset):
            return self._scalar_to_starlark(value, name)
        if depth >= self._nesting:
            raise past_limit("a Python value is nested too deeply", "nesting", self._nesting)

        def convert(item: object) -> Value:
            return self._to_starlark(item, "", copies, depth + 1)

        if isinstance(value, list):
            copy = copies[id(value)] = new_list()
            copy += map(convert, value)
        elif isinstance(value, dict):
            entries = copies[id(value)] = new_dict()
            pairs = [(convert(key), convert(item)) for key, item in value.items()]
            entries.update(dict_of(self._new_meter(), pairs))
        elif isinstance(value, tuple):
            copies[id(value)] = tuple(map(convert, value))
        else:  # sorted, as Python's order differs between processes
            copies[id(value)] = set_of(self._new_meter(), map(convert, sorted(value, key=repr)))
        return copies[id(value)]

    def _scalar_to_starlark(self, value: Any, name: str) -> Value:
        if isinstance(value, StarlarkCallable):
            return value.function
        if isinstance(value, Sensitive):  # sealed as an index, since nothing here is stored
            self._secrets.append(value)
            return SensitiveString((b"%d" % (len(self._secrets) - 1),))
        if isinstance(value, timedelta) or (isinstance(value, datetime) and value.tzinfo):
            return decode_value(encode(value))
        if callable(value):
            return self._builtin(value, name or getattr(value, "__name__", "function"))
        raise StarlarkError(f"Starlark has no type for a Python {type(value).__name__}")

    def _builtin(self, function: PythonCallable[..., object], name: str) -> Builtin:
        def run(thread: Thread, /, *args: Value, **kwargs: Value) -> Value:
            thread.meter.charge(10)
            args, kwargs = self.to_python((args, new_dict(kwargs)), thread.meter)
            outer = self._callers.get(get_ident())
            self._callers[get_ident()] = thread
            try:
                result = function(*args, **kwargs)
            except StarlarkError:
                raise
            except Exception as error:
                raise StarlarkError(f"{name}: {str(error) or type(error).__name__}") from error
            finally:
                if outer is None:
                    del self._callers[get_ident()]
            value = self.to_starlark(result)
            thread.meter.note(measure([value], thread.meter.limits.memory_bytes)[0])
            return value

        return Builtin(name, run)

    def to_python(self, value: Value, meter: Meter | None = None) -> Any:
        return self._to_python(value, meter, {}, 0)

    def _to_python(self, value: Value, meter: Meter | None, copies: _Copies, depth: int) -> Any:
        kind = type(value)
        if kind in _COMMON or depth > self._nesting + 1:
            return value
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, HostValue):
            return self._host_value_to_python(value)
        if meter is not None:
            meter.charge(len(value))

        def convert(item: Value) -> Any:
            return self._to_python(item, meter, copies, depth + 1)

        copy: Any
        if kind is List:
            copy = copies[id(value)] = []
            copy += map(convert, value)
        elif kind is Dict:
            copy = copies[id(value)] = {}
            copy.update((convert(key), convert(item)) for key, item in value.pairs())
        else:
            copy = (
                tuple(map(convert, value)) if kind is tuple else set(map(convert, value.elements()))
            )
        copies[id(value)] = copy if len(copy) == len(value) else value
        return copies[id(value)]

    def _host_value_to_python(self, value: HostValue) -> Any:
        if isinstance(value, Callable):
            return StarlarkCallable(value, self)
        if isinstance(value, SensitiveString):
            parts = (
                p if isinstance(p, str) else self._secrets[int(p)].reveal() for p in value.parts
            )
            return Sensitive("".join(parts))
        if isinstance(value, Time | Duration):
            with suppress(CuebookError):  # a year that Python does not have
                return decode(encode_value(value))
        return value
