"""Threads for blocking actions.

Nobody knows whether an action will block. So whoever takes a flight and leaves others queued calls
one more worker, and only one is being called at a time. Quick actions are all run by the first
worker, before the second gets the GIL; slow ones soon have a thread each. A new thread stands by
while actions are quick, or those that let go of the GIL for a moment would hire hundreds.
"""

import time
from collections.abc import Callable, Iterable
from logging import ERROR
from queue import SimpleQueue
from threading import Lock
from typing import Any

import pykka

from cuebook.actors.actions.queues import FairQueue
from cuebook.actors.kernel.log import log_now
from cuebook.actors.kernel.ports import Flight

MOST_WORKERS = 512
_QUICK_ACTION_S = 0.0002


class Worker(pykka.ThreadingActor):
    use_daemon_thread = True  # A hung action must not hang the interpreter's exit.

    def __init__(self, pool: "WorkerPool") -> None:
        super().__init__()
        self._pool = pool

    def hire(self) -> None:
        """As `start`, but outside pykka's registry, which `stop_all` empties for everyone."""
        self._start_actor_loop()

    def on_start(self) -> None:
        self._pool.wait_until_needed()

    def on_receive(self, message: object) -> None:
        self._pool.work(self)

    @staticmethod
    def _create_actor_inbox() -> Any:
        return SimpleQueue()


class WorkerPool:
    def __init__(self, run: Callable[[Flight], None]) -> None:
        self._run = run
        self._lock = Lock()
        self._queue = FairQueue()
        self._idle: list[Worker] = []
        self._vacancies = MOST_WORKERS
        self._hired = self._taken = 0
        self._calling = False
        self._closed = False

    def submit(self, flights: Iterable[Flight]) -> None:
        with self._lock:
            for flight in flights:
                self._queue.put(flight)
        self._call_one()

    def add_vacancies(self, count: int) -> None:
        """A worker that waits for the system itself is not counted, lest they all do."""
        with self._lock:
            self._vacancies += count
        self._call_one()

    def wait_until_needed(self) -> None:
        """At least one pause, which gives back the GIL that starting a thread hands it."""
        while True:
            began, taken = time.monotonic(), self._taken
            time.sleep(_QUICK_ACTION_S)
            worked_s = (time.monotonic() - began) * self._hired
            if (self._taken - taken) * _QUICK_ACTION_S <= worked_s:
                self._hired += 1
                return

    def work(self, worker: Worker) -> None:
        with self._lock:
            self._calling = False
        while True:
            with self._lock:
                if self._closed:
                    worker.stop()
                    return
                if (flight := self._queue.take()) is None:
                    self._idle.append(worker)
                    return
                self._taken += 1
            if not self._calling:
                self._call_one()
            self._run(flight)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.stop()

    def _call_one(self) -> None:
        with self._lock:
            if self._calling or not self._queue or not (self._idle or self._vacancies > 0):
                return
            self._calling = True
            worker = self._idle.pop() if self._idle else None
            self._vacancies -= worker is None
        if worker is None:
            worker = Worker(self)
            try:
                worker.hire()
            except RuntimeError as error:  # The workers that there are will get to it.
                log_now(ERROR, "worker_not_started", error=str(error))
                with self._lock:
                    self._calling = False
                    self._vacancies += 1
                return
        worker.actor_ref.tell(None)
