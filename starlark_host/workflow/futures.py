"""What a script holds of something that it started."""

from typing import TYPE_CHECKING, Final

from msgspec.structs import astuple

from cuebook.journal.codec import Packed
from cuebook.journal.outcomes import Failure
from cuebook.journal.packing import Mutable, often_set
from cuebook.starlark_host.language import HostValue, Thread, Value, method

if TYPE_CHECKING:
    from cuebook.starlark_host.workflow.fibers import Fiber
    from cuebook.starlark_host.workflow.waits import Wait

Place = tuple[str, int]
"""A file and a line."""

OPEN: Final = 0
"""The `order` of what has not happened yet."""


@often_set
class Future(Mutable, HostValue):
    """An op that the kernel will resolve, or else a task: a fiber of this run.

    Like fibers and waits, it is hidden from Python's collector, so `Scheduler.close` must cut every
    cycle among them.
    """

    owner: "Fiber"
    name: str
    place: Place
    op: int = 0
    key: str = ""
    """Empty unless it is a child's."""
    task: "Fiber | None" = None
    order: int = OPEN
    """Rises with the journal, across all futures and channel values."""
    value: Packed | None = None
    """Kept encoded, so that it is small and each gather gets a copy of its own."""
    failure: Failure | None = None
    unread: bool = False
    """A message settled it, and the script has not looked yet."""
    waiters: "tuple[Wait, ...]" = ()

    type_name = "future"

    def __repr__(self) -> str:
        return f"<future {self.name}>"

    def references(self) -> tuple[Value, ...]:
        return (self.value,) if self.failure is None else astuple(self.failure)

    def forget_waiter(self, wait: "Wait") -> None:
        if wait in (waiters := self.waiters):
            at = waiters.index(wait)
            self.waiters = waiters[:at] + waiters[at + 1 :]

    @method
    def cancel(self, thread: Thread) -> None:
        fiber: Fiber = thread.host
        fiber.scheduler.cancel(self)
        fiber.pace()


class Error(HostValue):
    """The second half of what `try_gather` gives."""

    __slots__ = ("_fields",)

    type_name = "error"

    def __init__(self, failure: Failure, data: Value = None) -> None:
        self._fields = {
            "kind": failure.kind,
            "type": failure.type,
            "message": failure.message,
            "data": data,
        }

    def __repr__(self) -> str:
        return "<error {kind}: {type}: {message}>".format_map(self._fields)

    def fields(self) -> dict[str, Value]:
        return self._fields
