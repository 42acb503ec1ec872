import pytest

from tests.support.shop import run_example


@pytest.mark.cluster
def test_the_scaling_pages_example_runs(tmp_path):
    assert run_example("scaling.md", 0, tmp_path)[-1] == "[0, 1, 4, 9]"
