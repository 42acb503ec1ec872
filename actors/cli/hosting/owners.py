"""The two kinds of owner that the command can be."""

from collections.abc import Callable
from pathlib import Path

from cuebook.actors.api.machines import Machines
from cuebook.actors.api.owner import Owner
from cuebook.actors.api.system import ActorSystem
from cuebook.actors.cli.exits import blaming_the_path
from cuebook.actors.cli.sources.files import Deployment
from cuebook.actors.kernel.ports import Flight
from cuebook.journal.limits import DEFAULT_LIMITS
from cuebook.journal.stores import Backend


def open_system(store: Path, deployment: Deployment, retention: float | None = None) -> ActorSystem:
    with blaming_the_path():
        return ActorSystem(
            store,
            modules=deployment.modules,
            machines=deployment.machines,
            workflows=deployment.workflows,
            resolver=deployment,
            retention=retention,
        )


def idle_owner(
    open_backend: Callable[[], Backend], directory: Path | None, deployment: Deployment
) -> Owner:
    """It takes requests, but runs no action and fires no timer."""
    return Owner(
        open_backend,
        directory,
        machines=_Unbound(deployment.machines, deployment),
        limits=DEFAULT_LIMITS,
        modules=deployment.modules,
        workflows=deployment.workflows,
        fires_timers=False,
        runs_actions=False,
    )


class _Unbound(Machines):
    """A sender waits for the chart actions that it causes, unless they are known not to come."""

    def action(self, flight: Flight) -> None:
        return None
