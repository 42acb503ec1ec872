import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())


def run(*command, cwd):
    done = subprocess.run([sys.executable, *command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("page", "index", "last_line"),
    [
        ("README.md", 0, "['charged A1', 'charged A2']"),
        ("docs/api.md", 0, "charged 1250 for A1"),
        ("docs/api.md", 1, "trial over"),
    ],
)
def test_the_example_runs(tmp_path, page, index, last_line):
    assert run("-c", python_blocks(page)[index], cwd=tmp_path).splitlines()[-1] == last_line


def test_the_demo_is_killed_resumes_and_repeats_no_finished_action(tmp_path):
    output = run(ROOT / "docs/examples/demo/demo.py", cwd=tmp_path)

    assert "SIGKILL" in output
    assert output.count("ran deploy tallinn") == 2
    assert output.count("ran deploy osaka") == 1
    assert "15 actions, and no finished action ran twice" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_that_exist(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []
