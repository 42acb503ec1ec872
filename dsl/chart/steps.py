"""The semantics of a chart: taking a transition, settling, and routing errors.

A step is a generator. It pauses for each action, by yielding the op whose result it needs, and
after a turn's worth of work, by yielding `None`. Only actions are asked for during a step. Its
timers and children are noted here, and the behaviour announces them when the step is complete.
"""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec.structs import replace

from cuebook.dsl.chart.data import Event
from cuebook.dsl.chart.errors import STEP_ERRORS, ChartError, Fault, as_fault
from cuebook.dsl.chart.execution import Execution
from cuebook.dsl.chart.expressions import assigned, delay_ns
from cuebook.dsl.chart.fork import Fork, open_fork
from cuebook.dsl.chart.matching import applies, chosen, match, oldest_held_match
from cuebook.dsl.definition import Action, Branch, State, Transition
from cuebook.dsl.errors import quote
from cuebook.dsl.lib import join_succeeds
from cuebook.dsl.schema import initial_context
from cuebook.journal.codec import EMPTY_DICT, Packed, decode, encode
from cuebook.journal.effects import EFFECTS_PER_TURN, CallAction, CancelOp, Effect, Yield
from cuebook.journal.keys import RESERVED_PREFIX
from cuebook.journal.limits import Limits
from cuebook.journal.messages import Resolved
from cuebook.journal.outcomes import DONE
from cuebook.journal.packing import Mutable, often_set, pack

MOST_TRANSITIONS = 10_000
_BYTES_PER_UNIT_OF_WORK = 4096

Step = Iterator[int | None]


class Call(NamedTuple):
    """An action in flight."""

    op: int
    action: Action
    exits: bool


@often_set
class Stepper(Mutable):
    execution: Execution
    limits: Limits
    out: list[Effect]
    """The effects of this turn."""
    for_children: list[Iterable[Effect]] | None = None
    """Starts and cancellations that wait for the step's end."""
    taken: list[str] | None = None
    """The ids of held broadcasts that have been taken, which the parent must be told."""
    now: int = 0
    work: int = 0
    """Done in this turn."""
    call: Call | None = None
    resolved: Resolved | None = None
    """The answer to `call`, put here before the step is resumed."""
    result: str | None = None
    """What the last selector returned."""
    entered: State | None = None
    """While a transition's exits are under way, the state that they began at."""
    _cause: object = None
    """What began this step. It is the same again only if a dropped step is repeated."""
    _transitions: int = 0
    _calls: int = 0

    def begin_step(self, cause: object) -> None:
        self._cause, self.entered = cause, None
        self._transitions = self._calls = 0

    def recover(self, fault: Fault) -> Step:
        """Route a step's error. One that nothing handles is raised again."""
        first = fault.failure
        self._transitions, self.entered = 0, None
        try:
            data = {"type": first.type, "message": first.message}
            event = self.system_event("error", encode(data))
            if not fault.fatal and (transition := match(self.execution, event)) is not None:
                self.write({"_error": data})
                yield from self.settle(transition, event)
                return
        except STEP_ERRORS as error:
            second = as_fault(error).failure
            message = f"{second.message} (while recovering from {first.type}: {first.message})"
            fault = Fault(replace(second, message=message, trace=""))
        raise fault

    def pause(self) -> Step:
        self.out.append(Yield())
        yield None

    def system_event(self, kind: str, data: Packed = EMPTY_DICT) -> Event:
        execution = self.execution
        event_id = f"{RESERVED_PREFIX}{execution.run.hex()}-{execution.new_op()}"
        return Event(data, id=event_id, kind=kind)

    def write(self, written: Mapping[str, Any], removed: Iterable[str] = ()) -> None:
        execution = self.execution
        execution.context = execution.context.changed(written, removed, self.limits)
        self.work += len(execution.context.packed) // _BYTES_PER_UNIT_OF_WORK

    # Steps

    def start(self) -> Step:
        execution = self.execution
        root, machine = execution.scope.root, execution.scope.machine
        if execution.checks_context and (machine.context or execution.is_child):
            given = execution.context.values
            if len(values := initial_context(machine, given)) > len(given):
                self.write(values)
        if execution.is_child and root.acts_on_entry:
            yield from self._on_entry(root, None)
        if root.initial is None:
            raise ChartError(f"{quote(root.path or root.name)} has no initial state")
        yield from self._descend(None)
        yield from self.settle()

    def pass_by(self, event: Event) -> Step:
        """For an ordinary event that is neither taken nor held."""
        if (activity := self.execution.active.on_activity) is not None:
            yield from self._call(activity, event)
        yield from self.settle()

    def react(self, fork: Fork) -> Step:
        """Act on what children have reported."""
        if fork.failures:
            failure = fork.failures.pop(0)
            if self.execution.checkpoint is not None:
                self.execution.checkpoint.seen_failures.append(failure)
            raise Fault(failure)
        if fork.is_single():
            fork.joined = True
            event = self.system_event("Returned", fork.reports[0] or EMPTY_DICT)
            if (transition := match(self.execution, event)) is not None:
                yield from self.settle(transition, event)
        else:
            self._join(fork)
            yield from self.settle()

    def settle(self, transition: Transition | None = None, event: Event | None = None) -> Step:
        """Take `transition`, if there is one, and then all that follow without a new event."""
        execution = self.execution
        if transition is not None:
            yield from self._traverse(transition, event)
        while True:
            state = execution.active
            if (state.orthogonal or state.invoke is not None) and not self._has_joined(state):
                break
            if state.transitions:
                execution.outcome = event = None
                for transition in state.automatic:
                    if applies(transition, None, execution.context):
                        break
                else:
                    if not execution.held.free_count or (found := self._take_held()) is None:
                        break
                    transition, event = found
                yield from self._traverse(transition, event)
                continue
            if execution.outcome is None:
                execution.outcome = state.outcome
            if state.on_exit is not None:
                yield from self._call(state.on_exit, None, exits=True)
            self._leave(state)
            if len(state.lineage) <= 2:
                root, execution.active = execution.scope.root, state
                if execution.is_child and root.on_exit is not None:
                    yield from self._call(root.on_exit, None, exits=True)
                execution.status = DONE
                return
            execution.history.pop(execution.active, None)
        execution.outcome = None

    def _take_held(self) -> tuple[Transition, Event] | None:
        execution = self.execution
        held = oldest_held_match(execution)
        if held is None or (transition := match(execution, held.event)) is None:
            return None
        execution.forget(held)
        if held.event.from_parent:
            self.taken = self.taken or []
            self.taken.append(held.event.id)
        self._transitions = 0  # The queue is finite, so this is no cycle.
        return transition, held.event

    # One transition

    def _traverse(self, transition: Transition, event: Event | None) -> Step:
        execution = self.execution
        self._transitions += 1
        if self._transitions > MOST_TRANSITIONS:
            raise ChartError(f"one step took over {MOST_TRANSITIONS:,} transitions: is it a cycle?")
        self.work += 1
        if self.work > EFFECTS_PER_TURN:
            yield from self.pause()
        branch = transition.otherwise
        if transition.form != "to":
            if transition.selector is not None:
                yield from self._call(transition.selector, event, selects=True)
            branch = self._branch(transition, event)
        assert branch is not None
        machine = execution.scope.machine
        if branch.target is None:
            raise ChartError(f"there is no state {quote(branch.written)}")
        written = None
        if transition.assignments or branch.assignments:
            assignments = transition.assignments + branch.assignments
            written = assigned(assignments, event, execution.context, machine.context)

        # A transition to the active state leaves nothing, but may call for new children.
        fork, target = execution.fork, machine.states[branch.target].lineage
        renews = fork and (event is None or (event.kind == "Returned" and fork.is_single()))
        self.entered = execution.active
        while (state := execution.active) not in target:
            if state.on_exit is not None:
                yield from self._call(state.on_exit, event, exits=True)
            self._leave(state)
        self.entered = None
        if written:
            self.write(written)
        if renews:
            self._leave_children()
        for state in target[: target.index(execution.active)][::-1]:
            self._enter(state)
            if state.acts_on_entry:
                yield from self._on_entry(state, event)
        if execution.active.children:
            yield from self._descend(event)

    def _branch(self, transition: Transition, event: Event | None) -> Branch:
        branch = transition.otherwise
        if transition.form == "choose":
            branch = chosen(transition, event, self.execution.context)
        elif transition.join_mode is not None:
            try:
                if join_succeeds(self.execution.context.values, transition.join_mode):
                    branch = transition.branches[0]
            except AttributeError:
                raise ChartError("join: context.region_results is not a join's results") from None
        else:
            labelled = {str(each.label): each for each in transition.branches}
            branch = labelled.get(self.result or "", branch)
        if branch is None:
            gave = quote(self.result or "") if transition.selector else "this event"
            raise ChartError(f"{transition.form} has no branch for {gave}, and no else")
        return branch

    def _descend(self, event: Event | None) -> Step:
        execution = self.execution
        states = execution.scope.machine.states
        while not (state := execution.active).orthogonal:
            child = execution.history.get(state) if state.history else None
            if child is None:
                if state.initial is None:
                    return
                child = states[state.initial]
            self._enter(child)
            if child.acts_on_entry:
                yield from self._on_entry(child, event)

    def _enter(self, state: State) -> None:
        execution = self.execution
        if execution.fork is not None:
            self._leave_children()
        execution.history[execution.active] = state
        execution.active = state

    def _on_entry(self, state: State, event: Event | None) -> Step:
        if state.on_enter is not None:
            yield from self._call(state.on_enter, event)
        if state.timeout is not None:
            delay = delay_ns(state.timeout, self.execution.context)
            self.execution.arm(state.path, self.now + delay)

    def _leave(self, state: State) -> None:
        """After its exit hook."""
        execution = self.execution
        if execution.timers:
            execution.timers.pop(state.path, None)
        if execution.fork is not None:
            self._leave_children()
        execution.active = parent = state.lineage[1]
        execution.history[parent] = state  # It may have been reached by a jump.

    # Actions

    def _call(
        self, action: Action, event: Event | None, *, selects: bool = False, exits: bool = False
    ) -> Step:
        told = event and {"id": event.id, "kind": event.kind, "data": dict(event.values)}
        request: dict[str, object] = {
            "event": told,
            "inputs": dict(action.inputs),
            "selects": selects,
        }
        if self.execution.layout.raises_errors:
            self._calls += 1
            digest = blake2b(pack((self._cause, self._calls, action.name)), digest_size=12)
            request["key"] = f"{self.execution.run.hex()}-{digest.hexdigest()}"
        args = encode(request, "event", self.execution.layout.roomy_limits)
        self.call = Call(self.execution.new_op(), action, exits)
        self.out.append(CallAction(self.call.op, action.name, args, True, action.place.line))
        yield self.call.op
        assert self.resolved is not None
        try:
            self.land(self.resolved)
        except STEP_ERRORS as error:
            raise Fault(as_fault(error).failure, fatal=exits) from None

    def land(self, resolved: Resolved) -> None:
        """Keep what the action in flight did to the context, whether or not it raised."""
        self.call = self.resolved = None
        if resolved.value is not None:
            changes = decode(resolved.value)
            self.result = changes["result"]
            if changes["set"] or changes["unset"]:
                self.write(changes["set"], changes["unset"])
        if resolved.failure is not None:
            raise Fault(resolved.failure)

    # Children

    def _has_joined(self, state: State) -> bool:
        """Start the state's children, if this entry has not, and say whether it can go on."""
        execution = self.execution
        if (fork := execution.fork) is None:
            fork, starts = open_fork(execution.layout, state, execution.next_op, execution.context)
            execution.fork = fork
            execution.next_op += fork.running
            self._after_step(starts)
            if not fork.running:
                self._join(fork)
        return fork.joined and not fork.is_single()

    def _join(self, fork: Fork) -> None:
        if fork.running:
            self._after_step(map(CancelOp, fork.unfinished()))
        fork.joined = True
        results = fork.results(self.limits)
        if results is not None:
            self.write({"region_results": results})
        elif "region_results" in self.execution.context.values:
            self.write({}, ["region_results"])

    def _leave_children(self) -> None:
        fork, self.execution.fork = self.execution.fork, None
        if fork is not None and fork.running:
            self._after_step(map(CancelOp, fork.unfinished()))

    def _after_step(self, effects: Iterable[Effect]) -> None:
        self.for_children = self.for_children or []
        self.for_children.append(effects)
