"""`w`, the first argument of `main`."""

from hashlib import blake2b
from typing import NamedTuple
from uuid import UUID

from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, Packed
from cuebook.journal.effects import ExpectCleanup, SendSignal, StartChild
from cuebook.journal.keys import child_key, parse_child_key
from cuebook.journal.limits import over_limit
from cuebook.journal.messages import Start
from cuebook.journal.outcomes import CHART, WORKFLOW
from cuebook.journal.packing import Record
from cuebook.starlark_host.language import (
    Callable,
    Duration,
    Function,
    HostValue,
    StarlarkError,
    Thread,
    Time,
    Value,
    attribute,
    freeze,
    method,
    new_dict,
    wrong_argument,
)
from cuebook.starlark_host.workflow.boundary import Named, Positional, export, keywords
from cuebook.starlark_host.workflow.builtins import due_after, nanoseconds
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.futures import Future, Place
from cuebook.starlark_host.workflow.scheduler import PACKED_BYTES_PER_STEP, STEPS_PER_EFFECT
from cuebook.starlark_host.workflow.top_level import Script

_CLEANUP_TIMEOUT = Duration(60 * 10**9)
_FLOWS = "a top-level def, source text or a registered name"


class ContinueAsNew(BaseException):
    """Unwinds `main`."""

    def __init__(self, positional: Packed, named: Packed, line: int) -> None:
        self.positional = positional
        self.named = named
        self.line = line


class Cleanup(NamedTuple):
    function: Callable
    args: tuple[Value, ...]
    timeout_ns: int
    place: Place


class _Code(Record):
    """The fields of `StartChild` that say what to run."""

    by: str
    code: str
    language: str
    entry: str = ""


class Context(HostValue):
    __slots__ = ("_draws", "_script", "_start", "cleanups", "main", "progress")

    type_name = "workflow_context"

    def __init__(self, start: Start, script: Script, main: Fiber) -> None:
        self._start = start
        self._script = script
        self._draws = 0
        self.main: Fiber | None = main
        """`None` once `main` is over."""
        self.cleanups: list[Cleanup] = []
        self.progress: Packed | None = None

    def references(self) -> list[Value]:
        return [self.progress, *((each.function, each.args) for each in self.cleanups)]

    @attribute
    def key(self) -> str:
        return self._start.key

    @attribute
    def namespace(self) -> str:
        return self._start.namespace

    @attribute
    def annotations(self) -> Value:
        annotations = new_dict(self._start.annotations)
        freeze([annotations])
        return annotations

    @attribute
    def deadline(self) -> Time | None:
        return None if self._start.deadline is None else Time(self._start.deadline)

    @method
    def random(self, thread: Thread) -> float:
        return (int.from_bytes(self._draw(thread)[:8]) >> 11) / (1 << 53)

    @method
    def uuid(self, thread: Thread) -> str:
        return str(UUID(bytes=self._draw(thread), version=4))

    @method
    def set_progress(self, thread: Thread, value: Value) -> None:
        self.progress = export(thread.meter, "set_progress", "value", value)

    @method
    def start_workflow(
        self,
        thread: Thread,
        flow: Value,
        args: Positional = None,
        kwargs: Named = None,
        timeout: Value = None,
    ) -> str:
        name, fiber = "start_workflow", thread.host
        code, named = self._flow(thread, name, flow), keywords(name, "kwargs", kwargs)
        if code.entry:  # Nobody would hear of it if the child failed on its arguments.
            flow.check_arguments([self, *(args or ())], named)
        child = _child(fiber, fiber.place(), name, code, args, named, timeout, detached=True)
        fiber.emit(child)
        return child_key(self._start, child.op)

    @method
    def execute_workflow(
        self,
        thread: Thread,
        flow: Value,
        args: Positional = None,
        kwargs: Named = None,
        timeout: Value = None,
    ) -> tuple[Future, str]:
        name = "execute_workflow"
        code, named = self._flow(thread, name, flow), keywords(name, "kwargs", kwargs)
        fiber, place = thread.host, thread.host.place()
        return self._bind(fiber, _child(fiber, place, name, code, args, named, timeout), place)

    @method
    def execute_machine(
        self, thread: Thread, machine: str | bytes, context: Named = None, timeout: Value = None
    ) -> tuple[Future, str]:
        name = "execute_machine"
        code, named = (
            _named_or_written(thread, name, machine, CHART),
            keywords(name, "context", context),
        )
        fiber, place = thread.host, thread.host.place()
        return self._bind(fiber, _child(fiber, place, name, code, None, named, timeout), place)

    @method
    def send(self, thread: Thread, key: str, kind: str, data: Named = None) -> Future:
        fiber: Fiber = thread.host
        parsed = parse_child_key(key)
        if parsed is None or key != child_key(self._start, parsed[2]):
            raise StarlarkError("send: for parameter key: want a key that execute_machine gave")
        if not 0 < len(kind) <= (longest := thread.meter.limits.key_bytes):
            raise StarlarkError(f"send: for parameter kind: want 1 to {longest} characters")
        packed = export(thread.meter, "send", "data", keywords("send", "data", data))
        fiber.scheduler.check_room_in_flight()
        op, place = fiber.scheduler.new_op(), fiber.place()
        future = fiber.scheduler.track(Future(fiber, f"the event {kind}", place, op))
        fiber.emit(SendSignal(op, parsed[2], kind, packed, place[1]))
        return future

    @method
    def on_abort(
        self, thread: Thread, f: Callable, *args: Value, timeout: Value = _CLEANUP_TIMEOUT
    ) -> None:
        fiber = self._main_fiber(thread, "on_abort")
        if type(f) is Function:  # The middle of an abort is a bad time to find out.
            f.check_arguments(args, {})
        timeout_ns = nanoseconds("on_abort", "timeout", timeout)
        thread.meter.charge(STEPS_PER_EFFECT)
        self.cleanups.append(Cleanup(f, args, timeout_ns, fiber.place()))
        if len(self.cleanups) == 1:
            fiber.emit(ExpectCleanup())

    @method
    def continue_as_new(
        self, thread: Thread, args: Positional = None, kwargs: Named = None
    ) -> None:
        name = "continue_as_new"
        fiber, named = self._main_fiber(thread, name), keywords(name, "kwargs", kwargs)
        raise ContinueAsNew(
            export(thread.meter, name, "args", [*(args or ())], channels=True),
            export(thread.meter, name, "kwargs", named, channels=True),
            fiber.place()[1],
        )

    def _main_fiber(self, thread: Thread, function: str) -> Fiber:
        if self.main is None or thread.host is not self.main:
            raise StarlarkError(f"{function}: it cannot be used in a cleanup or a poll's check")
        return self.main

    def _draw(self, thread: Thread) -> bytes:
        thread.meter.charge(STEPS_PER_EFFECT)
        self._draws += 1
        seed = self._start.run + self._draws.to_bytes(8)
        return blake2b(seed, digest_size=16, person=b"random").digest()

    def _flow(self, thread: Thread, function: str, flow: Value) -> _Code:
        if self._script.module.defines(flow):
            return _Code("same", "", WORKFLOW, flow.name)
        if type(flow) is str or type(flow) is bytes:
            return _named_or_written(thread, function, flow, WORKFLOW)
        if type(flow) is Function and flow.name != "lambda":
            raise StarlarkError(
                f"{function}: for parameter flow: got {flow.name}, which is nested or loaded, "
                f"want {_FLOWS}"
            )
        raise wrong_argument(function, "flow", flow, _FLOWS)

    def _bind(self, fiber: Fiber, child: StartChild, place: Place) -> tuple[Future, str]:
        fiber.scheduler.check_room_in_flight()
        key = child_key(self._start, child.op)
        name = child.entry or (child.code if child.by == "name" else child.language)
        future = fiber.scheduler.track(Future(fiber, f"child {name}", place, child.op, key))
        fiber.emit(child)
        return future, key


def _named_or_written(thread: Thread, function: str, text: str | bytes, language: str) -> _Code:
    limit = thread.meter.limits.source_bytes
    if len(text) > limit:
        raise StarlarkError(
            f"{function}: {over_limit('the source', len(text), 'source_bytes', limit)}"
        )
    thread.meter.charge(len(text) // PACKED_BYTES_PER_STEP)
    if isinstance(text, bytes):
        try:
            return _Code("source", text.decode("utf-8-sig"), language)
        except UnicodeDecodeError:
            raise StarlarkError(f"{function}: the source is not UTF-8 text") from None
    # Neither language has a program without one of these.
    is_source = "\n" in text or "(" in text or "{" in text
    return _Code("source" if is_source else "name", text, language)


def _child(
    fiber: Fiber,
    place: Place,
    function: str,
    code: _Code,
    args: Positional,
    named: dict[str, Value],
    timeout: Value,
    detached: bool = False,
) -> StartChild:
    meter, named_as = fiber.scheduler.meter, "context" if code.language == CHART else "kwargs"
    packed_args = export(meter, function, "args", [*args]) if args else EMPTY_LIST
    packed_named = export(meter, function, named_as, named) if named else EMPTY_DICT
    meter.charge(STEPS_PER_EFFECT)
    deadline = due_after(fiber, function, timeout)
    if code.by == "source":
        fiber.pace_compiling(code.code)
    op = fiber.scheduler.new_op()
    return StartChild(
        op,
        code.by,
        code.code,
        code.language,
        code.entry,
        packed_args,
        packed_named,
        detached,
        deadline,
        place[1],
    )
