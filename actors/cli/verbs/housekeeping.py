"""The verbs that look after a store as a whole."""

from pathlib import Path

import click

from cuebook.actors.cli.exits import FAILED
from cuebook.actors.cli.verbs import options


@click.command()
@options.of_a_store
def verify(store: Path, as_json: bool) -> None:
    """Check every record's checksum, and every link between records.

    It goes on past damage, and names each actor that is affected. The exit code is 1 if it finds
    any.

    \b
    Example:
      cuebook verify --store /var/lib/shop
    """
    from cuebook.actors.cli.views.housekeeping import print_verification

    if not print_verification(store, as_json):
        raise SystemExit(FAILED)


@click.command()
@click.argument("destination", type=options.DIRECTORY, metavar="DESTINATION")
@options.of_a_store
def backup(destination: Path, store: Path, as_json: bool) -> None:
    """Copy a store, live or not, to a new directory.

    The copy is a store as of one commit. It includes the secret key file, if the store has one.

    \b
    Example:
      cuebook backup /backups/shop-monday --store /var/lib/shop
    """
    from cuebook.actors.cli.inspection.backup import back_up
    from cuebook.actors.cli.views.housekeeping import print_backup

    print_backup(back_up(store, destination), as_json)


@click.command()
@click.argument("key", required=False)
@click.option("--older-than", type=options.AGE, help="Every tree that ended this long ago.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
@options.namespace
@options.of_a_store
def purge(
    key: str | None,
    older_than: float | None,
    dry_run: bool,
    namespace: str,
    store: Path,
    as_json: bool,
) -> None:
    """Delete ended trees: one by its key, or all past an age.

    A tree goes whole, and only once its detached members have ended too.

    \b
    Examples:
      cuebook purge --older-than 30d --dry-run
      cuebook purge pay-A1
    """
    from cuebook.actors.cli.hosting.purge import purge_older, purge_tree

    if key is not None and older_than is None:
        purge_tree(store, namespace, key, dry_run=dry_run, as_json=as_json)
    elif key is not None or older_than is None:
        raise click.UsageError("give either a KEY or --older-than")
    elif click.get_current_context().get_parameter_source("namespace") is not _DEFAULT:
        raise click.UsageError("--older-than covers every namespace, so it takes no --namespace")
    else:
        purge_older(store, older_than, dry_run=dry_run, as_json=as_json)


_DEFAULT = click.core.ParameterSource.DEFAULT
