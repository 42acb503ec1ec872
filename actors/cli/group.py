"""Finds the verb, and turns whatever goes wrong into a message and an exit code."""

import os
import signal
import sys
from typing import Any, NoReturn

import click

from cuebook.actors.cli.exits import WRONG_CALL, by_signal, exit_code_for
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.verbs import control, housekeeping, running, seeing, source
from cuebook.journal.errors import CuebookError

_SECTIONS = {
    "Run": (running.run, running.host),
    "See": (seeing.ls, seeing.tree, seeing.show, seeing.history, seeing.report, seeing.replay),
    "Control": (
        control.send,
        control.cancel,
        control.terminate,
        control.suspend,
        control.resume,
        control.redrive,
    ),
    "Keep house": (housekeeping.verify, housekeeping.backup, housekeeping.purge),
    "Develop": (source.check, source.render),
}
# Verbs from packages that this one may not import. They are listed without being loaded.
_ENTRY_POINTS = "cuebook.commands"
_MOUNTED = {"Develop": [("bench", "Measure cuebook, and its peers, on this machine.")]}


class Verbs(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name) or _mounted(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, verbs in _SECTIONS.items():
            rows = [(str(verb.name), verb.get_short_help_str(limit=70)) for verb in verbs]
            with formatter.section(title):
                formatter.write_dl([(f"{n:9}", text) for n, text in rows + _MOUNTED.get(title, [])])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            _refuse(ctx, f"the verb comes first, before {error.option_name}")

    def invoke(self, ctx: click.Context) -> Any:
        terminal.prepare_streams()
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes again as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(by_signal(signal.SIGPIPE))
        except KeyboardInterrupt:
            ctx.exit(by_signal(signal.SIGINT))
        except click.UsageError as error:
            _refuse(error.ctx or ctx, error.format_message().rstrip("."))
        except CuebookError as error:
            terminal.note_lines(f"cuebook: {error}")
            ctx.exit(exit_code_for(error))
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            terminal.note(f"cuebook: {place}{error.strerror or error}")
            ctx.exit(WRONG_CALL)


def _refuse(ctx: click.Context, reason: str) -> NoReturn:
    terminal.note(f"cuebook: {reason} (see '{ctx.command_path} --help')")
    ctx.exit(WRONG_CALL)


def _mounted(name: str) -> click.Command | None:
    from importlib.metadata import entry_points

    return next((each.load() for each in entry_points(group=_ENTRY_POINTS, name=name)), None)


@click.group(
    "cuebook",
    cls=Verbs,
    commands=[verb for verbs in _SECTIONS.values() for verb in verbs],
    subcommand_metavar="VERB [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="cuebook")
def main() -> None:
    """Run durable workflows and statecharts, and look inside their store.

    Results go to stdout, and all else to stderr. The exit code is 0 for success, 1 for a failed
    run or check, and 2 for a wrong call.

    \b
    Example:
      cuebook run pay.star --key pay-A1 --kwarg cents=1200 --module shop.py
      cuebook tree pay-A1
    """
