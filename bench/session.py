"""One run of the harness, from the names on the command line to a report."""

import json
import signal
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import click

from cuebook.bench.engines.catalogue import PEERS
from cuebook.bench.machine import describe_machine
from cuebook.bench.report.chart import as_svg
from cuebook.bench.report.documents import as_data, as_markdown
from cuebook.bench.report.model import Report, Section
from cuebook.bench.suites.catalogue import SUITES
from cuebook.bench.suites.interfaces import INTERFACES
from cuebook.bench.suites.selection import Selection
from cuebook.bench.trials import run_rounds

_LARGEST_SIZE = 100


class Session:
    """Making one checks the request, and runs nothing."""

    def __init__(
        self,
        *,
        suites: Sequence[str],
        workloads: Sequence[str],
        peers: Sequence[str],
        interfaces: Sequence[str],
        rounds: int | None,
        size: float,
        scratch: Path,
    ) -> None:
        if not 0 < size <= _LARGEST_SIZE:
            raise click.UsageError(f"--size: got {size:g}, want above 0 and up to {_LARGEST_SIZE}")
        if not scratch.is_dir():
            raise click.UsageError(f"--scratch: {scratch} is not a directory")
        _known("--suite", suites, [*SUITES, "all"])
        offered = list(SUITES) if "all" in suites or not suites else suites
        selection = Selection(
            size,
            _known("--workload", workloads, (w for s in offered for w in SUITES[s].workloads)),
            _known("--peer", peers, [*(peer.name for peer in PEERS), "none"]),
            _known("--interface", interfaces, INTERFACES),
        )
        names = offered if suites else _implied_suites(workloads, interfaces)
        self._plans = {name: trials for name in names if (trials := SUITES[name].plan(selection))}
        if not self._plans:
            raise click.UsageError("these options select no trial")
        self._rounds, self._size, self._scratch = rounds, size, scratch

    def run(self, announce: Callable[[str], None]) -> Report:
        # As an exception, so that the running trial and its servers are stopped too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        machine, sections = describe_machine(self._scratch), []
        for name, trials in self._plans.items():
            rounds = self._rounds or SUITES[name].rounds
            measurements = run_rounds(trials, rounds, self._scratch, announce)
            sections.append(Section(name, rounds, measurements, SUITES[name].report(measurements)))
        return Report(machine, self._size, sections)


def save(report: Report, directory: Path) -> None:
    files = {
        "bench.json": json.dumps(as_data(report), indent=1) + "\n",
        "bench.md": as_markdown(report) + "\n",
        "bench.svg": as_svg(report),
    }
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")


def _implied_suites(workloads: Sequence[str], interfaces: Sequence[str]) -> list[str]:
    """The first suite that has each workload."""
    if not workloads:
        return ["wide" if interfaces else "peers"]
    return [next(name for name in SUITES if each in SUITES[name].workloads) for each in workloads]


def _known(option: str, names: Sequence[str], choices: Iterable[str]) -> Collection[str] | None:
    known = dict.fromkeys(choices)
    for name in names:
        if name not in known:
            raise click.UsageError(f"{option}: got {name!r}, want one of {', '.join(known)}")
    return names or None
