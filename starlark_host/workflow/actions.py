"""Actions as a script sees them: a module's, and those derived from another."""

from cuebook.journal.codec import Packed
from cuebook.starlark_host.language import Callable, Thread, Value
from cuebook.starlark_host.workflow.boundary import export, export_call, receive
from cuebook.starlark_host.workflow.fibers import Fiber, fiber_of
from cuebook.starlark_host.workflow.futures import Future, Place
from cuebook.starlark_host.workflow.gathering import gather
from cuebook.starlark_host.workflow.tasks import start_task


class Action(Callable):
    """Calling one copies its arguments and gives a future."""

    __slots__ = ("name",)

    type_name = "action"

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<action {self.name}>"

    def call(self, thread: Thread, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Future:
        fiber = fiber_of(thread, self.name)
        arguments = export_call(thread.meter, self.name, args, kwargs)
        # Compiled code never calls this directly, so the frame above is the host's too.
        return self.start(fiber, arguments, thread.position(host_frames=2) or fiber.origin)

    def start(self, fiber: Fiber, arguments: Packed, place: Place) -> Future:
        raise NotImplementedError


class ModuleAction(Action):
    __slots__ = ()

    def start(self, fiber: Fiber, arguments: Packed, place: Place) -> Future:
        return fiber.scheduler.call_action(fiber, self.name, arguments, place)


class DerivedAction(Action):
    __slots__ = ("_invoke", "_transform")

    def __init__(self, base: Action, transform: Callable) -> None:
        super().__init__(base.name if transform.name == "lambda" else transform.name)
        self._invoke = _Invoke(base)
        self._transform = transform

    def references(self) -> tuple[Value, ...]:
        return self._invoke, self._transform

    def start(self, fiber: Fiber, arguments: Packed, place: Place) -> Future:
        def work(task: Fiber) -> Packed:
            meter = task.scheduler.meter
            args, kwargs = receive(meter, arguments)
            result = task.thread.call(self._transform, [self._invoke, *args], kwargs)
            return export(meter, self.name, "result", result, channels=True)

        fiber.scheduler.check_room_in_flight()
        return start_task(fiber, self.name, place, work, arguments)


class _Invoke(Callable):
    """A transform's first argument."""

    __slots__ = ("_base",)

    type_name = "builtin_function_or_method"
    name = "invoke"

    def __init__(self, base: Action) -> None:
        self._base = base

    def __repr__(self) -> str:
        return f"<invoke {self._base.name}>"

    def references(self) -> tuple[Value, ...]:
        return (self._base,)

    def call(self, thread: Thread, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        return gather(thread.host, self._base.call(thread, args, kwargs), None, None)
