"""The code that a seed runs: `plan.star`, its actions, and some random charts."""

from functools import lru_cache
from pathlib import Path
from random import Random

from cuebook.actors import Module, Retry, current_action, definition_from_dsl
from tests.simulation.charts import ChartWriter
from tests.simulation.deployment import Deployment
from tests.simulation.plans import MACHINES

SEEDS_PER_APPLICATION = 100
"""Compiling takes as long as running many seeds, so neighbours share their charts."""

_PLAN = Path(__file__).with_name("plan.star").read_text()

sim = Module("sim")


def echo(value):
    return value


def succeed_from(attempt):
    def action(value):
        if current_action().attempt < attempt:
            raise ConnectionError("not yet")
        return value

    return action


sim.action(echo)
sim.action(echo, name="missing")
sim.action(echo, name="timed", timeout=20, retry=Retry(attempts=2, delay=0))
sim.action(succeed_from(2), name="broken")
sim.action(succeed_from(3), name="flaky", retry=Retry(attempts=3, delay=4))
sim.action(succeed_from(3), name="stubborn", retry=Retry(attempts=2, delay=4, then="park"))


def mark(stm, event):
    stm.execution_ctx["marks"] = stm.execution_ctx.get("marks", 0) + 1
    return stm.execution_ctx["marks"]


def trip(stm, event):
    if mark(stm, event) % 2:
        raise ValueError("tripped")


def chart_sources(number):
    """By name. A machine invokes only the workflow and the machines before it."""
    random = Random(number)
    return {
        name: ChartWriter(random, ["flow", "flow", *MACHINES[:index]]).machine(name, depth)
        for index, (name, depth) in enumerate(zip(MACHINES, (1, 1, 2), strict=True))
    }


@lru_cache(maxsize=4)
def releases(number):
    """Two deployments, whose workflows differ in their text alone."""
    machines = [
        definition_from_dsl(source, name, actions={"mark": mark, "trip": trip})
        for name, source in chart_sources(number).items()
    ]
    return [
        Deployment([sim], {"flow": f"{_PLAN}RELEASE = {release}\n"}, machines, lenient=True)
        for release in range(2)
    ]
