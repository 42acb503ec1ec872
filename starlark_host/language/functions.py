"""Functions that scripts define, and how arguments bind to any function's parameters."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from sys import intern
from types import FunctionType
from typing import TYPE_CHECKING, NamedTuple

from cuebook.starlark_host.errors import StarlarkError, did_you_mean, shorten
from cuebook.starlark_host.language.source import VARIABLE_PREFIX
from cuebook.starlark_host.language.values import MISSING, Callable, Value, new_dict

if TYPE_CHECKING:
    from cuebook.starlark_host.language.thread import Thread

# Python looks for each keyword of a call among all the parameters.
_MOST_SEARCHED = 32


def parameter_name(keyword: str) -> str:
    """What a function's code calls a parameter. Python matches interned names quickest."""
    return intern(VARIABLE_PREFIX + keyword)


class CallShape(NamedTuple):
    """How a call in the text gives its arguments. Binding depends on nothing else."""

    positional: int
    keywords: tuple[str, ...] = ()
    kinds: tuple[type | None, ...] = ()
    """The type of each argument, where the compiler knows it."""


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    name: str
    parameters: tuple[str, ...]
    """Those that can be given by position, then those that need a keyword."""
    positional: int
    keywords: Mapping[str, int]
    """The index of each parameter that can be given by keyword."""
    takes_args: bool
    takes_kwargs: bool
    is_top_level_def: bool = False
    fitting: set[CallShape] = field(default_factory=set)
    """The shapes that `fits` has passed."""

    def bind(
        self, defaults: Sequence[Value], args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> tuple[list[Value], dict[str, Value]]:
        """A value for each parameter, and the surplus keywords. `MISSING` marks no default."""
        given = len(args)
        if given > self.positional:
            if not self.takes_args:
                raise self._too_many(defaults, given)
            given = self.positional
        values = [*args[:given], *defaults[given:]]
        surplus = {}
        for keyword, value in kwargs.items():
            index = self.keywords.get(keyword)
            if index is None:
                if not self.takes_kwargs:
                    raise self._unexpected(keyword)
                surplus[keyword] = value
            elif index < given:
                raise StarlarkError(f"{self.name}: got multiple values for parameter {keyword}")
            else:
                values[index] = value
        for value in values:
            if value is MISSING:
                raise self._missing(values)
        return values, surplus

    def sources(self, defaults: Sequence[Value], shape: CallShape) -> list[int]:
        """For each parameter, where its value is among a call's arguments and then `defaults`."""
        keywords = {name: index for index, name in enumerate(shape.keywords, shape.positional)}
        places = enumerate(defaults, shape.positional + len(keywords))
        fallbacks = [MISSING if default is MISSING else index for index, default in places]
        return self.bind(fallbacks, range(shape.positional), keywords)[0]

    def fits(self, defaults: Sequence[Value], shape: CallShape) -> bool:
        """Whether a call of this shape binds, and Python can be left to bind it.

        The compiler asks this of every call, so it does not wait for `bind` to word an error.
        """
        if self.takes_args or self.takes_kwargs or len(defaults) > _MOST_SEARCHED:
            return False
        rest = range(shape.positional, len(defaults))
        required = {index for index in rest if defaults[index] is MISSING}
        named = {self.keywords.get(keyword) for keyword in shape.keywords}
        if shape.positional > self.positional or not required <= named <= {*rest}:
            return False
        self.fitting.add(shape)
        return True

    def _too_many(self, defaults: Sequence[Value], given: int) -> StarlarkError:
        most = "at most " if any(d is not MISSING for d in defaults[: self.positional]) else ""
        accepted = _count(self.positional, "positional argument")
        return StarlarkError(f"{self.name}: accepts {most}{accepted} ({given} given)")

    def _unexpected(self, keyword: str) -> StarlarkError:
        hint = did_you_mean(keyword, self.keywords)
        if keyword in self.parameters:
            hint = " (give it by position)"
        return StarlarkError(f"{self.name}: unexpected keyword argument {shorten(keyword)}{hint}")

    def _missing(self, values: list[Value]) -> StarlarkError:
        names = [n for n, value in zip(self.parameters, values, strict=True) if value is MISSING]
        missing = _count(len(names), "argument")
        return StarlarkError(f"{self.name}: missing {missing} ({', '.join(names)})")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


class Function(Callable):
    """A `def` or a `lambda`.

    `code` takes the thread, each parameter under its `parameter_name`, and then any `*args` and
    `**kwargs`.
    """

    __slots__ = ("code", "defaults", "fewest", "most", "name", "signature")

    type_name = "function"

    def __init__(
        self, signature: Signature, code: FunctionType, defaults: tuple[Value, ...]
    ) -> None:
        self.name = signature.name
        self.signature = signature
        self.code = code
        self.defaults = defaults
        # From this few to this many positional arguments can go straight to `code`.
        self.fewest, self.most = 0, -1
        if not (signature.takes_args or signature.takes_kwargs):
            code.__defaults__ = defaults
            if len(defaults) == signature.positional:
                self.fewest, self.most = len([d for d in defaults if d is MISSING]), len(defaults)

    def __repr__(self) -> str:
        return f"<function {self.name}>"

    def check_arguments(self, args: Sequence[Value], kwargs: Mapping[str, Value]) -> None:
        """Raise the `StarlarkError` that a call would, if these do not bind. Nothing runs."""
        self.signature.bind(self.defaults, args, kwargs)

    def call(self, thread: "Thread", args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        if not kwargs and self.fewest <= len(args) <= self.most:
            return self.code(thread, *args)
        signature = self.signature
        thread.meter.charge(2 + len(self.defaults) // 4)
        values, surplus = signature.bind(self.defaults, args, kwargs)
        if signature.takes_args:
            values.append(args[signature.positional :])
        if signature.takes_kwargs:
            values.append(new_dict(surplus))
        return self.code(thread, *values)

    def references(self) -> Iterator[Value]:
        yield from (default for default in self.defaults if default is not MISSING)
        cells = zip(self.code.__code__.co_freevars, self.code.__closure__ or (), strict=True)
        for name, cell in cells:
            if name.startswith(VARIABLE_PREFIX):
                with suppress(ValueError):  # not assigned yet
                    yield cell.cell_contents
