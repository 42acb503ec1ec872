"""Each way of calling cuebook, able to run the features that it has calls for."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event as Flag
from threading import Thread
from typing import Any, NamedTuple

from cuebook import actors
from cuebook.actors import ActorSystem, Channel, Event, Sensitive
from cuebook.bench.suites import features
from cuebook.bench.suites.features import ACTIONS, SECRET, Feature

Calls = Iterable[Callable[..., Any]]
"""Calls of the API that are complete but for `block`."""


class Api:
    """`ActorSystem`. `make` makes some calls in one style, and gives their answers."""

    def __init__(self, system: ActorSystem, make: Callable[[Calls], list[Any]]) -> None:
        self._system = system
        self._make = make

    def workflow(self, feature: Feature, n: int) -> Any:
        secret = {"token": Sensitive(SECRET)} if feature.takes_secret else {}
        return self._one(
            self._one(self._system.start_workflow, feature.source(n), [n], secret).result
        )

    def starts(self, feature: Feature, n: int) -> Any:
        start = partial(self._system.start_workflow, feature.source(n))
        return self._make(run.result for run in self._make(partial(start, [i]) for i in range(n)))

    def channel(self, feature: Feature, n: int) -> Any:
        inbox = {"inbox": Channel("inbox")}
        run = self._one(self._system.start_workflow, feature.source(n), [n], inbox)
        send = partial(self._system.send_to_channel, run.channel_tokens["inbox"])
        self._make(partial(send, i) for i in range(n))
        return self._one(run.result)

    def chart(self, feature: Feature, n: int) -> Any:
        run = self._one(self._system.start_machine, "bench", {"n": n})
        self._make(partial(run.send, Event(kind=kind)) for kind in feature.events(n))
        return self._one(run.result)

    def list(self, _feature: Feature, _n: int) -> int:
        return len({info.key for info in self._one(self._system.list)})

    def purge(self, _feature: Feature, _n: int) -> Any:
        return self._one(self._system.purge, 0)

    def _one(self, call: Callable[..., Any], *args: object) -> Any:
        return self._make([partial(call, *args)])[0]


class Runner:
    """`DurableRunner`, which runs only charts."""

    def __init__(self, runner: Any) -> None:
        self._runner = runner

    def chart(self, feature: Feature, n: int) -> Any:
        runner = self._runner
        run = runner.create("bench", {"n": n})
        for kind in feature.events(n):
            runner.process(run.id, Event(kind=kind))
        while runner.fire_due_timers():
            pass
        return runner.store.load(run.id).outcome

    def purge(self, _feature: Feature, n: int) -> int:
        return sum(self._runner.purge(str(key)) for key in range(n))


class CommandLine:
    """The `cuebook` command. Its times include starting Python and compiling the source."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def workflow(self, feature: Feature, n: int) -> Any:
        secret = ["--secret", "token=BENCH_TOKEN"] if feature.takes_secret else []
        return self._answer(self._run("flow.star", feature, n, *secret))["result"]

    def starts(self, feature: Feature, n: int) -> Any:
        return [self.workflow(feature, i) for i in range(n)]

    def channel(self, feature: Feature, n: int) -> Any:
        run = self._run("flow.star", feature, n, "--channel", "inbox")
        assert run.stderr is not None
        key = run.stderr.readline().split()[-1]  # It says this once the run has started.
        for i in range(n):
            self._answer(self._start("send", key, "inbox", str(i)))
        return self._answer(run)["result"]

    def chart(self, feature: Feature, n: int) -> Any:
        events = [f"--event={kind}" for kind in feature.events(n)]
        return self._answer(self._run("chart.stm", feature, n, *events))["outcome"]

    def list(self, _feature: Feature, _n: int) -> int:
        return len({root["key"] for root in self._answer(self._start("ls", "--all"))})

    def purge(self, _feature: Feature, _n: int) -> Any:
        return self._answer(self._start("purge", "--older-than", "0"))["trees"]

    def _run(self, name: str, feature: Feature, n: int, *options: str) -> subprocess.Popen[str]:
        file = self._directory.with_name(name)
        file.write_text(feature.source(n))
        module = ("--module", features.__name__)
        return self._start("run", str(file), "--kwarg", f"n={n}", *module, *options)

    def _start(self, *arguments: str) -> subprocess.Popen[str]:
        main = "from cuebook.actors.cli import main; main()"
        return subprocess.Popen(
            [sys.executable, "-P", "-c", main, *arguments, "--store", self._directory, "--json"],
            env=os.environ | {"BENCH_TOKEN": SECRET},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def _answer(self, command: subprocess.Popen[str]) -> Any:
        answer, complaint = command.communicate()
        if command.returncode != 0:
            raise RuntimeError(f"exit status {command.returncode}: {complaint[-500:]}")
        return json.loads(answer)


def own(directory: Path, chart: str | None) -> ActorSystem:
    machines = [actors.definition_from_dsl(chart)] if chart else []
    return ActorSystem(directory, modules=[ACTIONS], machines=machines)


def one_by_one(calls: Calls) -> list[Any]:
    return [call() for call in calls]


def all_at_once(calls: Calls) -> list[Any]:
    return [future.get() for future in [call(block=False) for call in calls]]


@contextmanager
def _local(make: Callable[[Calls], list[Any]], directory: Path, chart: str | None) -> Iterator[Api]:
    with own(directory, chart) as system:
        yield Api(system, make)


@contextmanager
def _awaiting(directory: Path, chart: str | None) -> Iterator[Api]:
    async def gather(calls: Calls) -> list[Any]:
        return await asyncio.gather(*(call(block=False) for call in calls))

    with asyncio.Runner() as loop, own(directory, chart) as system:
        yield Api(system, lambda calls: loop.run(gather(calls)))


@contextmanager
def _durable_runner(directory: Path, chart: str | None) -> Iterator[Runner]:
    definition = actors.definition_from_dsl(chart or "")
    with closing(actors.LmdbStore(directory)) as store:
        yield Runner(actors.DurableRunner(store, {definition.id: definition}))


@contextmanager
def _connected(directory: Path, chart: str | None) -> Iterator[Api]:
    processes = get_context("spawn")
    near, far = processes.Pipe()
    owner = processes.Process(target=_own_until_closed, args=(directory, chart, far))
    owner.start()
    far.close()
    with near:
        near.recv()
        with ActorSystem.connect(directory) as system:
            yield Api(system, one_by_one)
    owner.join()


def _own_until_closed(directory: Path, chart: str | None, client: Connection) -> None:
    with own(directory, chart):
        client.send("open")
        client.poll(None)


@contextmanager
def beside_a_busy_thread() -> Iterator[None]:
    over = Flag()

    def spin() -> None:
        while not over.is_set():
            sum(n * n for n in range(100))

    Thread(target=spin, daemon=True).start()
    try:
        yield
    finally:
        over.set()


class Interface(NamedTuple):
    title: str
    driver: type
    open: Callable[[Path, str | None], AbstractContextManager[object]]
    """Takes the store's path, and the source of the chart to register."""
    during: Callable[[], AbstractContextManager[None]] = nullcontext
    """Around the timed part."""


INTERFACES = {
    "blocking": Interface("blocking", Api, partial(_local, one_by_one)),
    "futures": Interface("block=False", Api, partial(_local, all_at_once)),
    "asyncio": Interface("asyncio", Api, _awaiting),
    "runner": Interface("DurableRunner", Runner, _durable_runner),
    "connect": Interface("connect", Api, _connected),
    "cli": Interface("CLI", CommandLine, lambda path, _: nullcontext(CommandLine(path))),
    "busy": Interface("busy thread", Api, partial(_local, one_by_one), beside_a_busy_thread),
}
