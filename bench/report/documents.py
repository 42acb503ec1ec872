"""A report as text for a terminal, as Markdown, and as data for JSON."""

import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from cuebook.bench.report.model import Column, Report, Row, Table
from cuebook.bench.trials import Measurement


def as_text(report: Report) -> str:
    return _document(report, _text_table)


def as_markdown(report: Report) -> str:
    return _document(report, _markdown_table)


def as_data(report: Report) -> dict[str, Any]:
    suites = {
        section.suite: {
            "rounds": section.rounds,
            "tables": {table.name: table.rows for table in section.findings.tables},
            "trials": [_trial_data(measurement) for measurement in section.measurements],
        }
        for section in report.sections
    }
    return {"ok": report.is_sound, "machine": report.machine, "size": report.size, "suites": suites}


def conditions(report: Report) -> str:
    machine = report.machine
    rounds = ", ".join(f"{each.rounds} of {each.suite}" for each in report.sections)
    size = "" if report.size == 1 else f" Every size is {report.size:g} times the stated one."
    return (
        f"{machine['cores']} cores of {machine['processor']}, {machine['system']}, Python "
        f"{machine['python']}, a sync in {machine['sync_s'] * 1e6:,.0f} µs. Rounds: {rounds}.{size}"
    )


def _document(report: Report, write_table: Callable[[Table], Iterator[str]]) -> str:
    tables = [table for section in report.sections for table in section.findings.tables]
    return "\n\n".join(
        [*("\n".join(write_table(table)) for table in tables if table.rows), conditions(report)]
    )


def _text_table(table: Table) -> Iterator[str]:
    headings, *rows = _aligned(table, lambda cell: " ".join(cell.split()))
    yield from (table.title, "")
    for cells in (headings, ["-" * len(heading) for heading in headings], *rows):
        yield "  ".join(cells).rstrip()
    if table.notes:
        yield ""
    for note in table.notes:
        yield textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")


def _markdown_table(table: Table) -> Iterator[str]:
    headings, *rows = _aligned(table, _markdown_text)
    rule = [
        "-" * (len(heading) - 1) + (":" if column.show else "-")
        for heading, column in zip(headings, table.columns, strict=True)
    ]
    yield from (f"### {table.title}", "")
    for cells in (headings, rule, *rows):
        yield f"| {' | '.join(cells)} |"
    if table.notes:
        yield ""
    for note in table.notes:
        yield f"- {_markdown_text(note)}"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\|<\[*]", r"\\\g<0>", " ".join(text.split()))


def _aligned(table: Table, escape: Callable[[str], str]) -> list[tuple[str, ...]]:
    """The headings and then each row, as cells that are padded to their column's width."""
    columns = []
    for column in table.columns:
        cells = [column.heading, *(escape(_cell(column, row)) for row in table.rows)]
        pad, width = str.rjust if column.show else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return list(zip(*columns, strict=True))


def _cell(column: Column, row: Row) -> str:
    value = row.get(column.key)
    return "" if value is None else (column.show or str)(value)


def _trial_data(measurement: Measurement) -> dict[str, Any]:
    return {
        "trial": measurement.trial.function.__name__,
        **measurement.trial.arguments,
        "status": measurement.status,
        "reason": measurement.reason or None,
        "rounds": measurement.rounds,
    }
