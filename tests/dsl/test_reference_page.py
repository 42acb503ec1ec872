import re
from pathlib import Path

from cuebook.dsl import validate
from tests.dsl.snippets import build, machine, refusal
from tests.dsl.test_validation import BROKEN, PAY

PAGE = (Path(__file__).parents[2] / "docs" / "statechart-reference.md").read_text(encoding="utf-8")


def examples(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_every_machine_builds_with_no_issues():
    for source in examples("stm"):
        assert validate(build(source)) == []


def test_the_python_example_runs():
    for source in examples("python"):
        exec(source, {})


def test_the_error_is_shown_as_it_prints():
    error = refusal("machine door {\n\n  from Shut chose {", filename="door.stm")
    assert examples("text") == [f"{error}\n"]


def test_the_table_of_codes_matches_what_validation_reports():
    listed = set(re.findall(r"^\| `(\w+)` \| (error|warning) \|", PAGE, re.MULTILINE))
    issues = [issue for _, items in BROKEN for issue in validate(build(machine(items, PAY)))]
    assert listed == {(issue.code, issue.severity) for issue in issues}
