import re
from pathlib import Path

import pytest

from cuebook.starlark_host import execute

MANUAL = Path(__file__).parents[2].joinpath("docs/starlark.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("language", "run"), [("python", lambda code: exec(code, {})), ("starlark", execute)]
)
def test_the_examples_run(language, run):
    (example,) = re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    run(example)


@pytest.mark.parametrize(
    "value", ["''", "b''", "[]", "{}", "set()", "json", "math", "time", "time.now()", "time.hour"]
)
def test_every_member_is_listed(value):
    found = execute(f"row, names = type({value}), dir({value})")
    row = value if found["row"] == "module" else found["row"]
    assert f"| {row} | `{'` `'.join(found['names'])}` |" in MANUAL
