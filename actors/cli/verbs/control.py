"""The verbs that steer an actor, through the store's owner or, with none up, as a brief one."""

from typing import Any

import click

from cuebook.actors.cli.verbs import options


@click.command()
@options.of_an_actor
@click.argument("message", type=options.EVENT, metavar="NAME[:JSON]")
@click.argument("value", type=options.JSON, required=False, metavar="[JSON]")
@click.option("--id", "send_id", metavar="ID", help="A second send with this id changes nothing.")
def send(message: tuple[str, Any], value: Any, send_id: str | None, **target: Any) -> None:
    """Send a chart an event, or a workflow's channel a value.

    NAME is the kind of event, or the name of the channel.

    \b
    Examples:
      cuebook send order-7 Paid '{"cents": 1200}'
      cuebook send deploy-42 approval true --id ticket-981
    """
    name, inline = message
    if inline is not None and value is not None:
        raise click.UsageError("give the JSON once: after the colon, or after NAME")

    from cuebook.actors.cli.hosting.control import send_to

    send_to(name, value if inline is None else inline, send_id, **target)


@click.command()
@click.option("--reason", metavar="TEXT", help="Why. It is recorded, and shown in the error.")
@options.of_an_actor
def cancel(reason: str | None, **target: Any) -> None:
    """Abort an actor and its bound descendants, with their cleanup.

    \b
    Example:
      cuebook cancel deploy-42 --reason 'wrong branch'
    """
    from cuebook.actors.cli.hosting.control import command

    command(lambda handle: handle.cancel(reason), **target)


@click.command()
@options.of_an_actor
def terminate(**target: Any) -> None:
    """End an actor and its bound descendants now, with no cleanup.

    \b
    Example:
      cuebook terminate deploy-42
    """
    from cuebook.actors.cli.hosting.control import command

    command(lambda handle: handle.terminate(), **target)


@click.command()
@options.of_an_actor
def suspend(**target: Any) -> None:
    """Hold the mail and timers of an actor and its bound descendants.

    Deadlines stay as they are.

    \b
    Example:
      cuebook suspend deploy-42
    """
    from cuebook.actors.cli.hosting.control import command

    command(lambda handle: handle.suspend(), **target)


@click.command()
@options.of_an_actor
def resume(**target: Any) -> None:
    """Let a suspended actor and its bound descendants go on.

    \b
    Example:
      cuebook resume deploy-42
    """
    from cuebook.actors.cli.hosting.control import command

    command(lambda handle: handle.resume(), **target)


@click.command()
@options.of_an_actor
@click.argument("state", required=False)
def redrive(state: str | None, **target: Any) -> None:
    """Try parked actions again, or start a failed chart again.

    A chart goes on at the leaf STATE, or else where it failed.

    \b
    Examples:
      cuebook redrive pay-A1
      cuebook redrive order-7 Shipping.Packing
    """
    from cuebook.actors.cli.hosting.control import command

    command(lambda handle: handle.redrive(state), **target)
