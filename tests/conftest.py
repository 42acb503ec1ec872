import pytest


@pytest.fixture
def open_harness(tmp_path):
    """Takes `ActorSystem`'s options, and gives a `Harness` that is stopped after the test."""
    from tests.support.harness import Harness

    opened = []

    def open_one(**options):
        opened.append(Harness(tmp_path / "store", **options))
        return opened[-1]

    yield open_one
    for harness in opened:
        harness.stop()


@pytest.fixture
def probe():
    from tests.support.harness import Probe

    probe = Probe()
    yield probe
    probe.release()
