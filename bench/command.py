"""`cuebook bench`. The suites are imported only to run them, so that `--help` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cuebook.actors.cli.exits import FAILED
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.verbs import options


def _names(flag: str, short: str, name: str, text: str) -> Callable[[options.F], options.F]:
    return click.option(flag, short, name, multiple=True, metavar="NAME", help=text)


@click.command()
@_names("--suite", "-s", "suites", "peers (the default), scale, wide, ray or all.")
@_names("--workload", "-w", "workloads", "Only this workload, case or feature, from any suite.")
@_names("--peer", "-p", "peers", "Only this peer; or none, for cuebook alone.")
@_names("--interface", "-i", "interfaces", "Only this interface, in the wide suite.")
@click.option(
    "--rounds",
    type=click.IntRange(1),
    metavar="N",
    help="How often each trial runs. By default 3, and 1 for scale and wide.",
)
@click.option(
    "--size", type=float, default=1.0, metavar="FACTOR", help="Multiply every size, say by 0.1."
)
@click.option(
    "--scratch",
    type=options.DIRECTORY,
    # Unlike /tmp, it is on a disk by convention, so that a sync is a real one.
    default="/var/tmp",
    show_default=True,
    help="Where the trials keep their data: on the disk to be measured.",
)
@click.option(
    "--output",
    "-o",
    type=options.DIRECTORY,
    help="Also write bench.json, bench.md and bench.svg here.",
)
@click.option("--markdown", is_flag=True, help="Write the tables as Markdown.")
@options.as_json
def bench(output: Path | None, markdown: bool, as_json: bool, **request: Any) -> None:
    """Measure cuebook, and its peers, on this machine.

    Each trial runs in its own process, with a store of its own, and its results are checked. The
    exit code is 1 if a trial fails or gives a wrong result. A missing peer or a missed target is
    only reported. Options that take a NAME can be repeated.

    \b
    Examples:
      cuebook bench
      cuebook bench --workload children --peer none --rounds 5
      cuebook bench --suite scale --size 0.1 --output results
    """
    from cuebook.bench.report import documents
    from cuebook.bench.session import Session, save

    if markdown and as_json:
        raise click.UsageError("give either --markdown or --json")
    session = Session(**request)
    if output is not None:
        output.mkdir(parents=True, exist_ok=True)  # A bad path is better found before the run.
    report = session.run(terminal.note_lines)
    if output is not None:
        save(report, output)
    if as_json:
        terminal.say_json(documents.as_data(report))
    else:
        terminal.say_lines((documents.as_markdown if markdown else documents.as_text)(report))
    if not report.is_sound:
        raise SystemExit(FAILED)
