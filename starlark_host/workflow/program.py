"""Pinned code, as the kernel's `Program`. Every run of that code shares it."""

from cuebook.journal.codec import Packed
from cuebook.journal.errors import CuebookError
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.outcomes import WORKFLOW
from cuebook.starlark_host.language import StarlarkError, decode_value, starlark_dialect
from cuebook.starlark_host.workflow.channels import Channel
from cuebook.starlark_host.workflow.pinning import unpin
from cuebook.starlark_host.workflow.run import Run
from cuebook.starlark_host.workflow.top_level import TopLevel

CHILD_SOURCE = "<child>"
"""The file name under which to pin source that a script gave as a child."""


class WorkflowProgram:
    language = WORKFLOW

    def __init__(self, top_level: TopLevel) -> None:
        self.name = top_level.program.source.filename
        self._top_level = top_level
        self._dialect = starlark_dialect(self._callers_channel)

    def behaviour(self, snapshot: bytes | None = None) -> Run:
        return Run(self._top_level)

    def check_start(self, args: Packed, kwargs: Packed) -> None:
        main = self._top_level.script().entry("main")
        positional, named = (decode_value(part, None, self._dialect) for part in (args, kwargs))
        try:
            main.check_arguments([None, *positional], named)
        except StarlarkError as error:
            raise StarlarkError(f"{self.name}: {error.message}") from None

    def check_signal(self, entry: str, kind: str, data: Packed) -> None:
        raise CuebookError(
            f"{self.name} is a workflow, which takes no events: send a value to one of its channels"
        )

    def _callers_channel(self, name: str) -> Channel:
        longest = self._top_level.program.limits.key_bytes
        if type(name) is not str or not 0 < len(name.encode(errors="replace")) <= longest:
            raise StarlarkError(f"a channel's name must be a string of 1 to {longest} bytes")
        if name.startswith(RESERVED_PREFIX):
            raise StarlarkError(f"the channel name {name!r} starts with {RESERVED_PREFIX}")
        return Channel(name)


def load(code: bytes) -> WorkflowProgram:
    """Compile what `pin` made and run its top level, or raise `StarlarkError`.

    Source that a script supplied is only compiled: its runs do the top level, in their turns.
    """
    top_level = TopLevel(unpin(code))
    if top_level.program.source.filename != CHILD_SOURCE:
        top_level.finish_now()
    return WorkflowProgram(top_level)
