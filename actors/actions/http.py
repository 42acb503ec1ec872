"""`http_module`: a module whose actions call one HTTP server."""

import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from cuebook.actors.actions import http_request
from cuebook.actors.actions.context import ActionError, current_action
from cuebook.actors.actions.http_request import Request, Response
from cuebook.actors.actions.module import Module, Retry
from cuebook.actors.arguments import Duration, bad_argument, nanoseconds

if TYPE_CHECKING:
    from cuebook.actors.actions.http_transport import Transport

_DEFAULT_RETRY = Retry(attempts=4, delay=0.25, factor=2, max_delay=30)
_TRY_LATER = frozenset({429, 502, 503, 504})
_LONGEST_RETRY_AFTER_S = 3600
_METHOD = re.compile(r"[A-Za-z]+")

Answer = tuple[int, dict[str, str], str | bytes, str | None]
"""`(status, headers, body, error)`."""


def http_module(
    name: str, base_url: str, *, retry: Retry | None = None, timeout: Duration = 30
) -> Module:
    """A module with `call_api` and `post_value`, which reach only what is under `base_url`.

    Giving `retry` declares that the server honours `Idempotency-Key`, so that any method may be
    repeated. `timeout` bounds each request as a whole.
    """
    base_path = http_request.base_path(base_url)
    if (timeout_s := nanoseconds(timeout, "timeout") / 1e9) <= 0:
        raise bad_argument("timeout", timeout, "more than zero")
    module, policy = Module(name), retry or _DEFAULT_RETRY

    def exchange(request: Request, repeatable: bool) -> Answer:
        response = _transport(base_url, timeout_s).send(request)
        may_retry = policy.then == "park" or not current_action().last_attempt
        if may_retry and _worth_retrying(response, repeatable or retry is not None):
            reason = response.error or f"the server answered {response.status}"
            raise ActionError(reason, retry=True, retry_after=response.retry_after_s)
        return response.status, response.headers, response.body, response.error

    @module.action(retry=policy)
    def call_api(method: Any, path: Any, headers: Any = None, body: Any = None) -> Answer:
        if not isinstance(method, str) or not _METHOD.fullmatch(method):
            raise ActionError('for parameter method: want a word such as "GET" or "POST"')
        fields = http_request.header_fields(headers, reserved=())
        if all(field.lower() != "idempotency-key" for field in fields):
            fields["Idempotency-Key"] = current_action().idempotency_key.encode()
        request = Request(
            method.upper(),
            http_request.target(base_path, path),
            fields,
            http_request.body_bytes(body),
        )
        return exchange(request, repeatable=request.method in ("GET", "HEAD"))

    @module.action(retry=policy)
    def post_value(path: Any, value: Any, headers: Any = None) -> Answer:
        fields = http_request.header_fields(headers, reserved=("content-type", "idempotency-key"))
        fields["Content-Type"] = b"application/json"
        fields["Idempotency-Key"] = current_action().idempotency_key.encode()
        body = json.dumps(http_request.value_envelope(value)).encode()
        request = Request("POST", http_request.target(base_path, path), fields, body)
        return exchange(request, repeatable=True)

    for action in (call_api, post_value):  # so that an error about arguments names it plainly
        action.__qualname__ = action.__name__
    return module


@cache
def _transport(base_url: str, timeout_s: float) -> "Transport":
    """Kept outside the module, which Ray must be able to pickle."""
    from cuebook.actors.actions.http_transport import Transport  # urllib3 is slow to import

    return Transport(base_url, timeout_s)


def _worth_retrying(response: Response, repeatable: bool) -> bool:
    if not response.was_sent:
        return True
    soon = (response.retry_after_s or 0) <= _LONGEST_RETRY_AFTER_S
    return repeatable and response.status in _TRY_LATER and soon
