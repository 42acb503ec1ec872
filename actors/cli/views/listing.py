"""`cuebook ls`."""

from collections.abc import Iterator
from itertools import islice

from rich.cells import cell_len

from cuebook.actors.api.info import Info
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.values import time_text
from cuebook.actors.cli.views.actors import outline, situation, status_label
from cuebook.actors.kernel.requests import Summary

_HEADINGS = ("KEY", "NAMESPACE", "NAME", "STARTED")
_ROWS_ALIGNED_TOGETHER = 1000
_WIDEST_COLUMN = 40
_STATUS_WIDTH = 12


def print_listing(roots: Iterator[Summary], limit: int | None, as_json: bool) -> None:
    shown = map(Info, islice(roots, limit))
    if as_json:
        terminal.say_json_list(map(outline, shown))
    else:
        _print_table(shown)
    if next(roots, None) is not None:
        terminal.note(f"These are the first {limit:,}. Filter them, or use --limit or --all.")


def _print_table(infos: Iterator[Info]) -> None:
    widths: list[int] = []
    while page := list(islice(infos, _ROWS_ALIGNED_TOGETHER)):
        rows = [_cells(info) for info in page]
        if not widths:
            columns = zip(_HEADINGS, *rows, strict=True)
            widths = [min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in columns]
            key, *others = _padded(_HEADINGS, widths)
            terminal.say(key, "STATUS".ljust(_STATUS_WIDTH), *others, "STATE")
        for info, row in zip(page, rows, strict=True):
            key, *others = _padded(row, widths)
            terminal.say(key, status_label(info.status, _STATUS_WIDTH), *others, situation(info))
    if not widths:
        terminal.note("No run matches.")


def _cells(info: Info) -> tuple[str, ...]:
    return *map(terminal.plain, (info.key, info.namespace, info.name)), time_text(info.started)


def _padded(cells: tuple[str, ...], widths: list[int]) -> list[str]:
    """A long key is never cut, since people copy it."""
    return [
        cell + " " * (max(width - cell_len(cell), 0) + 2)
        for cell, width in zip(cells, widths, strict=True)
    ]
