import pytest

from tests.cli.command import Command


@pytest.fixture
def cuebook(tmp_path):
    """The command, in a folder of its own. Its store is the one `open_harness` opens."""
    command = Command(tmp_path)
    yield command
    command.stop_all()
