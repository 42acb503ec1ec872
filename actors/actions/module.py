"""The Python that scripts can load."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar, overload

from cuebook.actors.arguments import BadArgument, Duration, bad_argument, nanoseconds

F = TypeVar("F", bound=Callable[..., Any])

_NAME = re.compile(r"[\w-]+")
_MODULE_NAME = re.compile(r"[\w./-]+")


@dataclass(frozen=True, slots=True)
class Retry:
    """Up to `attempts` in all, waiting `delay`, then `factor` times longer, up to `max_delay`.

    When they are used up the action fails, or with `then="park"` waits for `redrive()`.
    """

    attempts: int = 3
    delay: Duration = 1
    factor: float = 2
    max_delay: Duration | None = None
    then: Literal["fail", "park"] = "fail"

    def __post_init__(self) -> None:
        if type(self.attempts) is not int or self.attempts < 1:
            raise bad_argument("attempts", self.attempts, "an int of 1 or more")
        if not isinstance(self.factor, int | float) or not self.factor >= 1:
            raise bad_argument("factor", self.factor, "a number of 1 or more")
        if self.then not in ("fail", "park"):
            raise bad_argument("then", self.then, '"fail" or "park"')
        for name, duration in (("delay", self.delay), ("max_delay", self.max_delay)):
            if (duration is not None or name == "delay") and nanoseconds(duration, name) < 0:
                raise bad_argument(name, duration, "zero or more")

    def is_last(self, attempt: int) -> bool:
        # Attempts keep counting after a redrive, which grants as many again.
        return attempt % self.attempts == 0

    def delay_ns(self, attempt: int) -> int:
        """How long to wait after `attempt` has failed."""
        longest = nanoseconds(
            float("inf") if self.max_delay is None else self.max_delay, "max_delay"
        )
        first = nanoseconds(self.delay, "delay")
        try:
            return round(
                min(first * float(self.factor) ** ((attempt - 1) % self.attempts), longest)
            )
        except OverflowError:
            return longest if first else 0


class Action(NamedTuple):
    function: Callable[..., Any]
    retry: Retry | None = None
    timeout_ns: int | None = None
    module: "Module | None" = None


class Module:
    """Actions, constants and Starlark files, for `load("module:NAME", ...)`.

    `concurrency` caps how many of its actions run at once in a shard. A system sees what a module
    holds when the system is opened.
    """

    def __init__(self, name: str, *, concurrency: int | None = None) -> None:
        if not isinstance(name, str) or not _MODULE_NAME.fullmatch(name):
            raise bad_argument("name", name, "letters, digits and any of _ - . /")
        if concurrency is not None and (type(concurrency) is not int or concurrency < 1):
            raise bad_argument("concurrency", concurrency, "an int of 1 or more")
        self.name = name
        self.concurrency = concurrency
        self.actions: dict[str, Action] = {}
        self.constants: dict[str, object] = {}
        self.files: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<Module {self.name}>"

    @overload
    def action(
        self,
        function: F,
        /,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        timeout: Duration | None = None,
    ) -> F: ...

    @overload
    def action(
        self,
        /,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        timeout: Duration | None = None,
    ) -> Callable[[F], F]: ...

    def action(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        timeout: Duration | None = None,
    ) -> Any:
        """Register a plain or `async` function. `timeout` bounds each attempt.

        It runs on a worker thread or on the system's event loop, never on replay. A raise fails
        the attempt.
        """
        if retry is not None and not isinstance(retry, Retry):
            raise bad_argument("retry", retry, "a Retry")
        timeout_ns = None if timeout is None else nanoseconds(timeout, "timeout")
        if timeout_ns is not None and timeout_ns <= 0:
            raise bad_argument("timeout", timeout, "more than zero")

        def register(function: F) -> F:
            if not callable(function):
                raise bad_argument("function", function, 'a function; to rename it, use name="..."')
            known_as = self._unused(name or getattr(function, "__name__", None))
            self.actions[known_as] = Action(function, retry, timeout_ns, self)
            return function

        return register if function is None else register(function)

    def constant(self, name: str, value: object) -> None:
        self.constants[self._unused(name)] = value

    def file(self, name: str, source: str) -> None:
        """Ship Starlark, for `load("module:NAME?file=...", ...)`."""
        if not isinstance(name, str) or not isinstance(source, str):
            raise BadArgument("Module.file takes a name and Starlark source, both as str")
        self.files[name] = source

    def _unused(self, name: object) -> str:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise bad_argument("name", name, "letters, digits, _ and -")
        if name in self.actions or name in self.constants:
            raise BadArgument(f"the module {self.name} already has {name}")
        return name
