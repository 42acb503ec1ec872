"""The trials of the `scale` suite: wide trees, many actors, long histories, and doing nothing."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from threading import Event
from typing import Any

from cuebook.actors import ActorCancelled, ActorSystem, Channel, Status
from cuebook.bench.engines.on_cuebook import CHAIN, FAN_OUT, WORK
from cuebook.bench.measuring import Figures, Job, expect, latency_figures, run_jobs, timed
from cuebook.bench.resources import anonymous_bytes, disk_bytes, memory_figures
from cuebook.bench.workloads import CHILDREN, SEQUENCE, action_times

_IN_FLIGHT = 256
_BATCH = 10_000
_BYSTANDER_PAUSE_S = 0.01
_REPLAYED_LENGTH = 500

_SLEEPERS = """
load("module:work", "step")

def child(w):
    gather(step(0))
    sleep(24 * time.hour)

def main(w, children):
    gather([w.execute_workflow(child)[0] for _ in range(children)])
"""
_PARKED = """
def main(w, seed, inbox):
    return seed + gather(inbox, timeout = 30 * 24 * time.hour)
"""
_CHAIN_THEN_PARK = """
load("module:work", "step")

def main(w, value, length, inbox):
    for _ in range(length):
        value = gather(step(value))
    w.set_progress("parked")
    return value + gather(inbox)
"""


def fan_out(directory: Path, children: int) -> Figures:
    with ActorSystem(directory, modules=[WORK]) as system:
        system.start_workflow(FAN_OUT, [0, 2]).result()
        result, figures = _beside_a_small_workflow(
            system, lambda: system.start_workflow(FAN_OUT, [0, children]).result(), children
        )
    expect("the children's results", result, CHILDREN._replace(length=children).answer(0))
    return figures


def cancel(directory: Path, children: int) -> Figures:
    with ActorSystem(directory, modules=[WORK]) as system:
        parent = system.start_workflow(_SLEEPERS, [children])
        _wait_until(lambda: len(action_times) >= children or parent.info().ended is not None)
        system.start_workflow(CHAIN, [0, 2]).result()  # It queues behind the children's results.

        def cancel_all() -> None:
            parent.cancel()
            with suppress(ActorCancelled):
                parent.result()

        _, figures = _beside_a_small_workflow(system, cancel_all, children)
        expect("the parent's status", parent.info().status, Status.CANCELLED)
        expect("cancelled children", len(parent.children(Status.CANCELLED)), children)
    return figures


def parked(directory: Path, workflows: int) -> Figures:
    """Each waits for a channel, with a timeout."""
    samples = []
    with ActorSystem(directory) as system:
        began = time.perf_counter()
        for first in range(0, workflows, _BATCH):
            seeds = range(workflows)[first : first + _BATCH]
            run_jobs((_start_with_inbox(system, _PARKED, seed) for seed in seeds), _IN_FLIGHT)
            samples.append(anonymous_bytes())
        seconds = time.perf_counter() - began
        expect("running workflows", sum(1 for _ in system.list(status=Status.RUNNING)), workflows)
    size_bytes = disk_bytes(directory)
    seed = workflows // 2
    with ProcessPoolExecutor(1, get_context("spawn")) as elsewhere:
        result, open_s = elsewhere.submit(_open_and_serve, directory, seed).result()
    expect("the woken workflow's result", result, seed + 1)
    return {
        "starts_per_s": workflows / seconds,
        "anonymous_bytes": max(samples),
        "disk_each_bytes": size_bytes / workflows,
        "open_s": open_s,
    }


def replay(directory: Path, workflows: int) -> Figures:
    """Workflows run side by side and park. After a restart, waking each one replays its history."""
    seeds = range(workflows)
    with ActorSystem(directory, modules=[WORK]) as system:

        def run_live() -> None:
            starts = (
                _start_with_inbox(system, _CHAIN_THEN_PARK, n, _REPLAYED_LENGTH) for n in seeds
            )
            run_jobs(starts, workflows)
            _wait_until(lambda: len(action_times) >= workflows * _REPLAYED_LENGTH)
            _wait_until(lambda: all(info.progress for info in system.list()))

        live_s = timed(run_live).seconds
        runs = [system.get(str(seed)) for seed in seeds]
        messages = sum(len(run.history()) for run in runs)
        tokens = [run.channel_tokens["inbox"] for run in runs]
    with ActorSystem(directory, modules=[WORK]) as system:
        system.start_workflow(CHAIN, [0, 1]).result()  # It loads the compiler.
        action_times.clear()
        wakes = (_wake(system, seed, token) for seed, token in enumerate(tokens))
        woken, replay_s = timed(lambda: run_jobs(wakes, workflows))
    expect("actions that ran again", len(action_times), 0)
    chain = SEQUENCE._replace(length=_REPLAYED_LENGTH)
    expect("the results", [each.result - 1 for each in woken], [chain.answer(n) for n in seeds])
    return {"messages_per_s": messages / replay_s, "times_live": live_s / replay_s}


def idle(directory: Path, seconds: float) -> Figures:
    with ActorSystem(directory, modules=[WORK]) as system:
        run_jobs((_start_with_inbox(system, _PARKED, seed) for seed in range(1000)), _IN_FLIGHT)
        system.start_workflow(CHAIN, [0, 2]).result()  # It starts the workers.
        before = time.process_time()
        time.sleep(seconds)
        busy_s = time.process_time() - before
        expect("the woken workflow's result", run_jobs([_wake(system, 7)], 1)[0].result, 8)
    return {
        "core_share": busy_s / seconds,
        "import_s": _seconds_for("import cuebook.actors"),
        "import_system_s": _seconds_for("from cuebook.actors import ActorSystem"),
    }


def _beside_a_small_workflow(
    system: ActorSystem, work: Callable[[], Any], children: int
) -> tuple[Any, Figures]:
    """Time `work`, while another thread runs one workflow of one action after another."""
    over = Event()

    def run_small() -> float:
        result, seconds = timed(lambda: system.start_workflow(CHAIN, [5, 1]).result())
        expect("the small workflow", result, SEQUENCE._replace(length=1).answer(5))
        return seconds

    def keep_running() -> list[float]:
        latencies = [run_small()]
        while not over.wait(_BYSTANDER_PAUSE_S):
            latencies.append(run_small())
        return latencies

    run_small()
    with ThreadPoolExecutor(1) as thread:
        bystander = thread.submit(keep_running)
        try:
            result, seconds = timed(work)
        finally:
            over.set()
    figures = {"child_s": seconds / children} | memory_figures()
    return result, figures | latency_figures(bystander.result())


def _start_with_inbox(system: ActorSystem, source: str, seed: int, *args: int) -> Job:
    inbox = {"inbox": Channel("inbox")}
    yield system.start_workflow(source, [seed, *args], inbox, key=str(seed), block=False).get


def _wake(system: ActorSystem, seed: int, token: str | None = None) -> Job:
    run = yield system.get(str(seed), block=False).get
    yield system.send_to_channel(token or run.channel_tokens["inbox"], 1, block=False).get
    return (yield run.result(block=False).get)


def _open_and_serve(directory: Path, seed: int) -> tuple[int, float]:
    began = time.perf_counter()
    with ActorSystem(directory) as system:
        return run_jobs([_wake(system, seed)], 1)[0].result, time.perf_counter() - began


def _wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.01)


def _seconds_for(statement: str) -> float:
    """In a new interpreter. The best of three, of which the first may also write bytecode."""
    clock = "from time import perf_counter as now; began = now()"
    command = [sys.executable, "-P", "-c", f"{clock}; {statement}; print(now() - began)"]
    return min(float(subprocess.check_output(command)) for _ in range(3))
