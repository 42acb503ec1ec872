"""The children of one entry to a state: its regions, its invoked machine, or its fan-out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from cuebook.dsl.chart.data import Context
from cuebook.dsl.chart.errors import VALUE_ERRORS, ChartError
from cuebook.dsl.chart.layout import Layout
from cuebook.dsl.definition import State
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, NONE, Packed, decode, encode
from cuebook.journal.effects import StartChild
from cuebook.journal.limits import Limits, over_limit
from cuebook.journal.messages import Resolved
from cuebook.journal.outcomes import CHART, WORKFLOW, Failure, failure_from
from cuebook.journal.packing import Mutable, often_set

TOOK = "~took"
"""Last in a region's report: whether it ended by taking the present broadcast, and so sends no
other answer."""
REPORT_THAT_TOOK = encode({TOOK: True})[1:]
"""How such a report ends."""

_FAILED_REPORT = encode({"outcome": "failed"})


@often_set
class Fork(Mutable):
    """Its children have consecutive ops, which no other entry shares."""

    state: State
    first_op: int
    reports: list[Packed | None]
    running: int
    starting: set[int] = set()
    """Regions that have not been heard from."""
    size: int = 0
    """Bytes of reports."""
    failures: list[Failure] = []
    """Of children. The parent has yet to see them."""
    tripped: bool = False
    """A report has met `cancel_on_failure`."""
    joined: bool = False
    """Or, for a single `invoke`, `Returned` has been delivered."""
    pinged: bool = False
    handled: dict[str, Sequence[int]] = {}
    """For a broadcast that was refused in the end: the regions that had taken it."""

    def is_single(self) -> bool:
        state = self.state
        return not state.orthogonal and state.invoke is not None and state.invoke.element is None

    def has_news(self) -> bool:
        """Whether the parent has something to act on."""
        return bool(self.failures) or (not self.joined and (self.tripped or not self.running))

    def unfinished(self) -> list[int]:
        if self.joined:
            return []
        return [op for op, report in enumerate(self.reports, self.first_op) if report is None]

    def awaits(self, op: int) -> bool:
        index, reports = op - self.first_op, self.reports
        return not self.joined and 0 <= index < len(reports) and reports[index] is None

    def record(self, resolved: Resolved, limits: Limits) -> None:
        op, report, failure = resolved.op, resolved.value, resolved.failure
        if resolved.language == WORKFLOW:
            report = _workflow_report(resolved, limits)
        elif failure is not None or report is None:
            report = _FAILED_REPORT
            self.failures += [failure] if failure else []
        if self.state.cancel_on_failure and self.state.orthogonal:
            self.tripped |= decode(report)["outcome"] not in ("success", None)
        self.size += len(report)
        # Past the limit the join is bound to fail, so nothing more is kept for it.
        self.reports[op - self.first_op] = (
            report if self.size <= limits.value_bytes else _FAILED_REPORT
        )
        self.running -= 1
        self.starting.discard(op)

    def results(self, limits: Limits) -> dict[str, Any] | None:
        """`region_results`, or `None` if no child gave an outcome or a key."""
        if self.size > limits.value_bytes:
            raise over_limit("region_results", self.size, "value_bytes", limits.value_bytes)
        state, results, any_given = self.state, {}, False
        for index, report in enumerate(self.reports):
            result = {"outcome": None} if report is None else decode(report)
            result.pop(TOOK, None)
            any_given = any_given or len(result) > 1 or result["outcome"] is not None
            results[state.children[index] if state.orthogonal else f"{state.path}:{index}"] = result
        return results if any_given else None

    def dump(self) -> object:
        counts = self.running, self.size, self.tripped, self.joined, self.pinged
        lists = self.reports, self.failures, sorted(self.starting), self.handled
        return self.state.path, self.first_op, counts, lists

    @classmethod
    def restore(cls, states: Mapping[str, State], row: Any) -> Self:
        path, first_op, counts, (reports, failures, starting, handled) = row
        fork = cls(states[path], first_op, list(reports), 0)
        fork.running, fork.size, fork.tripped, fork.joined, fork.pinged = counts
        fork.starting, fork.handled = set(starting), handled
        fork.failures = [Failure(*failure) for failure in failures]
        return fork


def open_fork(
    layout: Layout, state: State, first_op: int, context: Context
) -> tuple[Fork, Iterator[StartChild]]:
    """The starts are made one by one as they are asked for, since there may be very many."""
    invoke, limits = state.invoke, layout.limits
    if state.orthogonal or invoke is None:
        packed, line = _passed(state, context, limits), state.place.line
        starts = [
            StartChild(op, "same", "", CHART, region.entry, EMPTY_LIST, packed, line=line)
            for op, region in enumerate(layout.regions[state], first_op)
        ]
        ops = range(first_op, first_op + len(starts))
        return Fork(state, first_op, [None] * len(ops), len(ops), set(ops)), iter(starts)
    if (machine := layout.main.machines.get(invoke.machine)) is not None:
        code = "same", "", CHART, layout.by_root[machine.root].entry
    else:
        code = "name", invoke.machine, "", ""
    start = StartChild(first_op, *code, EMPTY_LIST, EMPTY_DICT, line=invoke.place.line)
    if invoke.collection is None:
        start = replace(start, kwargs=_passed(state, context, limits))
        return Fork(state, first_op, [None], 1), iter([start])
    elements = context.values.get(invoke.collection, ())
    if not isinstance(elements, list | tuple):
        raise ChartError(
            f"invoke for {invoke.element} in {invoke.collection}: "
            f"got {type(elements).__name__}, want a list"
        )
    fork = Fork(state, first_op, [None] * len(elements), len(elements))
    return fork, _fan_out(fork, start, elements, context.values, limits)


def _passed(state: State, context: Context, limits: Limits) -> Packed:
    if not state.passes:
        return EMPTY_DICT
    values = context.values
    passed = {key: values[source] for key, source in state.passes.items() if source in values}
    return encode(passed, "with", limits)


def _fan_out(
    fork: Fork,
    start: StartChild,
    elements: Sequence[object],
    values: Mapping[str, Any],
    limits: Limits,
) -> Iterator[StartChild]:
    passes, name = fork.state.passes, fork.state.invoke and fork.state.invoke.element
    for op, element in enumerate(elements, fork.first_op):
        passed = {
            key: element if source == name else values.get(source) for key, source in passes.items()
        }
        try:
            yield replace(start, op=op, kwargs=encode(passed, "with", limits))
        except VALUE_ERRORS as error:
            fork.record(Resolved(op, None, failure_from(error)), limits)


def _workflow_report(resolved: Resolved, limits: Limits) -> Packed:
    failure = resolved.failure
    if failure is None:
        try:
            result = decode(resolved.value or NONE)
            return encode({"outcome": "success", "result": result}, "report", limits)
        except VALUE_ERRORS as error:
            failure = failure_from(error)
    return encode({"outcome": "failed", "error": failure.message[:8192]})
