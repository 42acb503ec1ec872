"""The one error that a script can cause, and the wording that its messages share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cuebook.journal.errors import CuebookError

_SHOWN_COLUMNS = 160
_LONGEST_SUGGESTED = 64


@dataclass(frozen=True, slots=True)
class StackFrame:
    """One call in progress. Lines and columns count from 1, in code points."""

    function: str
    filename: str
    line: int
    column: int
    source_line: str
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Each local's `repr`, shortened. Only `Thread.stack(variables=True)` fills this."""

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}:{self.column}: in {self.function}"


class StarlarkError(CuebookError):
    """A script does not compile, or failed.

    A builtin raises it with a message alone, and the place is added as it leaves `Thread.call`.
    `str()` gives the place, the message, the source line and the call stack.
    """

    def __init__(self, message: str, stack: Iterable[StackFrame] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.stack = tuple(stack)
        """Outermost call first. Empty if no script was running."""

    @property
    def filename(self) -> str:
        return self.stack[-1].filename if self.stack else ""

    @property
    def line(self) -> int:
        return self.stack[-1].line if self.stack else 0

    @property
    def column(self) -> int:
        return self.stack[-1].column if self.stack else 0

    @property
    def source_line(self) -> str:
        return self.stack[-1].source_line if self.stack else ""

    def __str__(self) -> str:
        if not self.stack:
            return self.message
        lines = [f"{self.filename}:{self.line}:{self.column}: {self.message}"]
        if self.source_line.strip():
            lines += _excerpt(self.source_line, self.column)
        if [frame.function for frame in self.stack] != [TOP_LEVEL]:
            lines.append("Call stack, outermost first:")
            lines += [f"  {frame}" for frame in self.stack]
        return "\n".join(lines)


TOP_LEVEL = "<toplevel>"
"""The function name of code that is in no function."""


def _excerpt(line: str, column: int) -> list[str]:
    start = max(len(line) - len(line.lstrip()), column - _SHOWN_COLUMNS // 2)
    start = min(start, column - 1)
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + _SHOWN_COLUMNS])
    return [f"    {shown}", f"    {' ' * (column - 1 - start)}^"]


def past_limit(what: str, limit_name: str, limit: int) -> StarlarkError:
    """`past_limit("calls are nested too deeply", "nesting", 100)`."""
    return StarlarkError(f"{what}: over the {limit_name} limit of {limit:,}")


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """` (did you mean x?)` for the candidate spelt most like `name`, or else nothing."""
    from difflib import get_close_matches

    if len(name) > _LONGEST_SUGGESTED:
        return ""
    by_folded = {candidate.lower(): candidate for candidate in sorted(candidates)}
    close = get_close_matches(name.lower(), by_folded, n=1, cutoff=0.65)
    return f" (did you mean {by_folded[close[0]]}?)" if close else ""


def shorten(text: str, length: int = 100) -> str:
    """Keep a script's own text from swamping a message."""
    return text if len(text) <= length else text[: length - 3] + "..."
