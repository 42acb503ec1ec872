"""Expense claims over HTTP, served by several processes: python web.py STORE PORT

PUT  /expenses/ID      {"employee": "...", "cents": 1250}   starts a claim, once for each ID
GET  /expenses/ID                                           says how it stands
POST /decisions/TOKEN  "approve" or "reject"                answers it
"""

import json
import os
import signal
import sys
from http import HTTPStatus
from multiprocessing import get_context
from wsgiref.simple_server import make_server

from cuebook.actors import (
    ActorEnded,
    ActorSystem,
    BadToken,
    KeyConflict,
    NotFound,
    Status,
    Unavailable,
)

WORKERS = 3
LONGEST_BODY = 4096
STATUS_BY_ERROR = {
    NotFound: HTTPStatus.NOT_FOUND,
    BadToken: HTTPStatus.FORBIDDEN,
    KeyConflict: HTTPStatus.CONFLICT,
    ActorEnded: HTTPStatus.GONE,
    Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    ValueError: HTTPStatus.BAD_REQUEST,
}


def handle(system: ActorSystem, method: str, path: str, body: object) -> object:
    match method, path.split("/")[1:], body:
        case "PUT", ["expenses", key], {"employee": str(employee), "cents": int(cents)}:
            return system.start_workflow("expense", [employee, cents], key=key).info().status
        case "GET", ["expenses", key], None:
            claim = system.get(key)
            return claim.result() if (status := claim.info().status) is Status.DONE else status
        case "POST", ["decisions", token], "approve" | "reject":
            # With one key for all answers, the first stands and a second click is harmless.
            return system.send_to_channel(token, body, idempotency_key="decision")
    raise ValueError("no such request")


def make_app(system: ActorSystem):
    def app(request, start_response):
        try:
            length = min(abs(int(request.get("CONTENT_LENGTH") or 0)), LONGEST_BODY)
            body = json.loads(request["wsgi.input"].read(length) or "null")
            answer = handle(system, request["REQUEST_METHOD"], request["PATH_INFO"], body)
            status = HTTPStatus.OK
        except tuple(STATUS_BY_ERROR) as error:
            status = next(to for kind, to in STATUS_BY_ERROR.items() if isinstance(error, kind))
            answer = status.phrase
        headers = [("Content-Type", "application/json"), ("Worker", str(os.getpid()))]
        start_response(f"{status.value} {status.phrase}", headers)
        return [json.dumps(answer).encode()]

    return app


if __name__ == "__main__":
    # Connected once, before the fork. Each worker gets a connection of its own when it needs one.
    server = make_server("127.0.0.1", int(sys.argv[2]), make_app(ActorSystem.connect(sys.argv[1])))
    server.RequestHandlerClass.log_request = lambda *_: None  # Paths hold tokens.
    for _ in range(WORKERS):
        get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    signal.pause()
