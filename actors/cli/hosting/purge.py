"""`cuebook purge`. A dry run only reads."""

import time
from pathlib import Path

from cuebook.actors.cli.hosting.control import controlling
from cuebook.actors.cli.inspection.shards import all_shards, reading, shard_of
from cuebook.actors.cli.views.housekeeping import print_purge, print_purge_plan
from cuebook.actors.kernel.purging import check_purgeable


def purge_tree(store: Path, namespace: str, key: str, *, dry_run: bool, as_json: bool) -> None:
    with reading(store, namespace, key) as (reader,), reader.snapshot():
        root = reader.queries.find(namespace, key)
        check_purgeable(reader.tables, root)
    if dry_run:
        print_purge_plan([root], as_json)
        return
    with controlling(shard_of(store, namespace, key)) as control:
        control.system.get(key, namespace=namespace).purge()
    print_purge(1, as_json)


def purge_older(store: Path, age_s: float, *, dry_run: bool, as_json: bool) -> None:
    if dry_run:
        cutoff = time.time_ns() - round(age_s * 1e9)
        with reading(store) as readers:
            roots = (root for reader in readers for root in reader.roots_over_by(cutoff))
            print_purge_plan(roots, as_json)
        return
    trees = 0
    for shard in all_shards(store):
        with controlling(shard) as control:
            trees += control.system.purge(age_s)
    print_purge(trees, as_json)
