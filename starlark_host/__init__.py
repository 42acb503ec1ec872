"""Starlark: the language, its library, and the behaviour that runs it as a durable workflow."""

import sys
from collections.abc import Mapping
from time import time_ns
from typing import Any

from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.starlark_host.errors import StackFrame, StarlarkError

__all__ = ["StackFrame", "StarlarkError", "execute"]


def execute(
    source: str | bytes,
    *,
    filename: str = "<script>",
    predeclared: Mapping[str, object] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> dict[str, Any]:
    """Run plain Starlark, outside any workflow, and return its globals as Python values.

    Values in `predeclared` are copied in. Callables become builtins, which get Python values and
    can call the Starlark functions that they are passed. `print` writes to stderr.
    """
    # Not before now, so that a process which runs no script does not load the language.
    from cuebook.starlark_host.language import Meter, Thread, compile_program
    from cuebook.starlark_host.language.bridge import Bridge

    def new_meter() -> Meter:
        return Meter(limits, on_print=lambda line: print(line, file=sys.stderr), now=time_ns)

    bridge = Bridge(new_meter)
    values = {name: bridge.to_starlark(value, name) for name, value in (predeclared or {}).items()}
    program = compile_program(source, filename, values, limits)
    module = program.run(values, thread=Thread(new_meter()))
    return {name: bridge.to_python(value) for name, value in module.globals.items()}
