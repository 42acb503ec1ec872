"""What a caller may give as a workflow."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from cuebook.actors.api.link import Registered, Script
from cuebook.actors.arguments import bad_argument
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import WORKFLOW

_NAME = re.compile(r"[\w./:@-]+")


def script_from(flow: object, limits: Limits, filename: str = "workflow.star") -> Script:
    if isinstance(flow, Script):
        return flow
    if isinstance(flow, str | bytes):
        return Script(flow, filename, {})
    if not isinstance(flow, os.PathLike):
        raise bad_argument("flow", flow, "source text, a Path or a registered name")
    from cuebook.starlark_host.workflow import read_flow  # late, as in `linker`

    source, files = read_flow(path := Path(flow), limits)
    return Script(source, path.name, files)


def scripts_by_name(workflows: Mapping[str, object] | None, limits: Limits) -> dict[str, Script]:
    named = (workflows or {}).items()
    return {name: script_from(flow, limits, f"{name}.star") for name, flow in named}


def code_from(flow: object, limits: Limits) -> Script | Registered:
    if isinstance(flow, str) and _NAME.fullmatch(flow):
        return Registered(WORKFLOW, flow)
    return script_from(flow, limits)
