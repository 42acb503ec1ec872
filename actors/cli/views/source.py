"""`cuebook check` and `cuebook render`."""

from collections.abc import Sequence

from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.terminal import Coloured
from cuebook.actors.cli.output.values import counted
from cuebook.actors.cli.sources.checking import Problem
from cuebook.dsl import Definition
from cuebook.dsl.diagrams import render, render_mermaid


def print_problems(problems: Sequence[Problem], files: int, as_json: bool) -> bool:
    """Say whether none is an error."""
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        listed = [problem._asdict() for problem in problems]
        terminal.say_json({"ok": not errors, "files": files, "problems": listed})
        return not errors
    for file, line, column, severity, message, code, excerpt in problems:
        label = Coloured(severity, "red" if severity == "error" else "yellow")
        terminal.say(f"{file}:{line}:{column}: ", label, f": {message}", f" [{code}]" * bool(code))
        if excerpt:
            terminal.say_lines(excerpt)
    found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
    terminal.note(f"Checked {counted(files, 'file')}: {found}.")
    return not errors


def print_diagram(machine: Definition, active: list[str], notation: str, as_json: bool) -> None:
    diagram = (render_mermaid if notation == "mermaid" else render)(machine, active)
    if as_json:
        terminal.say_json(
            {"machine": machine.id, "format": notation, "active": active, "diagram": diagram}
        )
    else:
        terminal.say_lines(diagram.rstrip("\n"))
