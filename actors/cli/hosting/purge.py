"""`cuebook purge`."""

from pathlib import Path

from cuebook.actors.cli.hosting.control import controlling
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.inspection.shards import all_shards, shard_of
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.values import counted
from cuebook.actors.kernel.purging import check_purgeable


def purge_tree(store: Path, namespace: str, key: str, *, dry_run: bool, as_json: bool) -> None:
    store = shard_of(store, namespace, key)
    with Reader(store) as reader, reader.snapshot():
        check_purgeable(reader.tables, reader.queries.find(namespace, key))
    if not dry_run:
        with controlling(store) as control:
            control.system.get(key, namespace=namespace).purge()
    _print(1, dry_run, as_json)


def purge_older(store: Path, age_s: float, *, dry_run: bool, as_json: bool) -> None:
    trees = 0
    for shard in all_shards(store):
        with controlling(shard) as control:
            trees += control.system.purge(age_s, dry_run=dry_run)
    _print(trees, dry_run, as_json)


def _print(trees: int, dry_run: bool, as_json: bool) -> None:
    if as_json:
        terminal.say_json({"trees": trees, "dry_run": dry_run})
    else:
        terminal.say(f"{'Would purge' if dry_run else 'Purged'} {counted(trees, 'tree')}.")
