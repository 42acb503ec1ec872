"""Mermaid's `stateDiagram-v2`."""

import re
from collections.abc import Collection

from cuebook.dsl.definition import Definition
from cuebook.dsl.diagrams.sketch import Box, arrow_lines, indented, inner_lines, sketch

_UNSAFE = re.compile(
    r"""
      [^\w .,:=!?/|()\[\]']         # all but what is known to be inert
    | (?<![^\W_])_ | _(?![^\W_])    # Markdown's emphasis,
    | \](?=[(:]) | (?<=www)\.       # links,
    | ^\  | ^\d(?=\d*[.)]\ )        # indentation and lists
    | \[(?=\[) | :(?!\ )            # Mermaid's [[fork]], :::class and fa:icon
    | (?<=direction)\               # it takes any line with `direction TB` for a command
    """,
    re.IGNORECASE | re.VERBOSE,
)


def render_mermaid(definition: Definition, active: Collection[str] = ()) -> str:
    """The machine as Mermaid text. The states whose paths are in `active` are marked."""
    boxes = sketch(definition, active, _escape)
    lines = inner_lines(boxes[0], _draw)
    # Naming a state inside a block would move it there, so these are all written outside.
    lines += arrow_lines(arrow for box in boxes for arrow in box.arrows)
    if marked := [box.id for box in boxes[1:] if box.active]:
        lines.append("classDef active fill:#ffe08a,stroke:#946200,stroke-width:3px,color:#000")
        lines.append(f"class {','.join(marked)} active")
    return "\n".join(["stateDiagram-v2", *indented(lines), ""])


def _draw(box: Box) -> list[str]:
    # Not `<br/>`: in a label with any HTML, Mermaid undoes the escapes before it reads Markdown.
    heading = f'state "{" · ".join(box.caption)}" as {box.id}'
    if not box.boxes:
        return [heading]
    return [f"{heading} {{", *indented(inner_lines(box, _draw)), "}"]


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)
