import json

import pytest

from tests.support.shop import python


@pytest.fixture
def run_module():
    """Runs one of this folder's programs in a process of its own, and gives its JSON."""

    def run(name, *arguments):
        process = python("-m", f"tests.robustness.{name}", *arguments)
        output = process.communicate()[0]
        assert process.returncode == 0
        return json.loads(output)

    return run
