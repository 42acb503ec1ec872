"""One run of a workflow, as the kernel's `Behaviour`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cuebook.journal import behaviour, messages
from cuebook.journal.behaviour import View
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, Packed, might_hold_secret_or_channel
from cuebook.journal.effects import Delivery, Effect, Finish, OpenChannel, Print, Restart
from cuebook.journal.errors import CuebookError, EncodingError
from cuebook.journal.outcomes import Status, failure_from
from cuebook.starlark_host.language import (
    Function,
    Module,
    Program,
    StarlarkError,
    Value,
    brief,
    decode_value,
    did_you_mean,
)
from cuebook.starlark_host.workflow.boundary import export, receive
from cuebook.starlark_host.workflow.channels import channels_in
from cuebook.starlark_host.workflow.cleanup import clean_up
from cuebook.starlark_host.workflow.context import Context, ContinueAsNew
from cuebook.starlark_host.workflow.failures import describe_place, run_failure
from cuebook.starlark_host.workflow.scheduler import FIBER_BYTES, Fiber, Scheduler
from cuebook.starlark_host.workflow.tasks import see_actions_out
from cuebook.starlark_host.workflow.waits import Wait, joint_promise

_RUN_BYTES = 6 * 1024
_OPEN_FUTURE_BYTES = 400


def no_entry(program: Program, name: str) -> StarlarkError:
    hint = did_you_mean(name, program.global_names)
    return program.source.error(0, f"a workflow needs a function {name}(w, ...){hint}")


class Script(NamedTuple):
    """What all the runs of one version of the code share."""

    program: Program
    module: Module
    prints: tuple[Print, ...]
    """What the top level printed."""

    def entry(self, name: str) -> Function:
        function = self.module.globals.get(name)
        if type(function) is not Function:
            raise no_entry(self.program, name)
        return function


class Run:
    busy = False

    def __init__(self, script: Script) -> None:
        self._script = script
        self._scheduler = Scheduler(script.program.limits)
        self._start: messages.Start
        self._context: Context | None = None
        self._leader: Fiber | None = None
        """The fiber that will end the run: `main`'s, or the one that runs the cleanups."""
        self._abort_status: str = Status.FAILED
        self._described: tuple[Wait | None, int, str | None] = None, 0, None

    def handle(self, message: messages.Message, now: int) -> Sequence[Effect]:
        scheduler = self._scheduler
        scheduler.now = now
        match message:
            case messages.Resolved():
                scheduler.resolve(message)
            case messages.Start():
                self._begin(message)
            case messages.Fired():
                if (fiber := scheduler.timers.pop(message.op, None)) is not None:
                    fiber.wake()
            case messages.Continue():
                scheduler.yielded = False
            case messages.ChannelValue():
                return self._deliver(message)
            case messages.Abort():
                self._abort(message.status)
            case messages.Cleanup():
                scheduler.halted, scheduler.draining = False, True
                self._leader = scheduler.spawn(self._clean_up)
        return scheduler.turn()

    def view(self) -> View:
        return View(self._waiting_for(), self._context.progress if self._context else None)

    def wait(self) -> behaviour.Wait | None:
        scheduler = self._scheduler
        return None if scheduler.yielded or scheduler.halted else joint_promise(scheduler.fibers)

    def snapshot(self) -> None:
        """A greenlet cannot be stored."""

    def held_bytes(self) -> int:
        scheduler = self._scheduler
        return (
            _RUN_BYTES
            + scheduler.meter.held_bytes()
            + scheduler.inboxes.size
            + len(scheduler.fibers) * FIBER_BYTES
            + len(scheduler.open) * _OPEN_FUTURE_BYTES
        )

    def inspect(self) -> Mapping[str, object]:
        scheduler, (waiting_for, progress, *_) = self._scheduler, self.view()
        return {
            "waiting_for": waiting_for,
            "progress": progress and brief(decode_value(progress)),
            "stack": _stack(self._leader),
            "tasks": [_stack(fiber) for fiber in scheduler.fibers if fiber is not self._leader],
            "open": [
                {"op": op, "name": future.name, "started_at": describe_place(future.place)}
                for op, future in scheduler.open.items()
            ],
            "unread": scheduler.inboxes.unread_counts(),
        }

    def close(self) -> None:
        self._scheduler.close()

    def _begin(self, start: messages.Start) -> None:
        scheduler = self._scheduler
        self._start, scheduler.next_op = start, start.first_op
        if start.carry is not None:
            scheduler.last_order = scheduler.inboxes.take_over(start.carry)
        self._leader = scheduler.spawn(self._main)
        self._leader.origin = self._script.module.filename, 0
        self._context = Context(start, self._script.module, self._leader)
        scheduler.kept.append(self._context)

    def _main(self, fiber: Fiber) -> None:
        context = self._context
        assert context is not None
        try:
            try:
                outcome = self._call_entry(fiber, context)
            finally:
                context.main = None
            context.cleanups.clear()
            if fiber.unwaited:  # Without any, `Finish` does all the cancelling in one effect.
                see_actions_out(fiber)
            ending = self._ending(outcome)
        except StarlarkError as error:
            ending = Finish(Status.FAILED, None, run_failure(error, fiber.origin), error.line)
        self._end(ending)

    def _call_entry(self, fiber: Fiber, context: Context) -> Packed | Restart:
        start, meter = self._start, self._scheduler.meter
        function = self._script.entry(start.entry or "main")
        if not start.entry and start.carry is None:
            for line in self._script.prints:
                fiber.emit(line)
        try:
            args, kwargs = self._arguments(fiber)
        except EncodingError as error:
            raise StarlarkError(f"{function.name}: in the arguments: {error}") from error
        try:
            result = fiber.thread.call(function, [context, *args], kwargs)
        except ContinueAsNew as again:
            return Restart(again.positional, again.named, None, True, again.line)
        return export(meter, function.name, "result", result)

    def _arguments(self, fiber: Fiber) -> tuple[Value, Value]:
        start, scheduler = self._start, self._scheduler
        if might_hold_secret_or_channel(start.args) or might_hold_secret_or_channel(start.kwargs):
            names = channels_in(start.args, start.kwargs)
            for name in names:  # all before any pause, so that no value finds its channel shut
                scheduler.inboxes.admit(name)
            for name in names:
                fiber.emit(OpenChannel(name))
        args = () if start.args == EMPTY_LIST else receive(scheduler.meter, start.args)
        return args, None if start.kwargs == EMPTY_DICT else receive(scheduler.meter, start.kwargs)

    def _ending(self, outcome: Packed | Restart) -> Effect:
        if not isinstance(outcome, Restart):
            return Finish(Status.DONE, outcome)
        passed = channels_in(outcome.args, outcome.kwargs)
        return outcome._replace(carry=self._scheduler.inboxes.hand_on(passed))

    def _end(self, ending: Effect) -> None:
        self._scheduler.halt()
        self._scheduler.outbox.append(ending)

    def _abort(self, status: str) -> None:
        scheduler, main = self._scheduler, self._leader
        self._abort_status = status
        scheduler.halt()
        if main is not None:
            main.close()
            if main in scheduler.runnable:
                scheduler.runnable.remove(main)

    def _clean_up(self, fiber: Fiber) -> None:
        if self._context is not None:
            clean_up(fiber, self._context.cleanups)
        self._end(Finish(self._abort_status))

    def _deliver(self, sent: messages.ChannelValue) -> list[Effect]:
        scheduler, inboxes = self._scheduler, self._scheduler.inboxes
        try:
            inboxes.check(sent.channel, sent.value)
        except CuebookError as refusal:
            return [Delivery(sent.id, "refused", failure_from(refusal))]
        scheduler.last_order += 1
        inboxes.put(sent.channel, sent.value, scheduler.last_order)
        effects = scheduler.turn()
        return [Delivery(sent.id, "held" if inboxes.unread(sent.channel) else "taken"), *effects]

    def _waiting_for(self) -> str | None:
        fiber = self._leader
        if fiber is None or fiber.wait is None or self._scheduler.halted:
            return None
        # Describing a gather takes O(N), and a commit may come for each of its results.
        wait, parks, text = self._described
        if wait is not fiber.wait or parks != fiber.parks:
            filename, line = fiber.place()
            text = fiber.wait.describe() + (f" ({filename}:{line})" if line else "")
            self._described = fiber.wait, fiber.parks, text
        return text


def _stack(fiber: Fiber | None) -> list[dict[str, object]]:
    return [
        {
            "function": frame.function,
            "file": frame.filename,
            "line": frame.line,
            "source": frame.source_line.strip(),
            "variables": dict(frame.variables),
        }
        for frame in (fiber.thread.stack(variables=True) if fiber else ())
    ]
