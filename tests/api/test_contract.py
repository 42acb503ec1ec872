"""What the API promises, whether the shard is in this process, in another, or on Ray."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pykka
import pytest

from cuebook.actors import (
    ActorCancelled,
    ActorEnded,
    ActorFailed,
    BadArgument,
    BadToken,
    Channel,
    DeadlineExceeded,
    DslError,
    EncodingError,
    Event,
    EventError,
    KeyConflict,
    LimitExceeded,
    NotFound,
    PurgeRefused,
    Sensitive,
    StarlarkError,
    Status,
    ValidationError,
)
from tests.support.shop import ECHO, until

INBOX = [Channel("inbox")]
FAMILY = """
def child(w, n):
    return gather(channel())

def main(w):
    return gather([w.execute_workflow(child, [n])[0] for n in range(2)])
"""


def add(n, **options):
    return Event("Add", {"n": n}, **options)


def calling(action):
    name = action.partition("(")[0]
    return f'load("module:shop", "{name}")\ndef main(w, x = None):\n    return gather({action})\n'


def test_values_come_back_as_the_types_they_were(system):
    value = {
        "plain": [None, True, 1.5, "żółć", b"\xff", 1 << 80],
        (1, 2): {3},
        "time": (datetime(2030, 1, 1, tzinfo=UTC), timedelta(seconds=90)),
        "large": "x" * (1 << 20),
    }

    assert system.start_workflow(ECHO, [value]).result() == value


def test_a_file_loads_from_its_own_folder(system, tmp_path):
    (tmp_path / "lib.star").write_text("ANSWER = 42\n")
    (tmp_path / "flow.star").write_text('load("lib.star", "ANSWER")\ndef main(w): return ANSWER\n')

    assert system.start_workflow(tmp_path / "flow.star").result() == 42


def test_a_used_key_gives_its_run_unless_the_arguments_differ(system, namespace):
    first = system.start_workflow("echo", [1], key="k", namespace=namespace)

    assert system.start_workflow("echo", [1], key="k", namespace=namespace) == first
    assert system.get("k", namespace=namespace).result() == 1
    with pytest.raises(KeyConflict):
        system.start_workflow("echo", [2], key="k", namespace=namespace)
    with pytest.raises(NotFound):
        system.get("k")


def test_source_that_does_not_compile_names_its_place_and_starts_nothing(system, namespace):
    with pytest.raises(StarlarkError) as caught:
        system.start_workflow("def main(w):\n    return nope\n", namespace=namespace)

    error = caught.value
    assert (error.filename, error.line, error.column) == ("workflow.star", 2, 12)
    assert "    return nope" in str(error)
    assert list(system.list(namespace=namespace)) == []


def test_errors_in_machines_keep_their_fields(system):
    with pytest.raises(ValidationError) as invalid:
        system.start_machine("invalid")
    with pytest.raises(DslError) as misspelt:
        system.start_machine("misspelt")

    assert "missing_initial" in [issue.code for issue in invalid.value.issues]
    assert "[missing_initial]" in str(invalid.value)
    assert (misspelt.value.line, misspelt.value.place.column) == (3, 3)
    assert "stat A" in str(misspelt.value)


def test_wrong_calls_are_refused_with_their_cause(system):
    with pytest.raises(NotFound, match="did you mean 'echo'"):
        system.start_workflow("ecko")
    with pytest.raises(LimitExceeded, match="key_bytes limit of 64"):
        system.start_workflow("echo", key="k" * 65)
    with pytest.raises(EncodingError, match=r"args\[0\]"):
        system.start_workflow("echo", [object()])
    with pytest.raises(BadArgument, match="older_than"):
        system.purge(-1)
    with pytest.raises(BadArgument, match="status"):
        system.list(status="ASLEEP")


def test_each_bad_ending_has_its_own_error(system):
    with pytest.raises(ActorFailed, match="declined") as failed:
        system.start_workflow(calling("decline()")).result()
    with pytest.raises(DeadlineExceeded):
        system.start_workflow("collect", INBOX, timeout=0.01).result()
    run = system.start_workflow("collect", INBOX)
    with pytest.raises(TimeoutError):
        run.result(timeout=0.01)
    run.cancel("changed my mind")
    with pytest.raises(ActorCancelled, match="changed my mind"):
        run.result()

    assert failed.value.data == {"code": 51}


def test_only_an_action_can_reveal_a_secret(system):
    run = system.start_workflow(calling('reverse("é" + x)'), [Sensitive("hunter2-żółć")])

    assert run.result() == "ćłóż-2retnuhé"
    assert "hunter2" not in repr(run.history())


def test_a_send_says_what_became_of_it(system):
    chart = system.start_machine("tally", {"seen": [0]})

    taken = chart.send(add(1, id="once"))
    assert (taken.delivery, taken.active_path, taken.context) == ("taken", "Open", {"seen": [0, 1]})
    assert chart.send(add(1, id="once")).delivery == "duplicate"
    assert chart.send(add(2), wait="durable").delivery == "queued"
    with pytest.raises(EventError):
        chart.send(add("three"))
    assert chart.send(Event("Close")).context == {"seen": [0, 1, 2]}
    assert chart.result() == "success"
    with pytest.raises(ActorEnded):
        chart.send(add(4))


def test_a_suspended_chart_holds_its_events(system):
    chart = system.start_machine("tally")

    assert chart.suspend().status is Status.SUSPENDED
    assert chart.send(add(1)).delivery == "held"
    assert chart.resume().status is Status.RUNNING
    assert chart.send(add(2)).context == {"seen": [1, 2]}
    assert chart.terminate().status is Status.CANCELLED


def test_a_parked_action_goes_on_after_a_redrive(system):
    run = system.start_workflow(calling("flaky(1)"))
    until(lambda: "parked" in (run.info().waiting_for or ""))

    run.redrive()

    assert run.result() == 2


def test_tokens_reach_their_actor_and_nothing_else(system):
    for _ in range(8):  # so that every shard has some
        run = system.start_workflow("collect", [*INBOX, 2])
        token = run.channel_tokens["inbox"]

        assert system.send_to_channel(token, "a", idempotency_key="1") == "queued"
        assert system.send_to_channel(token, "a", idempotency_key="1") == "duplicate"
        assert system.send_to_channel(token, "b") == "queued"
        assert system.with_token(run.token).result() == ["a", "b"]
    with pytest.raises(BadToken):
        system.with_token(token)
    with pytest.raises(BadToken):
        system.with_token(run.token).purge()
    with pytest.raises(BadToken):
        system.send_to_channel("~" + "A" * (len(token) - 1), "c")


def test_children_are_found_by_their_keys(system):
    for _ in range(8):
        run = system.start_workflow(FAMILY)
        children = until(lambda run=run: len(found := run.children()) == 2 and found)
        for n, child in enumerate(children):
            assert system.get(child.key).info().parent == run.key
            (token,) = until(lambda child=child: child.channel_tokens).values()
            system.send_to_channel(token, n)

        assert run.result() == [0, 1]
        assert run.children(Status.DONE) == children


def test_listing_is_filtered_and_in_start_order(system, namespace):
    for n in range(12):
        flow, args = ("collect", INBOX) if n % 3 else ("echo", [])
        about = {"namespace": namespace, "annotations": {"odd": str(n % 2)}}
        run = system.start_workflow(flow, args, key=f"run-{n}", **about)
        if flow == "echo":
            run.result()

    def numbers(**filters):
        found = list(system.list(namespace=namespace, **filters))
        assert system.list(namespace=namespace, block=False, **filters).get() == found
        return [int(info.key[4:]) for info in found]

    assert numbers() == list(range(12))
    assert numbers(status=Status.DONE) == [0, 3, 6, 9]
    assert numbers(status="done", annotations={"odd": "1"}) == [3, 9]


def test_calls_in_flight_keep_their_order(system, namespace):
    run = system.start_workflow("collect", [*INBOX, 1000])
    token = run.channel_tokens["inbox"]

    sent = [system.send_to_channel(token, n, block=False) for n in range(1000)]
    started = [
        system.start_workflow("echo", [n], namespace=namespace, block=False) for n in range(700)
    ]

    assert set(pykka.get_all(sent)) == {"queued"}
    assert run.result() == list(range(1000))
    results = [handle.result(block=False) for handle in pykka.get_all(started)]
    assert pykka.get_all(results) == list(range(700))
    assert len(list(system.list(namespace=namespace))) == 700
    assert len(system.list(namespace=namespace, block=False).get()) == 700


def test_many_waits_do_not_hold_up_the_call_that_ends_them(system):
    run = system.start_workflow("collect", INBOX)
    waits = [run.result(block=False) for _ in range(2000)]

    system.send_to_channel(run.channel_tokens["inbox"], "go")

    assert pykka.get_all(waits) == [["go"]] * 2000


def test_threads_share_a_system(system):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: system.start_workflow("echo", [n]).result(), range(64))

    assert list(results) == list(range(64))


def test_a_purged_key_is_free_and_its_old_handle_names_nothing(system, namespace):
    run = system.start_workflow("collect", INBOX, key="k", namespace=namespace)
    with pytest.raises(PurgeRefused):
        run.purge()
    system.send_to_channel(run.channel_tokens["inbox"], 1)
    run.result()

    run.purge()

    assert system.start_workflow("echo", [2], key="k", namespace=namespace).result() == 2
    with pytest.raises(NotFound):
        run.info()


def test_purging_by_age_spares_the_young_and_the_running(system, namespace):
    system.purge(0)
    running = system.start_workflow("collect", INBOX, namespace=namespace)
    for _ in range(10):
        system.start_workflow("echo", namespace=namespace).result()

    assert system.purge(timedelta(hours=1)) == 0
    assert system.purge(0, dry_run=True) == 10
    assert system.purge(0) == 10
    assert [info.key for info in system.list(namespace=namespace)] == [running.key]


def test_stats_count_what_happens(system):
    before = system.stats()
    for _ in range(6):
        system.start_workflow("echo").result()
        system.start_workflow("collect", INBOX).suspend()

    after = system.stats()

    assert after.counts[Status.DONE] - before.counts[Status.DONE] == 6
    assert after.counts[Status.SUSPENDED] - before.counts[Status.SUSPENDED] == 6
    assert after.commits >= before.commits + 18
    assert 0 < after.commit_p50_s <= after.commit_p99_s <= after.commit_max_s


def test_every_waiting_call_can_be_awaited(system, namespace):
    async def main():
        chart = await system.start_machine("tally", key="c", namespace=namespace, block=False)
        assert await system.get("c", namespace=namespace, block=False) == chart
        assert (await chart.send(add(1), block=False)).delivery == "taken"
        assert (await chart.suspend(block=False)).status is Status.SUSPENDED
        assert (await chart.resume(block=False)).status is Status.RUNNING
        assert (await chart.redrive(block=False)).status is Status.RUNNING
        assert await chart.children(block=False) == []
        assert (await chart.history(block=False))[0].message.kind == "Start"
        assert len(await system.list(namespace=namespace, block=False)) == 1
        assert (await chart.terminate(block=False)).status is Status.CANCELLED
        assert await chart.purge(block=False) is None

        run = await system.start_workflow("collect", [*INBOX, 2], block=False)
        assert await system.send_to_channel(run.channel_tokens["inbox"], 1, block=False) == "queued"
        reader = await system.with_token(run.token, block=False)
        assert (await reader.info(block=False)).key == run.key
        with pytest.raises(TimeoutError):
            await run.result(0.01, block=False)
        await reader.cancel(block=False)
        with pytest.raises(ActorCancelled):
            await run.result(block=False)
        assert await system.purge(3600, block=False) == 0
        assert (await system.stats(block=False)).commits > 0

    asyncio.run(main())


def test_the_loop_goes_on_ticking_while_calls_are_awaited(system, tmp_path):
    began, gate = tmp_path / "began", tmp_path / "gate"
    chart, run = system.start_machine("tally"), system.start_workflow("collect", INBOX)
    token = run.channel_tokens["inbox"]

    async def tick():
        """Neither wait can end unless this runs meanwhile."""
        ticks = 0
        while ticks < 20 or not began.exists():
            await asyncio.sleep(0.001)
            ticks += 1
        gate.touch()
        await system.send_to_channel(token, "ticked", block=False)

    async def main():
        ticker = asyncio.create_task(tick())
        hold = Event("Hold", {"began": str(began), "gate": str(gate)})
        waits = chart.send(hold, block=False), run.result(block=False)
        return await asyncio.gather(*waits, ticker)

    info, result, _ = asyncio.run(main())

    assert info.context == {"passed": True}
    assert result == ["ticked"]
