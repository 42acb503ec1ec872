"""A machine pinned with all that its runs depend on."""

from dataclasses import asdict

from cuebook.dsl import pinning
from cuebook.dsl.chart.behaviour import ChartBehaviour
from cuebook.dsl.chart.layout import Layout
from cuebook.dsl.definition import Definition
from cuebook.dsl.errors import EventError
from cuebook.dsl.schema import check_event, initial_context
from cuebook.journal.behaviour import Behaviour
from cuebook.journal.codec import EMPTY_DICT, Packed, decode
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import CHART
from cuebook.journal.packing import pack, unpack


def pin(definition: Definition, limits: Limits, *, raises_errors: bool = False) -> bytes:
    """With `raises_errors`, an unhandled error drops its step instead of failing the chart."""
    return pack((pinning.pin(definition), asdict(limits), raises_errors))


def load(code: bytes) -> "ChartProgram":
    pinned, limits, raises_errors = unpack(code)
    return ChartProgram(Layout(pinning.unpin(pinned), Limits(**limits), raises_errors))


class ChartProgram:
    language = CHART

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.definition = layout.main
        self.name = layout.main.id

    def behaviour(self, snapshot: bytes | None = None) -> Behaviour:
        layout = self._layout
        return (
            ChartBehaviour(layout) if snapshot is None else ChartBehaviour.restore(layout, snapshot)
        )

    def machine_at(self, entry: str) -> Definition:
        """The machine that an actor at `entry` runs, or runs a region of."""
        return self._layout.by_entry[entry].machine

    def check_start(self, args: Packed, kwargs: Packed) -> None:
        if self.definition.context:
            initial_context(self.definition, decode(kwargs))

    def check_signal(self, entry: str, kind: str, data: Packed) -> None:
        values = {} if data == EMPTY_DICT else decode(data)
        if not isinstance(values, dict):
            raise EventError(f"event {kind!r}: for data: got {type(values).__name__}, want a dict")
        check_event(self.machine_at(entry), kind, values)
