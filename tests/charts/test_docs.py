import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = [
    pytest.param(*example, id=f"{page}-{number}")
    for page in ("statecharts.md", "from-harel.md")
    for number, example in enumerate(
        re.findall(r"(?ms)^```python\n(.*?)^```\n\n```text\n(.*?)^```", (DOCS / page).read_text())
    )
]


@pytest.mark.parametrize(("program", "output"), EXAMPLES)
def test_an_example_prints_what_its_page_shows(tmp_path, monkeypatch, capsys, program, output):
    monkeypatch.chdir(tmp_path)
    names = {}

    exec(program, names)

    names.clear()
    assert capsys.readouterr().out == output


def test_the_loan_example_runs():
    output = subprocess.check_output([sys.executable, DOCS / "examples/charts/loan.py"], text=True)

    assert output.splitlines() == [
        "pull Emma",
        "Preparing",
        "{'Preparing.Book': {'outcome': 'success'}, "
        "'Preparing.Fee': {'outcome': 'success', 'paid': 200}}",
        "pull Kim",
        "reshelve Kim",
        "failed",
        "chase Emma",
        "success",
    ]
