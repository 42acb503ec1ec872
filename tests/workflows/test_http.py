"""`http_module`, against a real server."""

import socket
import threading
from contextlib import suppress

import pytest

from cuebook.actors import Retry, Sensitive, Status, http_module
from tests.support.flows import script
from tests.support.http_server import HttpServer, Reply

API = 'load("module:api", "call_api", "post_value")'


@pytest.fixture
def api(open_flows, server):
    return open_flows([http_module("api", server.url + "/v4/")])


def call(flows, expression):
    return flows.run(f"future = {expression}\nsleep(SECOND)\nreturn gather(future)", API)


def test_call_api_sends_what_it_is_given_under_the_base_path(api, server):
    server.reply_with(Reply(201, '{"ok": "é"}', {"X-Next-Page": "2"}))
    status, headers, body, error = call(
        api, 'call_api("put", "/files/a%2Fb?q=x y", headers = {"X-A": "1"}, body = "ü")'
    )
    assert (status, headers["X-Next-Page"], body, error) == (201, "2", '{"ok": "é"}', None)
    (request,) = server.requests
    assert (request.method, request.path) == ("PUT", "/v4/files/a%2Fb?q=x%20y")
    assert (request.headers["X-A"], request.body) == ("1", "ü".encode())


@pytest.mark.parametrize(
    ("content", "content_type", "body"),
    [
        (b"\x89PNG\xff", "image/png", b"\x89PNG\xff"),
        (b"\x00\x01", "application/octet-stream", b"\x00\x01"),
        (b"caf\xe9", "text/plain; charset=iso-8859-1", "café"),
        (b"\xef\xbb\xbf{}", "application/json", "{}"),
        (b"", "", ""),
    ],
)
def test_a_body_is_a_string_unless_it_is_not_text(api, server, content, content_type, body):
    server.reply_with(Reply(200, content, {"Content-Type": content_type}))
    assert call(api, 'call_api("GET", "/")')[2] == body


@pytest.mark.parametrize("status", [302, 404, 500])
def test_other_answers_are_ordinary_statuses_and_redirects_are_not_followed(api, server, status):
    server.reply_with(Reply(status, "text", {"Location": "/v4/elsewhere"}))
    assert call(api, 'call_api("GET", "/")')[::3] == (status, None)
    assert len(server.requests) == 1


def test_a_secret_reaches_the_server_and_its_echo_is_scrubbed(api, server):
    server.respond = lambda request: Reply(401, f"bad {request.headers['Authorization']}")
    source = f"""{API}
def main(w, token):
    sleep(time.second)
    return gather(call_api("POST", "/?t=" + token, {{"Authorization": "Bearer " + token}}, token))
"""
    api.start(source, [Sensitive("hunter2")])
    assert "hunter2" not in repr(api.finish())
    (request,) = server.requests
    assert request.headers["Authorization"] == "Bearer hunter2"
    assert (request.path, request.body) == ("/v4/?t=hunter2", b"hunter2")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ('call_api("GET", "{url}/v4/x")', "must stay under"),
        ('call_api("GET", "//127.0.0.1:{port}/x")', "must stay under"),
        ('call_api("GET", "/a/../../admin")', "must stay under"),
        ('call_api("GET", "/%2e%2E%2fadmin")', "must stay under"),
        ('post_value("..", value = 1)', "must stay under"),
        ('call_api("GET", "/a\\r\\nX: y")', "line break"),
        ('call_api("GET / HTTP/1.1", "/")', "parameter method"),
        ('call_api("GET", "/", {{"X": "a\\nY: b"}})', "header X: it holds a line break"),
        ('call_api("GET", "/", {{"X Y": "a"}})', "not a header name"),
        ('call_api("GET", "/", {{"X": 1}})', "header X: got int"),
        ('call_api("GET", "/", {{"host": "a"}})', "sets host itself"),
        ('call_api("POST", "/", body = {{}})', "json.encode"),
        ('post_value("/", value = 1, headers = {{"content-type": "a"}})', "sets content-type"),
        ('post_value("/", value = 1, headers = {{"Idempotency-Key": "a"}})', "sets Idempotency"),
        ('post_value("/", value = {{"a": [b"x"]}})', "value['a'][0]: post_value cannot send"),
    ],
)
def test_a_bad_request_fails_and_is_never_sent(api, server, expression, words):
    expression = expression.format(url=server.url, port=server.port)
    assert words in api.failure(f"gather({expression})", API).message
    assert server.requests == []


@pytest.mark.parametrize(
    "expression", ['call_api("GET", "/")', 'call_api("HEAD", "/")', 'post_value("/", value = 1)']
)
def test_a_safe_request_is_retried_with_one_key_and_honours_retry_after(api, server, expression):
    server.reply_with(Reply(429, headers={"Retry-After": 3}), Reply(502), Reply(200))
    assert call(api, expression)[0] == 200
    assert api.seconds == 4
    assert len({request.headers["Idempotency-Key"] for request in server.requests}) == 1


def test_a_gateway_timeout_is_retried_and_the_next_call_has_another_key(api, server):
    server.reply_with(Reply(504), Reply(200))
    assert api.run('return [gather(call_api("GET", "/"))[0] for _ in (1, 2)]', API) == [200, 200]
    first, again, second = [request.headers["Idempotency-Key"] for request in server.requests]
    assert first == again != second


def test_the_last_answer_is_returned_when_the_attempts_run_out(api, server):
    server.reply_with(Reply(503, "down"))
    assert call(api, 'call_api("GET", "/")')[2:] == ("down", None)
    assert len(server.requests) == 4


@pytest.mark.parametrize(("retry", "status"), [(None, 503), (Retry(attempts=2), 200)])
def test_a_post_is_retried_only_if_the_module_declares_it_safe(open_flows, server, retry, status):
    server.reply_with(Reply(503), Reply(200))
    flows = open_flows([http_module("api", server.url, retry=retry)])
    assert call(flows, 'call_api("POST", "/")')[0] == status


def test_a_module_that_parks_waits_for_a_redrive(open_flows, server):
    server.reply_with(Reply(503), Reply(200))
    flows = open_flows([http_module("api", server.url, retry=Retry(attempts=1, then="park"))])
    flows.start(script('return gather(call_api("POST", "/"))[0]', API))
    flows.advance(1)
    assert flows.root.info().status == Status.RUNNING
    flows.root.redrive()
    assert flows.finish() == 200


@pytest.mark.parametrize("partial", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"])
def test_a_request_that_may_have_arrived_is_not_repeated(api, server, partial):
    server.reply_with(lambda stream: stream.write(partial))
    status, headers, body, error = call(api, 'call_api("POST", "/")')
    assert (status, headers, body) == (0, {}, "")
    assert error.startswith("the request failed: ")
    assert len(server.requests) == 1


@pytest.mark.parametrize("comes_up", [True, False])
def test_a_request_that_was_never_sent_is_retried(open_flows, comes_up):
    with socket.socket() as shut:  # bound but not listening, so that it refuses
        shut.bind(("127.0.0.1", 0))
        port = shut.getsockname()[1]
        flows = open_flows([http_module("api", f"http://127.0.0.1:{port}")])
        flows.start(script('return gather(call_api("POST", "/"))', API))
        if not comes_up:
            status, _, _, error = flows.finish()
            assert (status, "refused" in error) == (0, True)
            return
    with HttpServer(port=port):
        assert flows.finish()[0] == 200


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_server_that_drips_for_ever_meets_the_timeout(open_flows, server, start):
    over = threading.Event()

    def drip(stream):
        with suppress(OSError):
            stream.write(start)
            while not over.wait(0.02):
                stream.write(b".")

    server.reply_with(drip)
    flows = open_flows([http_module("api", server.url, timeout=0.2)])
    try:
        assert call(flows, 'call_api("GET", "/")')[::3] == (0, "the request timed out after 0.2 s")
    finally:
        over.set()


def test_post_value_posts_the_tagged_value_with_tokens_that_work(api, server):
    body = """
    reply = channel()
    gather(post_value("/ask", value = {"a": ["x", 1, 1.5, True, None, ()], 2: [reply, reply]}))
    return gather(reply)
    """
    api.start(script(body, API))
    (request,) = server.requests
    ((name, token),) = api.root.channel_tokens.items()
    scalars = [
        {"string_value": "x"},
        {"integer_value": "1"},
        {"float_value": 1.5},
        {"bool_value": True},
        {"none_value": "NONE_VALUE"},
        {"list_value": {"values": []}},
    ]
    channels = [{"channel_value": {"name": name}}] * 2
    pairs = [
        {"key": {"string_value": "a"}, "val": {"list_value": {"values": scalars}}},
        {"key": {"integer_value": "2"}, "val": {"list_value": {"values": channels}}},
    ]
    assert request.json() == {
        "value": {"dict_value": {"key_values": pairs}},
        "channel_tokens": [{"channel_name": name, "token": token}],
    }
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    api.advance(1)
    api.system.send_to_channel(token, "yes")
    assert api.finish() == "yes"


@pytest.mark.parametrize("url", ["localhost", "ftp://localhost", "http://", "http://u:p@localhost"])
def test_a_bad_base_url_is_refused_when_the_module_is_made(url):
    with pytest.raises(ValueError, match="base_url"):
        http_module("api", url)
