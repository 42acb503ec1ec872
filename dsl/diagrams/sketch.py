"""What both formats draw: nested boxes, and arrows between them.

Ids are made here and never hold more of a name than its ASCII letters and digits, so no name can
be taken for a keyword or collide with another.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cuebook.dsl.definition import Definition, State, Transition
from cuebook.dsl.diagrams.captions import branch_caption, state_caption, transition_caption
from cuebook.dsl.errors import printable


class Arrow(NamedTuple):
    start: str
    end: str
    caption: str


@dataclass(slots=True)
class Box:
    id: str
    state: State
    caption: list[str]
    active: bool
    boxes: list["Box"] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    """The ids of the diamonds inside it, one for each `choose`, `select` and `join`."""
    borders: list[Arrow] = field(default_factory=list)
    """The arrows from its start mark and to its end mark."""
    arrows: list[Arrow] = field(default_factory=list)
    """For the root of an execution, every other arrow in that execution."""


def sketch(
    definition: Definition, active: Collection[str], escape: Callable[[str], str]
) -> list[Box]:
    """Every box, the machine's own first, with captions escaped."""

    def safe(text: str) -> str:
        return escape(printable(text))

    marked = set(active)
    boxes = {
        path: Box(
            f"s{number}_{re.sub('[^A-Za-z0-9]', '', state.name)[:32]}",
            state,
            [safe(line) for line in state_caption(state)],
            path in marked,
        )
        for number, (path, state) in enumerate(definition.states.items())
    }
    for box in boxes.values():
        state = box.state
        if state.initial is not None and not state.orthogonal:
            box.borders.append(Arrow("[*]", boxes[state.initial].id, ""))
        if state.parent is None:
            continue
        boxes[state.parent.path].boxes.append(box)
        home = box if state.is_region else boxes[state.parent.path]
        if state.is_leaf and not state.transitions and state.invoke is None:
            home.borders.append(Arrow(box.id, "[*]", ""))
        for number, transition in enumerate(state.transitions):
            choice = f"c{number}_{box.id}"
            if transition.form != "to":
                home.choices.append(choice)
            boxes[state.execution_root.path].arrows += (
                Arrow(start, end, safe(caption))
                for start, end, caption in _arrows(transition, choice, boxes)
            )
    return list(boxes.values())


def arrow_lines(arrows: Iterable[Arrow]) -> Iterator[str]:
    for start, end, caption in arrows:
        yield f"{start} --> {end} : {caption}" if caption.strip() else f"{start} --> {end}"


def inner_lines(box: Box, draw: Callable[[Box], list[str]]) -> list[str]:
    """What is inside `box`, but for its `arrows`. The two formats write this alike."""
    lines: list[str] = []
    for inner in box.boxes:
        if lines and box.state.orthogonal:
            lines.append("--")
        lines += draw(inner)
    lines += (f"state {choice} <<choice>>" for choice in box.choices)
    return [*lines, *arrow_lines(box.borders)]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _arrows(transition: Transition, choice: str, boxes: dict[str, Box]) -> Iterator[Arrow]:
    source, caption = boxes[transition.source].id, transition_caption(transition)
    if transition.form != "to":
        yield Arrow(source, choice, caption)
    for branch in transition.all_branches:
        if branch.target is None:
            continue
        if transition.form == "to":
            yield Arrow(source, boxes[branch.target].id, caption)
        else:
            yield Arrow(choice, boxes[branch.target].id, branch_caption(transition, branch))
