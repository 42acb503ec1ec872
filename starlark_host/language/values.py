"""How Starlark's values are held.

`None`, `bool`, `int`, `float`, `str`, `bytes`, `tuple` and `range` are Python's own. Lists, dicts
and sets are the subclasses here, which can be locked. Every other value is a `HostValue`. A plain
Python list, dict or set must never reach a script.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Final, NoReturn, TypeAlias

from cuebook.starlark_host.errors import StarlarkError

if TYPE_CHECKING:
    from cuebook.starlark_host.language.meter import Meter
    from cuebook.starlark_host.language.thread import Thread

Value: TypeAlias = Any

MISSING: Final[Any] = object()
"""Stands for no value where `None` is one."""

WORD_BITS: Final = 60
"""An int of up to this many bits is small: it is its own dict key, and prints in one step."""

MODEST_BITS: Final = 256
"""Arithmetic on ints of up to this many bits is quick and short enough for its step to pay for."""

FROZEN: Final = -1
"""A container's `locks` once it is frozen. Until then, `locks` counts the loops over it."""


class List(list[Value]):
    """Made by `new_list`."""

    __slots__ = ("locks",)
    locks: int


class Key:
    """A dict key or set element that Python would compare wrongly, or hash slowly."""

    __slots__ = ("_hash", "identity", "value")

    def __init__(self, value: Value, identity: Hashable) -> None:
        self.value = value
        self.identity = identity
        self._hash = hash(identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Key and self.identity == other.identity


class Table(dict[Hashable, Value]):
    """An ordered hash table whose keys come from `key_of`. A string is its own key."""

    __slots__ = ("_holes", "locks", "plain")
    _holes: int
    locks: int
    plain: bool
    """Whether each key is sure to be a short string or a small int, and so needs no looking at."""

    def elements(self) -> list[Value]:
        """The keys as the script sees them."""
        if self.plain:
            return list(self)
        return [key.value if type(key) is Key else key for key in self]

    def take(self, key: Hashable) -> Value:
        """Remove an entry and return its value, or `MISSING`."""
        value = self.pop(key, MISSING)
        if value is not MISSING:
            # Python scans past removed entries to find the first, so draining would be quadratic.
            holes = self._holes = getattr(self, "_holes", 0) + 1
            if holes > 256 and holes * holes > 4096 * (len(self) + 16):
                entries = dict(self)
                self.clear()
                self.update(entries)
                self._holes = 0
        return value


class Dict(Table):
    """Made by `new_dict` or `dict_of`."""

    __slots__ = ()

    def __missing__(self, key: Hashable) -> NoReturn:
        """Lets compiled code use Python's own `x[key]`."""
        from cuebook.starlark_host.language.indexing import missing_key  # which imports this

        raise missing_key(self, key.value if type(key) is Key else key)

    def pairs(self) -> List:
        """The items as the script sees them."""
        if not self.plain and Key in set(map(type, self)):
            return new_list(zip(self.elements(), self.values(), strict=True))
        return new_list(self.items())


class Set(Table):
    """Made by `new_set` or `set_of`. Its elements are the keys."""

    __slots__ = ()


def new_list(items: Iterable[Value] = ()) -> List:
    made = List(items)
    made.locks = 0
    return made


def new_dict(entries: Mapping[Any, Value] | Iterable[tuple[Hashable, Value]] = ()) -> Dict:
    """A dict from entries whose keys are strings, or else come from `key_of`."""
    made = Dict(entries)
    made.locks, made.plain = 0, False
    return made


def plain_dict(entries: Mapping[str, Value] | tuple[()] = ()) -> Dict:
    """A dict whose keys are short strings. Any more must come from `key_to_insert`."""
    made = Dict(entries)
    made.locks, made.plain = 0, True
    return made


def new_set(keys: Iterable[Hashable] = ()) -> Set:
    """A set from elements that are strings, or else come from `key_of`."""
    made = Set(dict.fromkeys(keys))
    made.locks, made.plain = 0, False
    return made


def check_mutable(container: List | Table, verb: str) -> None:
    if container.locks == FROZEN:
        raise StarlarkError(f"cannot {verb} frozen {type_name(container)}")
    if container.locks:
        raise StarlarkError(f"cannot {verb} {type_name(container)} during iteration")


class HostValue:
    """The base of every type that Python does not supply.

    A script sees only the members marked `@method` or `@attribute`. Python's `__bool__`, `__eq__`,
    `__hash__` (`None` for unhashable), `__repr__` and `__str__` give Starlark's truth, equality,
    hashing, `repr` and `str`; all must be quick, and the same on replay. Any hook may raise
    `StarlarkError`.
    """

    __slots__ = ()

    type_name: ClassVar[str]
    """What `type()` gives."""

    advice: ClassVar[str] = ""
    """Added to errors that refuse a value of this type."""

    def __repr__(self) -> str:
        return f"<{self.type_name}>"

    def fields(self) -> Mapping[str, Value]:
        """Attributes whose names vary from one instance to the next."""
        return {}

    def binary(self, meter: "Meter", operator: str, other: Value, reflected: bool) -> Value:
        """`self + other` and so on, or `other + self` if `reflected`; else `NotImplemented`."""
        return NotImplemented

    def unary(self, operator: str) -> Value:
        """`-self`, `+self` or `~self`; else `NotImplemented`."""
        return NotImplemented

    def rank(self) -> int | None:
        """What orders two values of this type, if they have an order."""
        return None

    def references(self) -> Iterable[Value]:
        """The Starlark values held, which are frozen and measured along with this one."""
        return self.fields().values()

    def stored(self) -> object:
        """What the codec stores in its place, such as a `journal.values.Channel`."""
        raise TypeError(f"a value of type {self.type_name} cannot be stored")


class Callable(HostValue):
    """A value that a script can call: functions, builtins, and the host's own kinds."""

    __slots__ = ()

    type_name = "callable"
    name: str

    def call(self, thread: "Thread", args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        """Runs on the calling script's greenlet, and may park it."""
        raise NotImplementedError

    def call_by_position(self, thread: "Thread", *args: Value) -> Value:
        return self.call(thread, args, {})


class Elements(HostValue):
    """A view of a string or bytes, such as `"abc".elems()`."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Value]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return True

    def indexable(self) -> bool:
        """Whether a script can take its `len` and index it."""
        return False

    def __getitem__(self, index: int) -> Value:
        raise NotImplementedError


Collection: TypeAlias = List | tuple[Value, ...] | Dict | Set | range | Elements
"""Whatever a script can loop over."""
ITERABLE: Final = (List, tuple, Table, range, Elements)
"""The same, for `isinstance`."""

SIZED: Final = frozenset([str, bytes, tuple, range, List, Dict, Set])
"""The types that always have a length."""

TYPE_NAMES: Final[dict[type, str]] = {
    type(None): "NoneType",
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    bytes: "bytes",
    tuple: "tuple",
    range: "range",
    List: "list",
    Dict: "dict",
    Set: "set",
}


def type_name(value: Value) -> str:
    """What Starlark's `type(value)` gives."""
    return TYPE_NAMES.get(type(value)) or str(value.type_name)


def refusal(message: str, *operands: Value) -> StarlarkError:
    """An error about the types of `operands`, with any advice that one of them has."""
    advice = next((v.advice for v in operands if isinstance(v, HostValue) and v.advice), "")
    return StarlarkError(f"{message}; {advice}" if advice else message)


def wrong_argument(function: str, parameter: str, got: Value, want: str) -> StarlarkError:
    """`split: for parameter sep: got int, want string`. A lambda is called `lambda`."""
    is_lambda = isinstance(got, Callable) and got.name == "lambda"
    found = "lambda" if is_lambda else type_name(got)
    return refusal(f"{function}: for parameter {parameter}: got {found}, want {want}", got)


def freeze(values: Iterable[Value]) -> None:
    """Make `values` and all that they reach immutable, and so safe to share between threads."""
    pending = list(values)
    seen: dict[int, Value] = {}
    while pending:
        value = pending.pop()
        if isinstance(value, (List, Table)):
            if value.locks != FROZEN:
                value.locks = FROZEN
                pending += value
                if type(value) is Dict:
                    pending += value.values()
        elif type(value) is Key:
            pending.append(value.value)
        elif isinstance(value, (tuple, HostValue)) and id(value) not in seen:
            seen[id(value)] = value
            pending += value if isinstance(value, tuple) else value.references()
