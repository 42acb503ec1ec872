"""A line of Starlark calls: how the host enters a script, and looks into it."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from traceback import walk_tb
from types import FrameType
from typing import Any

from greenlet import getcurrent, greenlet

from cuebook.journal.errors import EncodingError, LimitExceeded, SecretError
from cuebook.starlark_host.errors import StackFrame, StarlarkError, past_limit
from cuebook.starlark_host.language.calls import call
from cuebook.starlark_host.language.functions import Signature
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.source import (
    SOURCE,
    TEMPORARY_PREFIX,
    THREAD,
    VARIABLE_PREFIX,
    Source,
    calls_of,
    script_frames,
    variables_in,
)
from cuebook.starlark_host.language.values import Value

_SCRIPT_FAULTS = (
    StarlarkError,
    EncodingError,
    LimitExceeded,
    SecretError,
    NameError,
    RecursionError,
    MemoryError,
)


class Thread:
    """One call stack. A run makes one for each greenlet, all on the run's `Meter`.

    `host` is the host's own, for its builtins to find their run. To end a parked thread, throw a
    `BaseException` such as `GreenletExit` into its greenlet: no Starlark runs as it unwinds.
    """

    __slots__ = ("_greenlet", "active", "host", "meter", "scratch")

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.host: Any = None
        self.active: list[Signature] = []  # the functions in progress that could be re-entered
        self.scratch: list[Value] = []  # what builtins in progress hold while they call back
        self._greenlet: greenlet | None = None

    def call(
        self, function: Value, args: Sequence[Value] = (), kwargs: Mapping[str, Value] | None = None
    ) -> Value:
        """Call a Starlark callable, from the host or from within a builtin.

        Whatever the script causes is raised as a `StarlarkError` that has its place: the same
        object if a builtin raised one, or one whose `__cause__` is a builtin's `EncodingError`,
        `LimitExceeded` or `SecretError`. Other exceptions pass through untouched.
        """
        outermost = self._greenlet is None
        if outermost:
            self._greenlet = getcurrent()
            self.meter.threads[self] = None
        try:
            return call(self, function, tuple(args), dict(kwargs) if kwargs else {})
        except _SCRIPT_FAULTS as fault:
            error = _located(fault)
            if error is None:
                raise
        finally:
            if outermost:
                self._greenlet = None
                del self.meter.threads[self]
        raise error.with_traceback(None)

    def position(self, host_frames: int = 0) -> tuple[str, int] | None:
        """The file and line that this thread is at, if it is in a script.

        Frames are slow to look at, so say how many, from the caller's on, must be the host's.
        """
        frame = self._top_frame(2 + host_frames)  # past that function and this
        while frame is not None:
            source: Source | None = frame.f_globals.get(SOURCE)
            if source is not None:
                return source.place_of(frame)
            frame = frame.f_back
        return None

    def stack(self, *, variables: bool = False) -> tuple[StackFrame, ...]:
        """The calls in progress, outermost first, whether this thread is running or parked."""
        stack = []
        for place, frames in calls_of((frame, frame.f_lineno) for frame in self._frames()):
            if variables:
                found: dict[str, Value] = {}
                for frame in reversed(frames):
                    found |= variables_in(frame.f_locals)
                place = replace(place, variables={n: brief(found[n]) for n in sorted(found)})
            stack.append(place)
        return tuple(reversed(stack))

    def enter(self, function: Signature, steps: int) -> None:
        """Compiled code calls this on entering a function that makes calls of its own."""
        meter = self.meter
        meter.fuel -= steps
        if meter.fuel < 0:
            meter.refuel()
        if function in self.active:
            up_to_the_call = _stack_through([])[:-1]
            raise StarlarkError(f"function {function.name} called recursively", up_to_the_call)
        if len(self.active) > meter.limits.nesting:
            raise past_limit("calls are nested too deeply", "nesting", meter.limits.nesting)
        self.active.append(function)

    def held_values(self) -> Iterator[Value]:
        yield from self.scratch
        for frame in self._frames():
            variables = frame.f_locals
            for name in sorted(variables):
                if name.startswith((VARIABLE_PREFIX, TEMPORARY_PREFIX)):
                    yield variables[name]

    def _top_frame(self, depth: int = 1) -> FrameType | None:
        if self._greenlet is None:
            return None
        return sys._getframe(depth) if self._greenlet is getcurrent() else self._greenlet.gr_frame

    def _frames(self) -> list[FrameType]:
        return [f for f in script_frames(self._top_frame()) if f.f_locals[THREAD] is self]


def _located(fault: Exception) -> StarlarkError | None:
    """`fault` as the script's author should see it, or `None` if it is a bug in the host."""
    unwound = list(walk_tb(fault.__traceback__))
    if isinstance(fault, StarlarkError):
        error = fault
    elif isinstance(fault, NameError):
        frame, line_number = unwound[-1]
        if SOURCE not in frame.f_globals:
            return None
        error = _unassigned(frame, line_number - 1)
    elif isinstance(fault, RecursionError):
        error = StarlarkError("calls and values are nested too deeply for the nesting limit")
    elif isinstance(fault, MemoryError):
        error = StarlarkError("out of memory")
    else:
        error = StarlarkError(str(fault))
        error.__cause__ = fault.with_traceback(None)
    if not error.stack:
        error.stack = _stack_through(unwound)
    return error


def _stack_through(unwound: list[tuple[FrameType, int]]) -> tuple[StackFrame, ...]:
    """The calls in progress on this greenlet, then those that an exception has just left."""
    frames = [entry for entry in reversed(unwound) if SOURCE in entry[0].f_globals]
    frames += [(frame, frame.f_lineno) for frame in script_frames(sys._getframe())]
    return tuple(place for place, _ in calls_of(frames))[::-1]


def _unassigned(frame: FrameType, offset: int) -> StarlarkError:
    name = re.split(r"\W", frame.f_globals[SOURCE].text[offset:], maxsplit=1)[0]
    scope = "global" if VARIABLE_PREFIX + name in frame.f_code.co_names else "local"
    return StarlarkError(f"{scope} variable {name} referenced before assignment")
