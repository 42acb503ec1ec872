"""A run of a chart, as a diagram needs it."""

from collections import deque

from cuebook.actors.api.linker import load_program
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.reader import Reader
from cuebook.actors.kernel.head import Head
from cuebook.dsl import Definition
from cuebook.dsl.chart.program import ChartProgram


def read_chart(reader: Reader, head: Head) -> tuple[Definition, list[str]]:
    """The pinned machine, and the paths of the active states in it and in its regions."""
    program = load_program(reader.blob(head.code))
    if not isinstance(program, ChartProgram):
        raise WrongCall(f"{head.key} is a workflow, and only a chart can be drawn: try report")
    machine = program.machine_at(head.entry)
    active: list[str] = []
    executions = [head]
    for execution in executions:
        if (path := execution.view.active_path) is None:
            continue
        active.append(path)
        if (state := machine.states[path]).orthogonal:
            # Each entry forks afresh, so its regions are the youngest children.
            youngest = deque(reader.child_ids(execution.id), maxlen=len(state.children))
            executions += [
                child
                for child in map(reader.head, youngest)
                if child is not None
                and child.code == head.code
                and program.machine_at(child.entry) is machine
                and (child.view.active_path or "").startswith(f"{path}.")
            ]
    return machine, active
