"""The verbs that read a store. They run no action, and work beside its owner."""

from pathlib import Path

import click

from cuebook.actors.cli.exits import FAILED
from cuebook.actors.cli.verbs import options

_STATUSES = ("RUNNING", "SUSPENDED", "CANCELLING", "DONE", "FAILED", "CANCELLED", "TIMED_OUT")


@click.command()
@click.option(
    "--status",
    "statuses",
    type=click.Choice(_STATUSES, case_sensitive=False),
    multiple=True,
    help="Only these statuses.",
)
@click.option("--namespace", "-n", metavar="NAME", help="Only this namespace. By default, all.")
@click.option(
    "--annotation", "annotations", type=options.PAIR, multiple=True, help="Only runs with it."
)
@click.option("--limit", type=click.IntRange(1), default=1000, show_default=True, help="How many.")
@click.option("--all", "everything", is_flag=True, help="Lift the limit.")
@options.of_a_store
def ls(
    statuses: tuple[str, ...],
    namespace: str | None,
    annotations: tuple[tuple[str, str], ...],
    limit: int,
    everything: bool,
    store: Path,
    as_json: bool,
) -> None:
    """List the runs in a store, in start order.

    \b
    Example:
      cuebook ls --status failed --annotation team=billing
    """
    from cuebook.actors.cli.inspection.shards import all_roots, reading
    from cuebook.actors.cli.views.listing import print_listing

    with reading(store) as readers:
        roots = all_roots(readers, statuses or None, namespace, dict(annotations))
        print_listing(roots, None if everything else limit, as_json)


@click.command()
@click.argument("key", required=False)
@click.option(
    "--width",
    type=click.IntRange(1),
    help="Fold a fan-out of more children than this. By default 20, or 1000 with --json.",
)
@click.option("--all", "everything", is_flag=True, help="Fold no fan-out.")
@options.namespace
@options.of_a_store
def tree(
    key: str | None, width: int | None, everything: bool, namespace: str, store: Path, as_json: bool
) -> None:
    """Show a supervision tree, with wide fan-outs folded into counts.

    A fold still lists a few children: those that failed and those still running come first. With
    no key, it shows the store's first trees.

    \b
    Example:
      cuebook tree deploy-42
    """
    from cuebook.actors.cli.inspection.family import read_family
    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.views.tree import print_forest, print_tree

    width = None if everything else width or (1000 if as_json else 20)
    with reading(store, namespace, key) as readers:
        if key is None:
            print_forest(readers, width, as_json)
        else:
            (reader,) = readers
            print_tree(read_family(reader, [reader.find(namespace, key)], width)[0], as_json)


@click.command()
@click.option("--tokens", is_flag=True, help="Also show its token, and its channels' tokens.")
@options.of_an_actor
def show(key: str, tokens: bool, namespace: str, store: Path, as_json: bool) -> None:
    """Show one actor: its state, its deadline and what it waits for.

    \b
    Example:
      cuebook show pay-A1
    """
    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.inspection.state import read_state
    from cuebook.actors.cli.views.state import print_state

    with reading(store, namespace, key) as (reader,):
        print_state(read_state(reader, namespace, key, with_tokens=tokens), as_json)


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the actor ends.")
@click.option(
    "--from",
    "first",
    type=click.IntRange(0),
    metavar="N",
    help="Start at message N. By default, at the start of the present run.",
)
@click.option("--full", is_flag=True, help="Do not shorten long values.")
@options.of_an_actor
def history(
    key: str,
    follow: bool,
    first: int | None,
    full: bool,
    namespace: str,
    store: Path,
    as_json: bool,
) -> None:
    """Print an actor's messages, each with its effects.

    With --json it prints a list, or with --follow one object a line.

    \b
    Example:
      cuebook history pay-A1 --follow
    """
    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.output.terminal import pause
    from cuebook.actors.cli.views.history import print_history

    with reading(store, namespace, key) as (reader,):
        head = reader.find(namespace, key)
        first = head.run_position if first is None else first
        entries = reader.follow(head, first, pause) if follow else reader.entries(head, first)
        print_history(entries, live=follow, full=full, as_json=as_json)


@click.command()
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Where to write it; - is stdout. By default, a file named after the key.",
)
@options.of_an_actor
def report(key: str, output: str | None, namespace: str, store: Path, as_json: bool) -> None:
    """Write a tree's timeline as one self-contained HTML file.

    \b
    Example:
      cuebook report deploy-42 -o deploy-42.html
    """
    if output == "-" and as_json:
        raise click.UsageError("the page and the JSON cannot both go to stdout")

    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.inspection.timeline import read_timeline
    from cuebook.actors.cli.views.report import write_report

    with reading(store, namespace, key) as (reader,):
        timeline = read_timeline(reader, reader.find(namespace, key))
    write_report(timeline, output, as_json)


@click.command()
@click.argument("key", required=False)
@click.option("--to", type=click.IntRange(0), metavar="N", help="Show the state after message N.")
@click.option("--against", type=options.FILE, help="Use this code in place of the pinned code.")
@click.option(
    "--name",
    metavar="NAME",
    help="With --against: the recorded script or machine that the file replaces.",
)
@options.modules
@options.namespace
@options.of_a_store
def replay(
    key: str | None,
    to: int | None,
    against: Path | None,
    name: str | None,
    modules: tuple[str, ...],
    namespace: str,
    store: Path,
    as_json: bool,
) -> None:
    """Rebuild actors from the journal, and check every effect.

    It replays KEY and its descendants, or with no key the whole store. It needs neither the
    application's Python nor the secret key. The exit code is 1 if any history differs.

    \b
    Examples:
      cuebook replay pay-A1 --to 3
      cuebook replay --against pay.star
    """
    if to is not None and key is None:
        raise click.UsageError("--to needs a KEY")
    if against is None and (name or modules):
        raise click.UsageError("--name and --module need --against")

    from cuebook.actors.cli.inspection.new_code import NewCode
    from cuebook.actors.cli.inspection.replaying import Replayer
    from cuebook.actors.cli.inspection.shards import reading
    from cuebook.actors.cli.sources.application import load_application
    from cuebook.actors.cli.views.replay import print_checks, print_moment

    with reading(store, namespace, key) as readers:
        head = None if key is None else readers[0].find(namespace, key)
        application = load_application(modules)
        new_code = NewCode(readers, against, application, name, head) if against else None
        replayers = [Replayer(reader, new_code) for reader in readers]
        if head is not None and to is not None:
            agreed = print_moment(replayers[0].stop_at(head, to), new_code, as_json)
        else:
            total = sum(reader.actor_count() for reader in readers) if head is None else None
            checks = (check for replayer in replayers for check in replayer.check_all(head))
            agreed = print_checks(checks, total, new_code, as_json)
    if not agreed:
        raise SystemExit(FAILED)
