import re

from cuebook.actors.kernel import tables
from tests.support.shop import ROOT


def test_every_test_that_a_guarantee_names_exists():
    page = (ROOT / "docs/guarantees.md").read_text()
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", page))

    assert len(named) > 30
    assert named - set(re.findall(r"def (test_\w+)\(", sources)) == set()


def test_the_format_s_page_describes_every_kind_of_row():
    page = (ROOT / "docs/store-format.md").read_text()
    letters = {value.decode() for value in vars(tables).values() if type(value) is bytes}

    assert set(re.findall(r"(?m)^\| `(\w)` ", page)) == letters | {"h"}
