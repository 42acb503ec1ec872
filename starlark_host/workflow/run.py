"""One run of a workflow, as the kernel's `Behaviour`."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from cuebook.journal import behaviour, messages
from cuebook.journal.behaviour import View
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, Packed, might_hold_secret_or_channel
from cuebook.journal.effects import Delivery, Effect, Finish, OpenChannel, Restart
from cuebook.journal.errors import CuebookError, EncodingError
from cuebook.journal.outcomes import DONE, FAILED, failure_from
from cuebook.starlark_host.language import StarlarkError, Value, brief, decode_value
from cuebook.starlark_host.workflow.boundary import export, receive
from cuebook.starlark_host.workflow.channels import channels_in
from cuebook.starlark_host.workflow.cleanup import clean_up
from cuebook.starlark_host.workflow.context import Context, ContinueAsNew
from cuebook.starlark_host.workflow.failures import describe_place, run_failure
from cuebook.starlark_host.workflow.fibers import Fiber
from cuebook.starlark_host.workflow.scheduler import Scheduler
from cuebook.starlark_host.workflow.tasks import see_actions_out
from cuebook.starlark_host.workflow.top_level import TopLevel
from cuebook.starlark_host.workflow.waits import Wait, joint_promise

_RUN_BYTES = 6 * 1024


class Run:
    busy = False

    def __init__(self, top_level: TopLevel) -> None:
        self._top_level = top_level
        self._scheduler = Scheduler.within(top_level.program.limits)
        self._start: messages.Start
        self._context: Context | None = None
        self._leader: Fiber | None = None
        """The fiber that will end the run: `main`'s, or the one that runs the cleanups."""
        self._abort_status: str = FAILED
        self._described: tuple[Wait | None, int, str | None] = None, 0, None

    def handle(self, message: messages.Message, now: int) -> Sequence[Effect]:
        scheduler = self._scheduler
        scheduler.now = now
        if type(message) is messages.Resolved:
            scheduler.resolve(message)
        elif type(message) is messages.Start:
            self._begin(message)
        elif type(message) is messages.Fired:
            if (fiber := scheduler.timers.pop(message.op, None)) is not None:
                fiber.wake()
        elif type(message) is messages.Continue:
            scheduler.yielded = False
        elif type(message) is messages.ChannelValue:
            return self._deliver(message)
        elif type(message) is messages.Abort:
            self._abort(message.status)
        elif type(message) is messages.Cleanup:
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
            + scheduler.bytes_in_flight()
        )

    def inspect(self) -> Mapping[str, object]:
        scheduler, view = self._scheduler, self.view()
        return {
            "waiting_for": view.waiting_for,
            "progress": view.data and brief(decode_value(view.data)),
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
        self._leader.origin = self._top_level.program.source.filename, 0

    def _main(self, fiber: Fiber) -> None:
        try:
            outcome = self._call_entry(fiber)
            if fiber.unwaited:  # Without any, `Finish` does all the cancelling in one effect.
                see_actions_out(fiber)
            ending = self._ending(outcome)
        except StarlarkError as error:
            ending = Finish(FAILED, None, run_failure(error, fiber.origin), error.line)
        self._end(ending)

    def _call_entry(self, fiber: Fiber) -> Packed | Restart:
        start, scheduler = self._start, self._scheduler
        args, kwargs = self._arguments(fiber)
        script = self._top_level.script(fiber.pause)
        function = script.entry(start.entry or "main")
        if not start.entry and start.carry is None:
            for line in script.prints:
                fiber.emit(line)
        self._context = context = Context(start, script, fiber)
        scheduler.kept.append(context)
        outcome: Packed | Restart
        try:
            result = fiber.thread.call(function, [context, *args], kwargs)
            outcome = export(scheduler.meter, function.name, "result", result)
        except ContinueAsNew as again:
            outcome = Restart(again.positional, again.named, None, True, again.line)
        finally:
            context.main = None
        context.cleanups.clear()
        return outcome

    def _arguments(self, fiber: Fiber) -> tuple[Value, Value]:
        start, meter = self._start, self._scheduler.meter
        try:
            if might_hold_secret_or_channel(start.args) or might_hold_secret_or_channel(
                start.kwargs
            ):
                self._open_channels(fiber, channels_in(start.args, start.kwargs))
            args = () if start.args == EMPTY_LIST else receive(meter, start.args)
            return args, None if start.kwargs == EMPTY_DICT else receive(meter, start.kwargs)
        except EncodingError as error:
            raise StarlarkError(f"{start.entry or 'main'}: in the arguments: {error}") from error

    def _open_channels(self, fiber: Fiber, names: list[str]) -> None:
        for name in names:  # all before any pause, so that no value finds its channel shut
            self._scheduler.inboxes.admit(name)
        for name in names:
            fiber.emit(OpenChannel(name))

    def _ending(self, outcome: Packed | Restart) -> Effect:
        if not isinstance(outcome, Restart):
            return Finish(DONE, outcome)
        passed = channels_in(outcome.args, outcome.kwargs)
        return replace(outcome, carry=self._scheduler.inboxes.hand_on(passed))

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
