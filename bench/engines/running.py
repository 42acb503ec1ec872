"""The one trial that times a workload, whatever the engine."""

import pkgutil
from itertools import pairwise
from pathlib import Path
from time import perf_counter

from cuebook.bench.engines.catalogue import ENGINES, Engine
from cuebook.bench.measuring import Figures, expect, latency_figures, run_jobs
from cuebook.bench.resources import disk_bytes, memory_figures
from cuebook.bench.trials import Trial
from cuebook.bench.workloads import WORKLOADS, Workload, action_times

_WARM_UP_SIZE = 0.05


def trial_of(engine: Engine, workload: Workload, size: float) -> Trial:
    size = round(size * engine.sizes[workload.name], 9)
    arguments = {"workload": workload.name, "engine": engine.name, "size": size}
    return Trial(throughput, arguments, engine.missing(), engine.offline)


def throughput(directory: Path, workload: str, engine: str, size: float) -> Figures:
    work = WORKLOADS[workload].at(size)
    opener = pkgutil.resolve_name(f"{__package__}.{ENGINES[engine].opener}")
    with opener(directory) as opened:
        _run(opened, _warm_up_for(work))
        disk_before = disk_bytes(directory)
        figures = _run(opened, work) | memory_figures()
        return figures | {"disk_bytes": disk_bytes(directory) - disk_before}


def _warm_up_for(work: Workload) -> Workload:
    """With as many in flight, or a peer would be timed opening its connections."""
    small = work.at(_WARM_UP_SIZE)
    return small._replace(roots=max(small.roots, min(work.roots, work.in_flight)))


def _run(engine: object, work: Workload) -> Figures:
    job = getattr(engine, work.shape)
    action_times.clear()
    began = perf_counter()
    finished = run_jobs((job(seed, work.length) for seed in range(work.roots)), work.in_flight)
    seconds = perf_counter() - began
    for seed, (result, _) in enumerate(finished):
        expect(f"root {seed}", result, work.answer(seed))
    if work.roots > 1:
        latencies = [root.seconds for root in finished]
    elif work.shape == "chain":
        latencies = [later - earlier for earlier, later in pairwise(action_times)]
    else:
        latencies = [ran - began for ran in action_times]
    return {"items": work.items, "items_per_s": work.items / seconds, **latency_figures(latencies)}
