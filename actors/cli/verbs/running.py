"""The verbs that own a store and run its work."""

from pathlib import Path
from typing import Any

import click

from cuebook.actors.cli.verbs import options


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--key", metavar="KEY", help="Names the run. The same key again resumes it.")
@click.option("--arg", "args", type=options.JSON, multiple=True, help="An argument for main.")
@click.option(
    "--kwarg",
    "kwargs",
    type=options.JSON_PAIR,
    multiple=True,
    help="A keyword argument for main, or a key of a chart's context.",
)
@click.option(
    "--secret",
    "secrets",
    type=options.PAIR,
    metavar="NAME=ENVVAR",
    multiple=True,
    help="As --kwarg, for a sensitive string read from the environment.",
)
@click.option(
    "--channel",
    "channels",
    metavar="NAME",
    multiple=True,
    help="Pass main a channel as the keyword argument NAME.",
)
@click.option(
    "--event", "-e", "events", type=options.EVENT, multiple=True, help="Send a chart an event."
)
@options.machine
@click.option("--wait", is_flag=True, help="Stay for a chart's events, and for detached children.")
@click.option("--timeout", type=options.DURATION, help="The run's deadline, such as 90s or 2h.")
@click.option("--annotation", "annotations", type=options.PAIR, multiple=True, help="Label it.")
@options.modules
@options.registered
@options.namespace
@options.of_a_store
def run(store: Path, as_json: bool, wait: bool, **request: Any) -> None:
    """Run a .star or .stm file, or resume the run that has its key.

    The result goes to stdout. What the script prints, and what the run waits for, go to stderr.
    A chart runs until it ends, or until only an event can move it.

    \b
    Examples:
      cuebook run pay.star --key pay-A1 --kwarg cents=1200 --module shop.py
      cuebook run order.stm --key order-7 -e 'Paid:{"cents": 1200}' -e Shipped
    """
    from cuebook.actors.cli.hosting.run import run_file
    from cuebook.actors.cli.hosting.starting import StartRequest

    raise SystemExit(run_file(store, StartRequest(**request), wait=wait, as_json=as_json))


@click.command()
@options.modules
@options.registered
@click.option(
    "--app",
    metavar="PKG:FACTORY",
    help="A function that is given the store's path and returns an ActorSystem.",
)
@click.option(
    "--retention", type=options.AGE, help="Purge trees this long after they end, such as 30d."
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    show_default=True,
    help="The least severe events to log on stderr.",
)
@options.of_a_store
def host(**settings: Any) -> None:
    """Own a store and run its work until stopped.

    Other processes reach it with ActorSystem.connect and the control verbs. SIGTERM and Ctrl-C
    stop it cleanly.

    \b
    Examples:
      cuebook host --module shop.py --register order.stm
      cuebook host --app shop.engine:open_system --store /var/lib/shop
    """
    from cuebook.actors.cli.hosting.host import host_store

    host_store(**settings)
