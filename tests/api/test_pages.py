import pytest

from tests.support import shop
from tests.support.shop import run_example


@pytest.mark.parametrize(
    ("index", "last_line"),
    [(0, "hello web"), (1, "[0, 2, 4]"), (2, "[]"), (3, "event='actor_ended' key='k' parent=None")],
)
def test_the_operations_pages_examples_run(tmp_path, index, last_line):
    assert run_example("operations.md", index, tmp_path)[-1].startswith(last_line)


def test_the_sizing_script_measures_something():
    with shop.python(shop.ROOT / "docs/examples/sizing.py", 100) as process:
        figures = [int(line.split()[1]) for line in process.stdout]

    assert len(figures) == 4
    assert min(figures) > 0
