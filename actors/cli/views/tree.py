"""`cuebook tree`."""

from itertools import islice
from typing import Any

from cuebook.actors.api.info import Info
from cuebook.actors.cli.inspection.family import Family, read_family
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.cli.inspection.shards import all_roots
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.terminal import faint
from cuebook.actors.cli.views.actors import counts_text, outline, situation, status_label
from cuebook.actors.kernel.requests import summarise


def print_tree(family: Family, as_json: bool) -> None:
    if as_json:
        terminal.say_json(_as_json(family))
    else:
        _print_branch(family, "", "")


def print_forest(readers: list[Reader], width: int | None, as_json: bool) -> None:
    roots = all_roots(readers)
    shown, families = list(islice(roots, width)), list[Family]()
    for shard, reader in enumerate(readers):
        own = [root.id for root in shown if root.placement % len(readers) == shard]
        families += read_family(reader, [head for head in map(reader.head, own) if head], width)
    families.sort(key=lambda family: family.head.created)
    if as_json:
        terminal.say_json_list(map(_as_json, families))
    else:
        for family in families:
            _print_branch(family, "", "")
    if next(roots, None) is not None:
        terminal.note(f"These are the first {width:,} trees. Give a key, or use --all.")


def _as_json(family: Family) -> dict[str, Any]:
    return outline(Info(summarise(family.head))) | {
        "child_counts": family.counts,
        "folded": family.folded,
        "children": [_as_json(child) for child in family.children],
    }


def _print_branch(family: Family, lead: str, indent: str) -> None:
    info = Info(summarise(family.head))
    name = f"  {info.name}{' (detached)' if info.detached else ''}  "
    terminal.say(faint(lead), info.key, name, status_label(info.status), "  ", situation(info))
    for child in family.children:
        is_last = child is family.children[-1] and not family.folded
        branch, stem = ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        _print_branch(child, indent + branch, indent + stem)
    if family.folded:
        counts = family.counts
        fold = f"{family.folded:,} more; all {counts.total():,}: {counts_text(counts)}"
        terminal.say(faint(f"{indent}└─ "), fold)
