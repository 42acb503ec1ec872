"""Source text, and the way back to it from running code.

Compiled code gives Python each operation's offset in the text as its "line number". So a Python
frame says exactly where a script is, at no cost while it runs and alike on every Python version.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from types import FrameType
from typing import Any

from cuebook.journal.limits import Limits, over_limit
from cuebook.starlark_host.errors import TOP_LEVEL, StackFrame, StarlarkError

# Names in compiled code. No Starlark identifier holds `$` or `.`, so a script can spell none.
SOURCE = "$source"
THREAD = "$thread"
LOAD = "$load"
COMPREHENSION = "$comprehension"
TEMPORARY_PREFIX = "$."
VARIABLE_PREFIX = "."


class Source:
    """One file's text, with no byte order mark and with `\\n` ending each line."""

    def __init__(self, content: str | bytes, filename: str, limits: Limits) -> None:
        self.filename = filename
        self.text = ""
        self._places: dict[tuple[int, int], tuple[str, int]] = {}
        size = len(content)
        if isinstance(content, str) and size <= limits.source_bytes:
            content = content.encode(errors="surrogatepass")
            size = len(content)
        if isinstance(content, str) or size > limits.source_bytes:
            refusal = over_limit("the source", size, "source_bytes", limits.source_bytes)
            raise self.error(0, str(refusal)) from refusal
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            self.text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            self.text = error.object[: error.start].decode()
            raise self.error(len(self.text), "the source is not UTF-8 text") from None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def place_of(self, frame: FrameType) -> tuple[str, int]:
        """Remembered, because Python reads a function's whole line table to find `f_lineno`."""
        instruction = id(frame.f_code), frame.f_lasti  # The code lasts as long as its source.
        if (place := self._places.get(instruction)) is None:
            place = self._places[instruction] = self.filename, self.line_at(frame.f_lineno - 1)
        return place

    def frame_at(self, offset: int, function: str = TOP_LEVEL) -> StackFrame:
        line = self.line_at(offset)
        start, end = self._line_starts[line - 1 : line + 1]
        text = self.text[start : end - 1]
        return StackFrame(function, self.filename, line, offset - start + 1, text)

    def error(self, offset: int, message: str) -> StarlarkError:
        return StarlarkError(message, [self.frame_at(offset)])


def script_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """The frames that run compiled code, from `frame` outwards."""
    while frame is not None:
        if SOURCE in frame.f_globals:
            yield frame
        frame = frame.f_back


def calls_of(
    frames: Iterable[tuple[FrameType, int]],
) -> Iterator[tuple[StackFrame, list[FrameType]]]:
    """Group (frame, line number) pairs, innermost first, into the calls that the script made.

    A comprehension has a Python frame of its own, but belongs to the function around it.
    """
    group: list[tuple[FrameType, int]] = []
    for frame, line_number in frames:
        group.append((frame, line_number))
        name = frame.f_code.co_name
        if not name.startswith(COMPREHENSION):
            source: Source = frame.f_globals[SOURCE]
            call = source.frame_at(group[0][1] - 1, name.partition("$")[0])
            yield call, [member for member, _ in group]
            group = []


def variables_in(namespace: Any) -> dict[str, Any]:
    """The script's own variables among a frame's locals or a module's globals."""
    return {
        name.removeprefix(VARIABLE_PREFIX): value
        for name, value in namespace.items()
        if name.startswith(VARIABLE_PREFIX)
    }
