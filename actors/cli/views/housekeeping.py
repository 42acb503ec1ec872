"""`cuebook verify`, `backup` and `purge`."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from cuebook.actors.cli.inspection.backup import Backup
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.inspection.shards import all_shards
from cuebook.actors.cli.inspection.verifying import Fault, Verifier
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.progress import with_progress
from cuebook.actors.cli.output.values import counted, jsonable
from cuebook.actors.cli.views.actors import full_key
from cuebook.actors.kernel.head import Head
from cuebook.journal.errors import StoreDamaged

_MOST_ROOTS_NAMED = 1000


def print_verification(store: Path, as_json: bool) -> bool:
    """Say whether the store is sound."""
    actors = records = 0
    faults: list[Fault] = []
    for shard in all_shards(store):
        try:
            with Reader(shard) as reader:
                verifier = Verifier(reader)
                checked = with_progress(verifier.run(), "Verifying", verifier.expected())
                actors += sum(1 for _ in checked)
                found, records = verifier.faults(), records + verifier.records
        except StoreDamaged as error:  # in its format number or its log, which every read needs
            found = [Fault(str(error))]
        place = "" if shard == store else f"{shard.name}: "
        faults += [fault._replace(problem=place + fault.problem) for fault in found]
    if as_json:
        problems = [fault._asdict() for fault in faults]
        terminal.say_json(
            {"ok": not faults, "actors": actors, "records": records, "problems": problems}
        )
        return not faults
    for fault in faults:
        terminal.say(f"{fault.key}: " if fault.key else "", fault.problem)
    verdict = counted(len(faults), "problem") if faults else "all sound"
    terminal.say(f"Checked {counted(records, 'record')} of {counted(actors, 'actor')}: {verdict}.")
    return not faults


def print_backup(backup: Backup, as_json: bool) -> None:
    if as_json:
        terminal.say_json(jsonable(backup._asdict()))
    else:
        size = counted(backup.bytes, "byte")
        terminal.say(f"Copied {counted(backup.actors, 'actor')} to {backup.path} ({size}).")
    if backup.has_secret_key:
        terminal.note("The copy holds the store's secret key: keep it as private as the store.")


def print_purge(trees: int, as_json: bool) -> None:
    if as_json:
        terminal.say_json({"trees": trees, "dry_run": False})
    else:
        terminal.say(f"Purged {counted(trees, 'tree')}.")


def print_purge_plan(roots: Iterable[Head], as_json: bool) -> None:
    rest = iter(roots)
    named = list(islice(rest, _MOST_ROOTS_NAMED))
    trees = len(named) + sum(1 for _ in rest)
    if as_json:
        listed = [{"key": root.key, "namespace": root.namespace} for root in named]
        terminal.say_json({"trees": trees, "dry_run": True, "roots": listed})
        return
    for root in named:
        terminal.say(full_key(root))
    cut = f", of which these are the first {len(named):,}" if trees > len(named) else ""
    terminal.say(f"Would purge {counted(trees, 'tree')}{cut}.")
