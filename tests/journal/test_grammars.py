import os
import subprocess
import sys

import pytest

USES_BOTH_PARSERS = """
from cuebook.dsl import DslError, definition_from_dsl
from cuebook.starlark_host import StarlarkError, execute

print(execute("x = [n * 2 for n in (1, 2)]"), definition_from_dsl("machine m { state S {} }").id)
for parse, text in (execute, "x = (1 2)"), (definition_from_dsl, "machine m { from }"):
    try:
        parse(text)
    except (StarlarkError, DslError) as error:
        print(error)
"""


@pytest.fixture
def parse_in_a_new_process(tmp_path):
    def run(**variables):
        caching = {"PYTHONPYCACHEPREFIX": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", USES_BOTH_PARSERS]
        return subprocess.check_output(command, env=os.environ | caching | variables, text=True)

    return run


def test_a_kept_table_parses_as_a_new_one_does_and_a_damaged_one_is_built_again(
    tmp_path, parse_in_a_new_process
):
    first = parse_in_a_new_process()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.table")}
    assert first.startswith("{'x': [2, 4]} m\n")
    assert len(kept) == 2

    assert parse_in_a_new_process() == first
    assert {path: path.stat().st_mtime_ns for path in kept} == kept

    damaged = {path: path.read_bytes().replace(b"NAME", b"NAMF") for path in kept}
    for path, table in damaged.items():
        path.write_bytes(table)
    assert parse_in_a_new_process() == first
    assert all(path.read_bytes() != table for path, table in damaged.items())


def test_parsing_needs_no_place_to_keep_its_tables(tmp_path, parse_in_a_new_process):
    assert "got a number" in parse_in_a_new_process(PYTHONDONTWRITEBYTECODE="1")
    assert list(tmp_path.iterdir()) == []
