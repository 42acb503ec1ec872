"""The owner's socket: who can reach it, and what clients cannot do to the owner."""

import os
import pickle
import signal
import socket
import stat
import threading
from contextlib import closing, suppress

import pykka
import pytest

from cuebook.actors import (
    ActorSystem,
    BadArgument,
    Channel,
    CuebookError,
    Sensitive,
    SystemClosed,
    Unavailable,
)
from cuebook.actors.kernel import requests
from cuebook.actors.remote import sockets, wire
from cuebook.journal.packing import pack
from tests.support import shop

INBOX = [Channel("inbox")]
HELLO = wire.frame(0, pack(wire.Hello(wire.VERSION, b"c" * 16, b"m" * wire.SECRET_MARK_BYTES)))


@pytest.fixture
def owner(store):
    with ActorSystem(store, **shop.OPTIONS) as system:
        yield system


def test_only_the_stores_user_can_reach_the_socket_and_closing_removes_it(store):
    store.mkdir(mode=0o755)
    umask = os.umask(0)
    try:
        with ActorSystem(store):
            assert stat.filemode((store / "socket").stat().st_mode) == "srw-------"
    finally:
        os.umask(umask)

    assert not (store / "socket").exists()


def test_a_long_path_works(tmp_path):
    path = tmp_path.joinpath(*["żółć" * 20] * 4)

    with ActorSystem(path, **shop.OPTIONS), ActorSystem.connect(path) as client:
        assert client.start_workflow("echo", [1]).result() == 1


def test_with_no_owner_a_call_is_unavailable_and_no_store_is_made(store):
    with ActorSystem.connect(store, patience=0) as client:
        with pytest.raises(Unavailable, match="no process owns it") as caught:
            client.get("k")
        assert str(store) in str(caught.value)
        assert not store.exists()

        with ActorSystem(store, **shop.OPTIONS):
            assert client.start_workflow("echo", [1]).result() == 1


def test_a_call_made_before_the_owner_starts_waits_for_it(store):
    with ActorSystem.connect(store) as client:
        started = client.start_workflow("echo", [1], block=False)
        with ActorSystem(store, **shop.OPTIONS):
            assert started.get().result() == 1


def test_a_replaced_store_is_not_mistaken_for_the_old_one(store):
    with ActorSystem.connect(store) as client:
        with ActorSystem(store, **shop.OPTIONS):
            old = client.start_workflow("collect", INBOX)
        store.rename(store.with_name("old"))
        with ActorSystem(store, **shop.OPTIONS) as owner:
            new = owner.start_workflow("collect", INBOX)
            with pytest.raises(Unavailable, match="replaced"):
                old.terminate()
            assert new.info().status == "RUNNING"


def test_an_owner_of_another_version_is_refused_at_once(host, monkeypatch):
    monkeypatch.setattr(wire, "VERSION", wire.VERSION + 1)

    with ActorSystem.connect(host.path, patience=3600) as client:
        with pytest.raises(Unavailable, match="another version of cuebook"):
            client.stats()
        monkeypatch.undo()
        assert client.stats().backlog == 0


def test_a_definition_cannot_leave_its_process(owner, store):
    with ActorSystem.connect(store) as client, pytest.raises(BadArgument, match="by its name"):
        client.start_machine(shop.tally)


def test_closing_a_client_stores_what_it_sent_and_ends_its_waits(owner, store):
    with ActorSystem.connect(store) as client:
        wait = client.start_workflow("collect", INBOX).result(block=False)
        started = [client.start_workflow("echo", block=False) for _ in range(600)]

    assert len(pykka.get_all(started)) == 600
    with pytest.raises(SystemClosed):
        wait.get()
    with pytest.raises(SystemClosed):
        client.stats()


def test_an_owner_that_closes_sends_its_last_answers(store):
    with ActorSystem.connect(store, patience=0) as client:
        with ActorSystem(store, **shop.OPTIONS) as owner:
            run = client.start_workflow("collect", INBOX)
            wait = run.result(block=False)
            owner.send_to_channel(run.channel_tokens["inbox"], 1)

        assert wait.get() == [1]


def test_no_thread_outlives_an_owner_and_its_client(store):
    before = set(threading.enumerate())
    with ActorSystem(store, **shop.OPTIONS), ActorSystem.connect(store) as client:
        client.start_workflow("echo").result()

    assert shop.until(lambda: set(threading.enumerate()) <= before)


def test_waits_that_ran_out_are_forgotten_on_both_sides(owner, store):
    with ActorSystem.connect(store) as client:
        run = client.start_workflow("collect", INBOX)
        for _ in range(200):
            with pytest.raises(TimeoutError):
                run.result(timeout=0)
        run.info()

        assert not client._link._calls
        assert not any(each.unanswered for each in owner._link._server._connections)


def test_a_secret_reaches_no_file_or_log_and_the_client_needs_no_key(store, tmp_path):
    environment = {"CUEBOOK_SECRET_KEY": "only the owner's", "SHOP_LOG_LEVEL": "DEBUG"}
    flow = (
        'load("module:shop", "reverse")\ndef main(w, x):\n  print(x)\n  return gather(reverse(x))'
    )
    with open(tmp_path / "log", "w") as log:
        host = shop.Host(store, env=environment, stderr=log)
    with ActorSystem.connect(store) as client:
        assert client.start_workflow(flow, [Sensitive("hunter2")]).result() == "2retnuh"
    host.stop()

    files = {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert b"actor_ended" in files["log"]
    assert "secret.key" not in files
    assert [name for name, content in files.items() if b"hunter2" in content] == []


@pytest.mark.parametrize(
    "noise",
    [b"GET / HTTP/1.1\r\n\r\n", pickle.dumps(print), b"\xdd\xff\xff\xff\xff", HELLO + b"\xc1"],
    ids=["http", "pickle", "huge array", "after the greeting"],
)
def test_bytes_of_another_protocol_end_only_their_own_connection(owner, store, noise):
    with closing(sockets.dial(store)) as stream:
        stream.send(noise)
        while stream.receive():
            pass

    with ActorSystem.connect(store) as client:
        assert client.start_workflow("echo", [1]).result() == 1


def test_a_malformed_request_gets_an_error(owner, store):
    with closing(sockets.dial(store)) as stream:
        stream.send(HELLO + wire.frame(1, pack((999, (), None))))
        answers = wire.frames(stream.receive)
        next(answers)

        assert isinstance(wire.unpack_answer(next(answers)[1]), CuebookError)


def test_a_client_that_stops_reading_stops_being_read_and_stalls_nobody(owner, store):
    owner.start_workflow("echo", ["x" * 100_000], key="large").result()
    question = wire.pack_request(requests.Find("default", "large"))
    questions = b"".join(wire.frame(number, question) for number in range(1, 100_000))

    with closing(sockets.dial(store)) as stream, ActorSystem.connect(store) as client:
        stream.socket.settimeout(0.3)
        with suppress(TimeoutError):
            stream.send(HELLO + questions)

        assert client.start_workflow("echo", [1]).result() == 1
        connections = list(owner._link._server._connections)
        assert 0 < max(each.outbox.qsize() for each in connections) < 100
        stream.socket.shutdown(socket.SHUT_RDWR)


def test_a_client_that_outruns_its_owner_is_slowed_and_loses_nothing(host, client):
    run = client.start_workflow("collect", [*INBOX, 1])
    token, value, sent = run.channel_tokens["inbox"], b"x" * (2 << 20), []

    def flood():
        for _ in range(40):
            sent.append(client.send_to_channel(token, value, idempotency_key="1", block=False))

    host.process.send_signal(signal.SIGSTOP)
    (flooding := threading.Thread(target=flood)).start()
    shop.until(lambda: client._link._unsent_bytes >= 32 << 20)
    assert len(sent) < 40
    host.process.send_signal(signal.SIGCONT)
    flooding.join()

    assert pykka.get_all(sent) == ["queued"] + ["duplicate"] * 39


FORKING = """
import os, sys, warnings
from cuebook.actors import ActorSystem, Event

warnings.simplefilter("ignore", DeprecationWarning)
system = ActorSystem.connect(sys.argv[1])
chart = system.start_machine("tally", key="shared")
children = []
for first in (100, 200, 300):
    if (child := os.fork()) == 0:
        for n in range(first, first + 20):
            chart.send(Event("Add", {"n": n}))
            system.start_workflow("echo", [n])
        os._exit(0)
    children.append(child)
    chart.send(Event("Add", {"n": first // 100}))
sys.exit(max(os.waitpid(child, 0)[1] != 0 for child in children))
"""


def test_a_client_works_on_both_sides_of_a_fork(owner, store):
    with shop.python("-c", FORKING, store) as process:
        assert process.wait() == 0

    wanted = [1, 2, 3, *range(100, 120), *range(200, 220), *range(300, 320)]
    assert sorted(owner.get("shared").info().context["seen"]) == wanted
    assert len(list(owner.list())) == 61


FORKING_OWNER = """
import os, sys, warnings
from cuebook.actors import ActorSystem

warnings.simplefilter("ignore", DeprecationWarning)
ActorSystem(sys.argv[1])
print("ready", flush=True)
input()
if os.fork() == 0:
    print("forked", flush=True)
    sys.stdin.read()
os._exit(0)
"""


def test_an_owners_forked_child_does_not_hide_its_death(store):
    with shop.python("-c", FORKING_OWNER, store) as process:
        process.stdout.readline()
        with ActorSystem.connect(store, patience=0) as client:
            run = client.start_workflow(shop.COLLECT, INBOX)
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "forked\n"

            with pytest.raises(Unavailable):
                run.result(timeout=shop.PATIENCE_S)
