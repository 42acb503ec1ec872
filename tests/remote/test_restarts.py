"""Calls that span an owner's death take effect once, and in order."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event as Flag

import pykka
import pytest

from cuebook.actors import ActorSystem, Channel, Event, NotFound, SendRefused, Status, Unavailable
from cuebook.actors.kernel import mail
from cuebook.actors.remote import sockets, wire
from cuebook.actors.remote.client import Client
from tests.support import shop


def add(n):
    return Event("Add", {"n": n})


def controls(handle):
    messages = [entry.message for entry in handle.history()]
    return [message.fields["verb"] for message in messages if message.kind == "Controlled"]


class Deaf(sockets.SocketStream):
    """After the greeting it loses every answer, and then the connection."""

    def __init__(self, store, answers):
        super().__init__(sockets.dial(store).socket)
        self._answers = answers
        self._deaf = False

    def greeted(self):
        super().greeted()
        self._deaf = True

    def receive(self):
        if not self._deaf:
            return super().receive()
        frames = wire.frames(super().receive)
        for _ in range(self._answers):
            next(frames)
        return b""


@pytest.fixture
def lossy(store):
    """A client, and `lose(n)`, after which the next n answers are lost and the owner restarts."""
    owners, losses = [ActorSystem(store, **shop.OPTIONS)], []

    def dial():
        if not losses:
            return sockets.dial(store)
        if (answers := losses.pop()) is not None:
            return Deaf(store, answers)
        owners[-1].close()
        owners.append(ActorSystem(store, **shop.OPTIONS))
        return sockets.dial(store)

    def lose(answers):
        losses.extend([None, answers])
        client._stream.hang_up()
        shop.until(lambda: client._stream is None)

    client = Client(dial, "the store", shop.PATIENCE_S)
    yield ActorSystem.over(client), lose
    client.close()
    owners[-1].close()
    assert len(owners) == 2


def test_commands_that_are_asked_again_do_not_happen_again(lossy):
    system, lose = lossy
    chart = system.start_machine("tally")

    lose(4)
    verbs = [chart.suspend, chart.resume, chart.suspend, chart.resume]
    pykka.get_all([verb(block=False) for verb in verbs])

    assert controls(chart) == ["suspend", "resume", "suspend", "resume"]


def test_a_redrive_that_is_asked_again_grants_no_more_attempts(lossy):
    system, lose = lossy
    run = system.start_workflow('load("module:shop", "flaky")\ndef main(w): gather(flaky(9))')
    shop.until(lambda: "after attempt 1" in (run.info().waiting_for or ""))

    lose(1)
    run._command(mail.Redrive(), block=True)  # `redrive` asks first, and that would be the loss

    assert controls(run) == ["redrive"]


def test_starts_and_sends_with_no_key_of_their_own_happen_once(lossy):
    system, lose = lossy
    run = system.start_workflow("collect", [Channel("inbox"), 2])
    token = run.channel_tokens["inbox"]

    lose(2)
    started = system.start_workflow("echo", [7], block=False)
    system.send_to_channel(token, "first")
    system.send_to_channel(token, "second")

    assert run.result() == ["first", "second"]
    assert [info.key for info in system.list()] == [run.key, started.get().key]


def test_a_purge_that_is_asked_again_succeeds_and_its_start_does_not_come_back(lossy):
    system, lose = lossy
    run = system.start_workflow("echo", key="k")
    run.result()

    lose(2)
    same_start = system.start_workflow("echo", key="k", block=False)
    run.purge()

    with pytest.raises(NotFound, match="purged"):
        same_start.get()
    assert list(system.list()) == []


def test_a_refused_send_is_not_let_in_after_later_ones(lossy):
    system, lose = lossy
    chart = system.start_machine("tally")
    chart.send(Event("Close"))

    lose(2)
    late = chart.send(add(1), block=False)
    chart.send(Event("Reset"))

    with pytest.raises(SendRefused):
        late.get()
    assert chart.send(add(2)).context == {"seen": [2]}


def test_waits_ride_out_a_sigkill(host, client, tmp_path):
    run, chart = client.start_workflow("collect", [Channel("inbox")]), client.start_machine("tally")
    began, gate = tmp_path / "began", tmp_path / "gate"
    result = run.result(block=False)
    handled = chart.send(Event("Hold", {"began": str(began), "gate": str(gate)}), block=False)
    shop.until(began.exists)

    host.kill()
    host.start()
    client.send_to_channel(run.channel_tokens["inbox"], "after")

    assert result.get() == ["after"]
    assert not handled.done()
    gate.touch()
    assert handled.get().context == {"passed": True}


def test_a_stream_of_calls_takes_effect_once_and_in_order_through_sigkills(host, client):
    chart, enough, rounds = client.start_machine("tally"), Flag(), []
    flipped = client.start_workflow("collect", [Channel("inbox")])

    def load():
        while not enough.is_set():
            first, calls = len(rounds) * 10, []
            for n in range(first, first + 10):
                calls += [
                    chart.send(add(n), block=False),
                    client.start_workflow("echo", [n], namespace="load", block=False),
                    flipped.suspend(block=False),
                    flipped.resume(block=False),
                ]
            rounds.append(pykka.get_all(calls))

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        try:
            for _ in range(3):
                shop.until(partial(lambda then: loading.done() or len(rounds) > then, len(rounds)))
                host.kill()
                host.start()
        finally:
            enough.set()
        loading.result()

    count = len(rounds) * 10
    assert chart.info().context["seen"] == list(range(count))
    assert controls(flipped) == ["suspend", "resume"] * count
    assert flipped.info().status is Status.RUNNING
    runs = [client.get(info.key, namespace="load") for info in client.list(namespace="load")]
    assert [run.result() for run in runs] == list(range(count))


def client_over(store, faulty):
    """Its first call goes over a `faulty` stream. Making a client dials once before that."""
    kinds = iter([sockets.SocketStream, faulty])

    def dial():
        return next(kinds, sockets.SocketStream)(sockets.dial(store).socket)

    return ActorSystem.over(Client(dial, "the store", shop.PATIENCE_S))


def test_a_send_that_hangs_is_ended_when_the_reader_loses_the_owner(store):
    sending, hung_up = Flag(), Flag()

    class Hanging(sockets.SocketStream):
        is_greeted = False

        def greeted(self):
            self.is_greeted = True

        def send(self, data):
            if not self.is_greeted:
                return super().send(data)
            sending.set()
            hung_up.wait()
            raise ConnectionError

        def receive(self):
            if not self.is_greeted:
                return super().receive()
            sending.wait()
            raise ConnectionError

        def hang_up(self):
            hung_up.set()

    with ActorSystem(store, **shop.OPTIONS), client_over(store, Hanging) as system:
        assert system.start_workflow("echo", key="k", block=False).get(timeout=20).key == "k"


def test_an_unforeseen_error_in_the_transport_fails_its_calls_and_no_later_ones(store):
    class Breaking(sockets.SocketStream):
        def greeted(self):
            self.send = lambda data: 1 / 0

    with ActorSystem(store, **shop.OPTIONS), client_over(store, Breaking) as system:
        with pytest.raises(Unavailable, match="ZeroDivisionError"):
            system.start_workflow("echo", block=False).get(timeout=20)
        assert system.start_workflow("echo", [1]).result() == 1
