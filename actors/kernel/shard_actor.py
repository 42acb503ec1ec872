"""The thread that runs a shard."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Condition, get_ident
from time import monotonic
from typing import Any, NamedTuple

import pykka

from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.ports import ReplyTo, fail
from cuebook.actors.kernel.shard import Shard
from cuebook.journal.errors import StoreError

_LONGEST_NAP_S = 1.0  # The wall clock can jump, and the nap is timed by another.
# A retry reloads all that is in flight, so a long one is followed by a longer rest.
_RETRY_AFTER_FAILURE_S = 0.25
_REST_PER_FAILED_STEP = 10
_LONGEST_REST_S = 10
_MOST_QUEUED_REQUESTS = 8192


class Letter(NamedTuple):
    message: Any
    reply_to: ReplyTo | None


class Close(NamedTuple):
    grace_s: float
    """How long running actions get to land, so that they need not run again."""


class ShardActor(pykka.ThreadingActor):
    """pykka's loop takes one message at a time; this one takes all there are, for one commit."""

    use_daemon_thread = True  # Exiting without closing is only a crash.
    actor_inbox: "SimpleQueue[Any]"

    def __init__(self) -> None:
        super().__init__()
        self._room = Condition()
        self._waiting_for_room = 0
        self._last_step_s = 0.0
        self._thread_id: int | None = None

    def run(self, shard: Shard) -> None:
        """As `start`, but outside pykka's registry, which `stop_all` empties for everyone."""
        self._shard = shard
        self._start_actor_loop()

    def submit(self, request: object, reply_to: ReplyTo | None = None) -> None:
        self.actor_inbox.put(Letter(request, reply_to))
        if self.actor_stopped.is_set():
            self._refuse_the_rest()

    def wait_for_room(self) -> None:
        """Slow a caller that submits faster than the shard commits."""
        if self._is_full() and get_ident() != self._thread_id:  # It cannot wait for itself.
            with self._room:
                self._waiting_for_room += 1
                try:
                    self._room.wait_for(lambda: not self._is_full())
                finally:
                    self._waiting_for_room -= 1

    @staticmethod
    def _create_actor_inbox() -> Any:
        return SimpleQueue()

    def _actor_loop(self) -> None:
        self._thread_id = get_ident()
        try:
            close = None
            while close is None:
                close = self._gather(self._nap())
                began = monotonic()
                self._shard.step()
                self._last_step_s = monotonic() - began
                self._make_room()
            self._let_actions_land(monotonic() + close.grace_s)
            if self._shard.failure is None:
                with suppress(StoreError):  # The log is as durable as the rows.
                    self._shard.store.empty_log()
        finally:
            try:
                self._shard.close()
            finally:
                self.actor_stopped.set()
                self._refuse_the_rest()
                self._make_room()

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
            rest = min(self._last_step_s * _REST_PER_FAILED_STEP, _LONGEST_REST_S)
            return max(rest, _RETRY_AFTER_FAILURE_S)
        if shard.has_work():
            return 0
        due = shard.next_due()
        return _LONGEST_NAP_S if due is None else min((due - shard.clock()) / 1e9, _LONGEST_NAP_S)

    def _gather(self, nap: float) -> Close | None:
        inbox, close = self.actor_inbox, None
        letters = []
        if nap > 0:
            with suppress(Empty):
                letters.append(inbox.get(timeout=nap))
        letters += [inbox.get() for _ in range(inbox.qsize())]
        for letter in letters:
            if type(letter.message) is Close:
                close = letter.message
            else:
                self._shard.desk.intake.append(letter)
        return close

    def _is_full(self) -> bool:
        queued = self.actor_inbox.qsize() + len(self._shard.desk.intake)
        return queued >= _MOST_QUEUED_REQUESTS and not self.actor_stopped.is_set()

    def _make_room(self) -> None:
        if self._waiting_for_room:
            with self._room:
                self._room.notify_all()

    def _refuse_the_rest(self) -> None:
        with suppress(Empty):
            while True:
                fail(self.actor_inbox.get_nowait().reply_to, SystemClosed("the system is closed"))
