"""A client's end of a session with a `ShardHost`."""

from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from itertools import count
from typing import Any

import ray
from ray.exceptions import RayError

from cuebook.actors.fresh import fresh_bytes
from cuebook.actors.remote.cluster.host import POLL_S

NAMESPACE = "cuebook"

_OPENING_S = 3.0
_READING_S = POLL_S + 5
_DOWN = "its process or its node is down"


def find_host(name: str) -> Any:
    try:
        return ray.get_actor(name, namespace=NAMESPACE)
    except ValueError:
        return None


class RayStream:
    """A `client.Stream`. One write and one read are in flight, each with all that has gathered."""

    def __init__(self, host_name: str, shard_id: str) -> None:
        _check_connected()
        try:
            self._host = find_host(host_name)
        except RayError as error:
            raise ConnectionError(f"Ray cannot be reached: {error}") from None
        if self._host is None:
            raise ConnectionError("it has been stopped")
        self._session = fresh_bytes(16)
        self._reads, self._writes = count(), count()
        self._hung_up = Future[None]()
        if (refusal := self._call("open", shard_id, timeout_s=_OPENING_S)) is not None:
            raise ConnectionError(refusal)

    def send(self, data: bytes) -> None:
        # With no timeout, since a busy owner reads slowly. It is `receive` that notices a loss.
        timeout_s = None if (number := next(self._writes)) else _OPENING_S
        if not self._call("write", number, data, timeout_s=timeout_s):
            raise ConnectionError("its session has ended")

    def receive(self) -> bytes:
        while (data := self._call("read", next(self._reads), timeout_s=_READING_S)) is None:
            pass
        return bytes(data)

    def greeted(self) -> None:
        pass

    def hang_up(self) -> None:
        with suppress(InvalidStateError):
            self._hung_up.set_result(None)

    def close(self) -> None:
        with suppress(ConnectionError):
            _check_connected()
            self._host.close.remote(self._session)

    def _call(self, method: str, *args: object, timeout_s: float | None) -> Any:
        _check_connected()
        try:
            answer = getattr(self._host, method).remote(self._session, *args).future()
            wait((answer, self._hung_up), timeout_s, FIRST_COMPLETED)
            return answer.result(timeout=0)
        except (RayError, TimeoutError):
            raise ConnectionError(_DOWN) from None


def _check_connected() -> None:
    # Any call would start a new Ray, with Ray's own defaults.
    if not ray.is_initialized():
        raise ConnectionError("this process has left its Ray cluster")
