"""A supervision tree, cut down to what is worth reading.

Each parent keeps a tally of its children, so a fold costs a few rows however wide it is. The tree
is read level by level, and what is left when the budget is spent stays folded.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.head import CHILD, Head
from cuebook.journal.outcomes import Status

_LISTED_IN_A_FOLD = 8
_OPS_SEARCHED = 256
_ACTORS_PER_WIDTH = 5
_FEWEST_ACTORS = 1000
_DEEPEST = 200  # JSON writers and readers recurse.


@dataclass(slots=True)
class Family:
    head: Head
    children: list["Family"] = field(default_factory=list)
    """Those that are listed, in start order."""

    @property
    def counts(self) -> Counter[str]:
        return child_counts(self.head)

    @property
    def folded(self) -> int:
        """How many children are not listed."""
        return self.counts.total() - len(self.children)


def child_counts(head: Head) -> Counter[str]:
    """By ending. One that has not reported yet is `RUNNING`, and a detached one `DETACHED`."""
    return +Counter({Status.RUNNING: head.open_counts[CHILD], **head.children_gone})


def read_family(reader: Reader, tops: Sequence[Head], width: int | None) -> list[Family]:
    """With no `width`, every child is listed."""
    families = [Family(head) for head in tops]
    budget = float("inf") if width is None else max(width * _ACTORS_PER_WIDTH, _FEWEST_ACTORS)
    pending = deque((family, 0) for family in families)
    while pending and budget > 0:
        family, depth = pending.popleft()
        if family.folded and depth < _DEEPEST:
            heads = map(reader.head, _listed_children(reader, family.head, width))
            family.children = [Family(head) for head in heads if head is not None]
            pending += [(child, depth + 1) for child in family.children]
            budget -= len(family.children)
    return families


def _listed_children(reader: Reader, head: Head, width: int | None) -> list[int]:
    total, in_order = child_counts(head).total(), reader.child_ids(head.id)
    if width is None or total <= width:
        return list(islice(in_order, total))
    with reader.snapshot():
        ops = reader.tables.open_ops(head, 0, _OPS_SEARCHED)
    running = [op.ref for _, op in ops if op.kind == CHILD]
    most = min(width, _LISTED_IN_A_FOLD)
    by_interest = dict.fromkeys([*head.troubled_children, *running, *islice(in_order, most)])
    return sorted(islice(by_interest, most))
