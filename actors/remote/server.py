"""The owner's side of the socket.

Each connection has a thread that reads and submits, and one that writes. The shard only queues its
answers, so no client can stall it. After each round of requests the reader submits a barrier, whose
answer goes through the same queue, and it stays at most two rounds ahead of the writer: a client
that stops reading stops being read. One that takes nothing for ten seconds is dropped, and asks
again when it wakes.
"""

import socket
from contextlib import suppress
from dataclasses import asdict
from logging import WARNING
from pathlib import Path
from queue import SimpleQueue
from selectors import EVENT_READ, PollSelector
from struct import pack as pack_struct
from threading import Semaphore, Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, get_args
from weakref import WeakSet

from cuebook.actors.api.link import Launch
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.errors import SystemClosed
from cuebook.actors.kernel.log import log_now
from cuebook.actors.remote import sockets, wire
from cuebook.journal.packing import pack, unpack

if TYPE_CHECKING:
    from cuebook.actors.api.owner import Owner

_ROUND = 256
_QUERY_WEIGHT = 16  # A small question can have a large answer.
_QUERIES = frozenset(get_args(requests.Query))
_CHANGES = frozenset(get_args(requests.Once.__annotations__["request"]))
_BYTES_PER_SEND = 1 << 18
_STALL_S = 5  # A send that is cut short is tried once more, so twice this.
_PARTING_S = 1.0
_RETRY_ACCEPT_S = 0.1
_END_OF_ROUND, _END = -1, -2


class Server:
    def __init__(self, owner: "Owner", directory: Path) -> None:
        self._owner = owner
        self._directory = directory
        self._listener = sockets.listen(directory)
        self._listener.setblocking(False)
        self._stop, self._stopped = map(sockets.unshared, socket.socketpair())
        self._connections: WeakSet[Connection] = WeakSet()
        self._thread = Thread(target=self._accept, name="cuebook-server", daemon=True)
        self._thread.start()

    def stop_listening(self) -> None:
        """While the store is still locked, so that the socket cannot be the next owner's."""
        self._stop.close()
        self._thread.join()
        with suppress(OSError):
            (self._directory / sockets.SOCKET_FILE).unlink()

    def close(self) -> None:
        """Send the last answers. Whatever has none, its client will ask of the next owner."""
        connections, deadline = list(self._connections), monotonic() + _PARTING_S
        for connection in connections:
            connection.finish()
        for connection in connections:
            connection.drop(within_s=deadline - monotonic())

    def _accept(self) -> None:
        with self._listener, self._stopped, PollSelector() as selector:
            selector.register(self._listener, EVENT_READ)
            selector.register(self._stopped, EVENT_READ)
            while all(ready.fileobj is self._listener for ready, _ in selector.select()):
                try:
                    self._connections.add(Connection(self._owner, self._listener.accept()[0]))
                except (OSError, RuntimeError) as error:  # out of descriptors or threads, for now
                    log_now(WARNING, "accept_failed", error=str(error))
                    sleep(_RETRY_ACCEPT_S)


class Connection:
    def __init__(self, owner: "Owner", accepted: socket.socket) -> None:
        self._owner = owner
        self._stream = sockets.SocketStream(accepted)
        accepted.setblocking(True)
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, pack_struct("ll", _STALL_S, 0))
        self.unanswered: set[int] = set()
        self.outbox: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._rounds_ahead = Semaphore(1)
        self._hung_up = False
        self._writer = Thread(target=self._serve, name="cuebook-answers", daemon=True)
        self._writer.start()

    def finish(self) -> None:
        self.outbox.put((_END, None))

    def drop(self, within_s: float) -> None:
        self._writer.join(max(within_s, 0))
        self._stream.hang_up()

    def _serve(self) -> None:
        reader = Thread(target=self._read, name="cuebook-requests", daemon=True)
        try:
            reader.start()
            with suppress(OSError):
                self._write()
        finally:
            self._hung_up = True
            self._stream.hang_up()
            self._rounds_ahead.release()
            if reader.is_alive():
                reader.join()
            self._stream.close()
            # The shard may keep this connection's waits for long: leave them nothing to hold.
            self.unanswered.clear()
            self.outbox = SimpleQueue()

    def _write(self) -> None:
        outbox, unsent, number = self.outbox, bytearray(), 0
        while number != _END:
            number, answer = outbox.get()
            if number == _END_OF_ROUND:
                self._rounds_ahead.release()
            elif number != _END and not isinstance(answer, SystemClosed):
                unsent += wire.frame(number, wire.pack_answer(answer))
            if unsent and (number == _END or outbox.empty() or len(unsent) >= _BYTES_PER_SEND):
                self._stream.send(bytes(unsent))
                unsent.clear()

    def _read(self) -> None:
        try:
            frames = wire.frames(self._stream.receive)
            hello = self._greet(next(frames)[1])
            weight = 0
            for number, body in frames:
                weight += self._take(hello, number, body)
                if weight >= _ROUND:
                    weight = 0
                    self._owner.submit(wire.BARRIER, 0, _EndOfRound(self, _END_OF_ROUND))
                    self._rounds_ahead.acquire()
                    if self._hung_up:
                        break
        except SystemClosed:
            return  # The server finishes the connection, once the shard has given its last answer.
        except (OSError, StopIteration, ValueError, TypeError, LookupError):
            pass  # The client has gone, or is none of ours.
        self.finish()

    def _greet(self, body: bytes) -> wire.Hello:
        owner, fields = self._owner, unpack(body)
        welcome = wire.Welcome(wire.VERSION, owner.store_id, asdict(owner.limits))
        self._stream.send(wire.frame(0, pack(welcome)))
        if fields[0] != wire.VERSION:
            raise ConnectionError("the client speaks another version")
        return wire.Hello(*fields)

    def _take(self, hello: wire.Hello, number: int, body: bytes) -> int:
        """Submit one request, and say how much of a round it takes up."""
        answer = _Answer(self, number)
        self.unanswered.add(number)
        try:
            if hello.secret_mark in body:
                body = wire.seal_secrets(body, hello.secret_mark, self._owner.seal)
            request = wire.unpack_request(body)
            if type(request) is wire.Withdraw:
                self.unanswered.discard(number)
                return 0
            if type(request) is Launch:
                request = self._owner.prepare(request)
            if type(request) in _CHANGES:
                request = requests.Once(hello.caller, number, request)
        except Exception as error:
            answer.set(error)
            return 1
        self._owner.submit(request, 0, answer)
        return _QUERY_WEIGHT if type(request) in _QUERIES else 1


class _Answer:
    """The kernel's `ReplyTo`, for one request of one connection."""

    __slots__ = ("_connection", "_number")

    def __init__(self, connection: Connection, number: int) -> None:
        self._connection = connection
        self._number = number

    def done(self) -> bool:
        return self._number not in self._connection.unanswered

    def set(self, value: Any = None) -> None:
        if not self.done():
            self._connection.unanswered.discard(self._number)
            self._connection.outbox.put((self._number, value))

    def set_exception(self, exc_info: Any) -> None:
        self.set(exc_info[1])


class _EndOfRound(_Answer):
    def done(self) -> bool:
        return False
