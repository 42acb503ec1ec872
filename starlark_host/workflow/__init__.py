"""Starlark workflows: the `Program` and `Behaviour` that the kernel runs.

`pinning` gathers a script and what it loads into bytes, and `program` loads them. Their
`top_level` runs once. Each `run` then calls `main` on the fibers of a `scheduler`, which park in
`waits` until messages settle their `futures` or fill their `channels`.
"""

from cuebook.starlark_host.workflow.pinning import check, pin, read_flow
from cuebook.starlark_host.workflow.program import CHILD_SOURCE, load

__all__ = ["CHILD_SOURCE", "check", "load", "pin", "read_flow"]
