"""The thread that runs a shard."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import islice
from operator import attrgetter
from queue import Empty, SimpleQueue
from threading import Lock, get_ident, local
from time import monotonic, sleep, thread_time
from typing import Any, NamedTuple

import pykka
from msgspec import Struct

from cuebook.actors.kernel.collecting import Collecting
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.interruptible import acquire
from cuebook.actors.kernel.ports import ReplyTo, fail
from cuebook.actors.kernel.requests import payload_bytes
from cuebook.actors.kernel.shard import Shard
from cuebook.actors.kernel.switching import Switching
from cuebook.journal.errors import StoreError

_LONGEST_NAP_S = 1.0  # The wall clock can jump, and the nap is timed by another.
# A retry reloads all that is in flight, so a long one is followed by a longer rest.
_RETRY_AFTER_FAILURE_S = 0.25
_REST_PER_FAILED_STEP = 10
_LONGEST_REST_S = 10
_BYTES_PER_REQUEST = 4096
_MOST_QUEUED_BYTES = 32 << 20
_LOOK_FOR_ROOM_S = 0.001


class _ThisThread(local):
    runs_a_shard = False


this_thread = _ThisThread()


class Letter(Struct):
    message: Any
    reply_to: ReplyTo | None
    weight: int = 0
    """What a caller's request counts for, in bytes, while it is queued."""


class Close(NamedTuple):
    grace_s: float
    """How long running actions get to land, so that they need not run again."""


class ShardActor(pykka.ThreadingActor):
    """pykka's loop takes one message at a time; this one takes all there are, for one commit.

    Callers share no `Condition` with it, since a Ctrl-C inside one can leave that locked.
    """

    use_daemon_thread = True  # Exiting without closing is only a crash.
    actor_inbox: "SimpleQueue[Any]"

    def __init__(self) -> None:
        super().__init__()
        self._has_closed = False
        self._close_waiters: list[Lock] = []
        self._queued_bytes = 0  # Callers add to it, and the shard counts afresh when it is high.
        self._last_step_s = 0.0
        self._switching = Switching()
        self._collecting = Collecting()
        self._thread_id: int | None = None

    def run(
        self, shard: Shard, on_closing: Callable[[], None], on_closed: Callable[[], None]
    ) -> None:
        """As `start`, but outside pykka's registry, which `stop_all` empties for everyone.

        The hooks run on this thread, however it ends: before the store closes, and last of all.
        """
        self._shard, self._on_closing, self._on_closed = shard, on_closing, on_closed
        self._start_actor_loop()

    def submit(self, request: object, reply_to: ReplyTo | None = None, weight: int = 0) -> None:
        self.actor_inbox.put(Letter(request, reply_to, weight))
        if self.actor_stopped.is_set():
            self._refuse_the_rest()

    def submit_in_turn(self, request: object, reply_to: ReplyTo) -> None:
        """Slow a caller that submits faster than the shard commits."""
        while self._queued_bytes >= _MOST_QUEUED_BYTES:
            if self.actor_stopped.is_set() or self.is_current():
                break
            sleep(_LOOK_FOR_ROOM_S)
        weight = payload_bytes(request) + _BYTES_PER_REQUEST
        self._queued_bytes += weight
        self.submit(request, reply_to, weight)

    def wait_until_closed(self) -> None:
        """On a lock of its own, which a Ctrl-C cannot leave shut against other callers."""
        (closed := Lock()).acquire()
        self._close_waiters.append(closed)
        if not self._has_closed:
            acquire(closed)

    def is_current(self) -> bool:
        """It cannot wait for itself, as a log handler that calls back would have it do."""
        return get_ident() == self._thread_id

    @staticmethod
    def _create_actor_inbox() -> Any:
        return SimpleQueue()

    def _actor_loop(self) -> None:
        self._thread_id, this_thread.runs_a_shard = get_ident(), True
        with ExitStack() as last:  # These run in reverse, each even if another raises.
            last.callback(self._tell_of_closing)
            last.callback(self._switching.restore)
            last.callback(self._on_closed)
            last.callback(self._refuse_the_rest)
            last.callback(self.actor_stopped.set)
            last.callback(self._shard.close)
            try:
                close = self._serve()
            finally:
                self._collecting.restore()
                self._on_closing()
            self._let_actions_land(monotonic() + close.grace_s)
            if self._shard.failure is None:
                with suppress(StoreError):  # The log is as durable as the rows.
                    self._shard.store.empty_log()

    def _serve(self) -> Close:
        close = None
        while close is None:
            close = self._gather(self._nap())
            began, worked_s = monotonic(), thread_time()
            self._shard.step()
            self._last_step_s = monotonic() - began
            self._switching.after_step(self._last_step_s, thread_time() - worked_s)
            self._collecting.after_step(self._shard.post.work)
            if self._queued_bytes > _MOST_QUEUED_BYTES // 2:
                self._queued_bytes = sum(map(attrgetter("weight"), self._shard.desk.intake))
        return close

    def _let_actions_land(self, deadline: float) -> None:
        shard = self._shard
        shard.launches_actions = False
        while shard.desk.intake and shard.failure is None:  # all that was sent before the close
            shard.step()
        while shard.flights.withdraw_all() and (left := deadline - monotonic()) > 0:
            self._gather(min(left, self._nap()))
            shard.step()

    def _nap(self) -> float:
        shard = self._shard
        if shard.failure is not None:
            self._collecting.restore()
            rest = min(self._last_step_s * _REST_PER_FAILED_STEP, _LONGEST_REST_S)
            return max(rest, _RETRY_AFTER_FAILURE_S)
        if shard.has_work():
            return 0
        due, longest = shard.next_due(), self._collecting.longest_nap_s(_LONGEST_NAP_S)
        return longest if due is None else min((due - shard.clock()) / 1e9, longest)

    def _gather(self, nap: float) -> Close | None:
        inbox, intake, close = self.actor_inbox, self._shard.desk.intake, None
        try:
            first = inbox.get(timeout=max(nap, 0))
        except Empty:
            return None
        for letter in (first, *islice(iter(inbox.get, None), inbox.qsize())):
            if type(letter.message) is Close:
                close = letter.message
            else:
                intake.append(letter)
        return close

    def _tell_of_closing(self) -> None:
        self._has_closed = True
        for closed in self._close_waiters:
            closed.release()

    def _refuse_the_rest(self) -> None:
        with suppress(Empty):
            while True:
                fail(self.actor_inbox.get_nowait().reply_to, SystemClosed("the system is closed"))
