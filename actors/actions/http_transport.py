"""Sends requests to one server, each once, within a bound on its time and its answer's size."""

import http.client
import io
import socket
import time
from email.message import Message
from typing import Any

import urllib3
from urllib3 import exceptions

from cuebook.actors.actions.context import ActionError
from cuebook.actors.actions.http_request import Request, Response
from cuebook.journal.limits import MIB

_IDLE_CONNECTIONS = 128
_LARGEST_BODY_BYTES = 64 * MIB


class Transport:
    """Threads share it. Its pool knows one host, so no request can reach another."""

    def __init__(self, base_url: str, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._pool: Any = urllib3.connection_from_url(
            base_url,
            maxsize=_IDLE_CONNECTIONS,
            timeout=urllib3.Timeout(total=timeout_s),
            retries=False,
        )
        self._pool.ConnectionCls = type(
            "Connection", (self._pool.ConnectionCls,), {"response_class": _TimedResponse}
        )

    def send(self, request: Request) -> Response:
        try:
            return self._exchange(request)
        except exceptions.ConnectTimeoutError as error:  # also refusals and unknown names
            reason = f"cannot connect to {self._pool.host}:{self._pool.port}: {error.__cause__}"
            return Response(0, {}, "", reason, was_sent=False)
        except exceptions.TimeoutError:
            return Response(0, {}, "", f"the request timed out after {self._timeout_s:g} s")
        except exceptions.HTTPError as error:
            return Response(0, {}, "", f"the request failed: {error.__context__ or error}")

    def _exchange(self, request: Request) -> Response:
        answer = self._pool.urlopen(
            request.method,
            request.target,
            body=request.body,
            headers=request.headers,
            redirect=False,
            preload_content=False,
        )
        body = bytearray()
        for chunk in answer.stream():
            body += chunk
            if len(body) > _LARGEST_BODY_BYTES:
                answer.close()
                raise ActionError(f"the answer is larger than {_LARGEST_BODY_BYTES:,} bytes")
        return Response(
            answer.status,
            dict(answer.headers.itermerged()),
            _text_or_bytes(bytes(body), answer.headers.get("Content-Type", "")),
            retry_after_s=_retry_after_s(answer),
        )


def _text_or_bytes(body: bytes, content_type: str) -> str | bytes:
    header = Message()
    header["Content-Type"] = content_type
    try:
        text = body.decode(header.get_content_charset("utf-8"))
    except (ValueError, LookupError):
        return body
    return body if "\0" in text else text.removeprefix("\ufeff")


def _retry_after_s(answer: urllib3.BaseHTTPResponse) -> float | None:
    try:
        return urllib3.Retry().get_retry_after(answer)
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return None


class _TimedResponse(http.client.HTTPResponse):
    """A socket's timeout starts over at each read, so a server that drips would never meet it.

    This takes what urllib3 has left of the total as the deadline of all the reads together.
    """

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), sock))


class _TimedReader(io.RawIOBase):
    def __init__(self, raw: Any, sock: socket.socket) -> None:
        self._raw = raw
        self._socket = sock
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        left_s = self._deadline - time.monotonic()
        if left_s <= 0:
            raise TimeoutError
        self._socket.settimeout(left_s)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()
