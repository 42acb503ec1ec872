"""What every trial uses: checking a result, timing jobs, and percentiles."""

import math
import reprlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

Figures = dict[str, float]
"""What one trial found. Each name ends in its unit."""

Job = Generator[Callable[[], Any], Any, Any]
"""One caller's work. It yields each blocking wait as a function, and is sent what that returned."""


class WrongResult(Exception):
    """The engine answered, but not with the right answer, so its time means nothing."""


class Finished(NamedTuple):
    result: Any
    seconds: float


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        raise WrongResult(f"{what}: got {reprlib.repr(got)}, want {reprlib.repr(want)}")


def timed(work: Callable[[], Any]) -> Finished:
    began = perf_counter()
    return Finished(work(), perf_counter() - began)


def run_jobs(jobs: Iterable[Job], in_flight: int) -> list[Finished]:
    """Keep `in_flight` jobs going from this one thread, and give their results in order.

    The jobs take turns, each waiting for its oldest call while the others' calls proceed. No
    engine pays for client threads, and with one in flight this is a plain blocking caller.
    """
    waiting = enumerate(jobs)
    turns: deque[tuple[int, Job, float, Callable[[], Any]]] = deque()
    finished: dict[int, Finished] = {}

    def begin(count: int) -> None:
        for number, job in islice(waiting, count):
            turns.append((number, job, perf_counter(), next(job)))

    begin(in_flight)
    while turns:
        number, job, began, wait = turns.popleft()
        answer = wait()
        try:
            turns.append((number, job, began, job.send(answer)))
        except StopIteration as end:
            finished[number] = Finished(end.value, perf_counter() - began)
            begin(1)
    return [finished[number] for number in range(len(finished))]


def latency_figures(seconds: Sequence[float]) -> Figures:
    """The 50th and 99th percentiles, by nearest rank."""
    ranked = sorted(seconds)
    return {
        f"p{rank}_s": ranked[math.ceil(len(ranked) * rank / 100) - 1] for rank in (50, 99) if ranked
    }


def scaled(count: int, size: float) -> int:
    return max(2, round(count * size))
