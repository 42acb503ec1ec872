"""The `Link` to a shard that another process owns.

A request is kept until its answer comes, and every new connection begins by sending again all that
are kept, in order. The shard takes each of them once (`kernel/callers.py`). Callers only queue
frames: one thread connects and writes whatever has gathered, and another reads.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread, current_thread
from time import monotonic, sleep
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

from cuebook.actors.api.link import Launch
from cuebook.actors.api.reply import Reply
from cuebook.actors.arguments import BadArgument
from cuebook.actors.fresh import fresh_bytes
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.ports import fail
from cuebook.actors.kernel.requests import AwaitEnd
from cuebook.actors.remote import wire
from cuebook.actors.remote.errors import Unavailable
from cuebook.dsl.definition import Definition
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.journal.packing import pack, unpack

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.005, 0.2
_IDLE_S = 30  # Then it hangs up and its threads end, so that a forgotten client costs nothing.
_CLOSING_S = 10
_MOST_UNSENT_BYTES = 32 << 20
_LOOK_FOR_ROOM_S = 0.001
_SECRET_MARK = fresh_bytes(wire.SECRET_MARK_BYTES)
_WITHDRAWAL = wire.pack_request(wire.Withdraw())

Frames = Iterator[tuple[int, bytes]]


class Stream(Protocol):
    """Bytes in order, both ways, until it breaks with an `OSError`."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Empty at the end. Until `greeted`, it waits only a few seconds."""

    def greeted(self) -> None: ...

    def hang_up(self) -> None:
        """From any thread: make `send` and `receive` end."""

    def close(self) -> None: ...


class _Call(NamedTuple):
    frame: bytes
    reply: Reply[Any]
    made: float


class Client:
    """`dial` raises `OSError` while there is no owner. `name` says of what, in errors."""

    shards = 1

    def __init__(self, dial: Callable[[], Stream], name: str, patience_s: float) -> None:
        self._dial = dial
        self._name = name
        self._patience_s = patience_s
        self.limits = DEFAULT_LIMITS
        """The owner's, once there has been one."""
        self.store_id = ""
        self._closed = Event()
        self._start_afresh()
        _clients.add(self)
        with suppress(OSError, CuebookError):
            self._greet()[0].close()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._caller = fresh_bytes(16)
        self._number = 0
        self._lock = Lock()
        self._calls: dict[int, _Call] = {}
        self._writer: Thread | None = None
        self._reader: Thread | None = None
        self._unsent_bytes = 0  # queued since the writer last looked
        # Both are `None` between connections. An empty frame ends the writing.
        self._stream: Stream | None = None
        self._outbox: SimpleQueue[bytes] | None = None

    def seal(self, text: str) -> bytes:
        return wire.mark_secret(_SECRET_MARK, text)

    def submit(self, request: object, placement: int, reply: Reply[Any]) -> None:
        if type(request) is Launch and isinstance(request.code, Definition):
            raise BadArgument(
                f"only the store's owner can start a definition: register {request.code.id} "
                "there, in machines=, and start it by its name"
            )
        if os.getpid() != self._process:  # Some web servers fork without running Python's hooks.
            self.after_fork()
        body = wire.pack_request(request)
        self._wait_for_room()
        with self._lock:
            if self._closed.is_set():
                raise SystemClosed("the system is closed")
            self._number = number = self._number + 1
            self._calls[number] = call = _Call(wire.frame(number, body), reply, monotonic())
            if self._outbox is not None:
                self._outbox.put(call.frame)
                self._unsent_bytes += len(call.frame)
            elif self._writer is None:
                writer = Thread(target=self._keep_in_touch, name="cuebook-client", daemon=True)
                writer.start()
                self._writer = writer
        if type(request) is AwaitEnd:
            reply.when_done(partial(self._withdraw, number))

    def close(self) -> None:
        """What has been sent is seen into the store first, if there is an owner."""
        if self._calls:
            with suppress(CuebookError):
                self.submit(wire.BARRIER, 0, barrier := Reply[Any]())
                self._patience_s = 0
                barrier.get(timeout=_CLOSING_S)
        with self._lock:
            self._closed.set()
            if self._stream is not None:
                self._stream.hang_up()
        self._give_up(SystemClosed("the system was closed before it could answer"))

    def after_fork(self) -> None:
        """In the child, which has none of the threads, and is another caller."""
        calls = list(self._calls.values())
        self._start_afresh()
        for call in calls:
            fail(call.reply, SystemClosed("the call was made before this process forked"))

    def _wait_for_room(self) -> None:
        """Slow a caller that submits faster than the owner reads."""
        while self._unsent_bytes >= _MOST_UNSENT_BYTES:
            if current_thread() in (self._reader, self._writer):
                return
            sleep(_LOOK_FOR_ROOM_S)

    def _withdraw(self, number: int) -> None:
        if number in self._calls:  # It ran out of time.
            with self._lock:
                if self._calls.pop(number, None) is not None and self._outbox is not None:
                    self._outbox.put(wire.frame(number, _WITHDRAWAL))

    def _keep_in_touch(self) -> None:
        lost, pause = monotonic(), _FIRST_RETRY_S
        while self._has_calls():
            try:
                self._converse(*self._greet())
                lost, pause = monotonic(), _FIRST_RETRY_S
            except CuebookError as error:
                self._give_up(error)
            except OSError as error:
                if lost <= (cutoff := monotonic() - self._patience_s):
                    reason = error.strerror or error
                    self._give_up(Unavailable(f"{self._name} is unavailable: {reason}"), cutoff)
                self._closed.wait(pause)
                pause = min(pause * 2, _LONGEST_RETRY_S)
            except Exception as error:  # If this thread died, every call would wait for ever.
                self._give_up(Unavailable(f"{self._name} cannot be reached: {error!r}"))

    def _has_calls(self) -> bool:
        with self._lock:
            if not self._calls:
                self._writer = None
            return bool(self._calls)

    def _give_up(self, error: CuebookError, made_by: float = float("inf")) -> None:
        with self._lock:
            old = list(takewhile(lambda item: item[1].made <= made_by, self._calls.items()))
            for number, _ in old:
                del self._calls[number]
        for _, call in old:
            fail(call.reply, type(error)(*error.args))  # Each gathers a traceback of its own.

    def _greet(self) -> tuple[Stream, Frames]:
        stream = self._dial()
        try:
            hello = wire.Hello(wire.VERSION, self._caller, _SECRET_MARK)
            stream.send(wire.frame(0, pack(hello)))
            frames = wire.frames(stream.receive)
            if (first := next(frames, None)) is None:
                raise ConnectionError("its owner hung up")
            self._accept(unpack(first[1]))
            stream.greeted()
        except BaseException:
            stream.close()
            raise
        return stream, frames

    def _accept(self, fields: tuple[Any, ...]) -> None:
        if fields[0] != wire.VERSION:
            raise Unavailable(f"{self._name} is owned by another version of cuebook")
        welcome = wire.Welcome(*fields)
        if self.store_id not in ("", welcome.store):  # Handles would name other actors in it.
            raise Unavailable(f"{self._name} has been replaced by another: connect again")
        self.store_id, self.limits = welcome.store, Limits(**welcome.limits)

    def _converse(self, stream: Stream, frames: Frames) -> None:
        outbox = SimpleQueue[bytes]()
        with self._lock:
            for call in self._calls.values():
                outbox.put(call.frame)
            if self._closed.is_set():
                outbox.put(b"")
            self._stream, self._outbox = stream, outbox
        self._reader = reader = Thread(
            target=self._read, args=(stream, frames, outbox), name="cuebook-client", daemon=True
        )
        try:
            reader.start()
            self._write(stream, outbox)
        except OSError:
            reader.join(_LONGEST_RETRY_S)  # An owner's last answers may still be unread.
        finally:
            with self._lock:
                self._stream = self._outbox = None
                self._unsent_bytes = 0
            stream.hang_up()
            if reader.is_alive():
                reader.join()
            stream.close()

    def _write(self, stream: Stream, outbox: SimpleQueue[bytes]) -> None:
        while True:
            try:
                batch = [outbox.get(timeout=_IDLE_S)]
            except Empty:
                if self._calls:
                    continue
                return
            with self._lock:
                batch += [outbox.get() for _ in range(outbox.qsize())]
                self._unsent_bytes = 0
            if not all(batch):
                return
            stream.send(b"".join(batch))

    def _read(self, stream: Stream, frames: Frames, outbox: SimpleQueue[bytes]) -> None:
        try:
            with suppress(OSError):
                for number, body in frames:
                    answer = wire.unpack_answer(body)
                    with self._lock:
                        call = self._calls.pop(number, None)
                    if call is not None and isinstance(answer, CuebookError):
                        fail(call.reply, answer)
                    elif call is not None:
                        call.reply.set(answer)
        finally:
            outbox.put(b"")
            stream.hang_up()  # The writer may be in a `send` that nothing else would end.


def _after_fork() -> None:
    for client in list(_clients):
        client.after_fork()


_clients: WeakSet[Client] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
