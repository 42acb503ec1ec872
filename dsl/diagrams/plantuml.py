"""PlantUML's state diagram."""

import re
from collections.abc import Collection

from cuebook.dsl.definition import Definition
from cuebook.dsl.diagrams.sketch import Box, arrow_lines, indented, inner_lines, sketch

# All but what is known to be inert in PlantUML's preprocessor and markup. Most of its markup is a
# doubled sign, such as `__` or `[[`, or else a sign at the start of a line.
_UNSAFE = re.compile(r"[^\w .,:=!?/|()\[\]+-]|^[^\w\[]|([_./\[-])(?=\1)")


def render(definition: Definition, active: Collection[str] = ()) -> str:
    """The machine as PlantUML text. The states whose paths are in `active` are marked."""
    machine = sketch(definition, active, _escape)[0]
    return "\n".join(["@startuml", "hide empty description", *_inside(machine), "@enduml", ""])


def _inside(box: Box) -> list[str]:
    # A region's states cannot be named outside it, so its arrows are written here.
    return [*inner_lines(box, _draw), *arrow_lines(box.arrows)]


def _draw(box: Box) -> list[str]:
    name, *details = box.caption
    heading = f'state "{name}" as {box.id}{" #ffe08a" if box.active else ""}'
    lines = [f"{heading} {{", *indented(_inside(box)), "}"] if box.boxes else [heading]
    return [*lines, *(f"{box.id} : {line}" for line in details)]


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)
