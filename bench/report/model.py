"""What a suite reports. Values stay numbers until they are shown."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cuebook.bench.trials import Measurement

Row = dict[str, Any]


class Column(NamedTuple):
    key: str
    heading: str
    show: Callable[[Any], str] | None = None
    """For a column of numbers, which is aligned to the right."""


class Table(NamedTuple):
    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()


class Bar(NamedTuple):
    label: str
    values: Sequence[float]
    """One for each round. With none, only the label and text are drawn."""
    text: str
    stands_out: bool = False


class Panel(NamedTuple):
    """Bars on one scale."""

    title: str
    bars: Sequence[Bar]


class Findings(NamedTuple):
    tables: Sequence[Table]
    panels: Sequence[Panel]


class Section(NamedTuple):
    suite: str
    rounds: int
    measurements: Sequence[Measurement]
    findings: Findings


class Report(NamedTuple):
    machine: dict[str, Any]
    size: float
    sections: Sequence[Section]

    @property
    def is_sound(self) -> bool:
        """No trial failed or gave a wrong result."""
        statuses = {each.status for section in self.sections for each in section.measurements}
        return not statuses & {"wrong", "failed"}


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None
