"""Plays one scenario straight through, and then with crashes after its commits."""

from functools import wraps
from inspect import signature

from tests.simulation import audit
from tests.simulation.disk import Fault
from tests.simulation.stage import Stage
from tests.simulation.tuning import ONE_MESSAGE_PER_COMMIT, tuned


def with_crashes(scenario):
    """Make a test of a function whose first parameter is a fresh `Stage`.

    It is played with the kernel's usual batches, and with one message to a commit. Each way it is
    played without a crash, with one after each commit in turn, and with one after every commit
    that journals anything. The others must be spared, or no action could ever start.
    """

    @wraps(scenario)
    def test(**arguments):
        for sizes in ({}, ONE_MESSAGE_PER_COMMIT):
            with tuned(sizes):
                commits = play(scenario, arguments).disk.commits
                for commit in range(1, commits):  # The first one made the store.
                    host = play(scenario, arguments, lambda disk, at=commit: disk.commits == at)
                    assert host.crashes
                play(scenario, arguments, lambda disk: bool(disk.changes))

    _, *parameters = signature(scenario).parameters.values()
    test.__signature__ = signature(scenario).replace(parameters=parameters)
    return test


def play(scenario, arguments, crashes_after=lambda disk: False):
    stage = Stage(lambda disk: Fault.CRASH_AFTER if crashes_after(disk) else None)
    try:
        scenario(stage, **arguments)
        audit.check_replay(stage.host)
    finally:
        stage.close()
    return stage.host
