import pytest

from tests.charts.rig import Actions, Rig


@pytest.fixture
def rig():
    """Takes a machine's body and the runner's options. Nothing has been created yet."""
    rigs = []

    def make(source, *args, **options):
        rigs.append(Rig(source, *args, **options))
        return rigs[-1]

    yield make
    for each in rigs:
        each.release()
        each.runner.close()


@pytest.fixture
def start(rig):
    """Takes a machine's body and its context, and gives a `Rig` whose execution has started."""

    def make(source, **context):
        made = rig(source)
        made.create(**context)
        return made

    return make


@pytest.fixture
def actions():
    actions = Actions()
    yield actions
    actions.release()
