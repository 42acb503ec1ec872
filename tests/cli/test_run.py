import signal

import pytest

from tests.cli.command import HOSTILE, is_inert, read_until
from tests.cli.samples import ASKER, LEDGER, TURNSTILE


def test_only_the_result_reaches_stdout_and_a_secret_reaches_nothing(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write(
        "flow.star",
        """
        load("module:ledger", "book", "length_of")

        def greet(w):
            print("from a child")

        def main(w, entry, token, times):
            print(entry, token)
            gather(w.execute_workflow(greet)[0])
            return [gather(book(times)), gather(length_of(token)), token, b"hi", {1: time.second}]
        """,
    )
    cuebook.environment["TOKEN"] = "hunter2"

    done = cuebook(
        *("run", "flow.star", "--key", "k", "--module", "ledger.py", "--secret", "token=TOKEN"),
        *("--arg", '"\\u001b[31mred"', "--kwarg", "times=3"),
    )

    assert done.stdout == '[3, 7, "<sensitive>", {"base64": "aGk="}, {"1": "1s"}]\n'
    assert "\\x1b[31mred <sensitive>\nfrom a child\nnoise from an action\n" in done.stderr
    shown = cuebook("history", "k", "--json").stdout + cuebook("replay", "k", "--to", "0").stdout
    assert shown.count("<sensitive>") > 2
    assert "hunter2" not in shown + done.stderr


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=lambda stop: stop.name)
def test_the_same_key_resumes_a_run_and_repeats_nothing(cuebook, stop):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write(
        "flow.star",
        """
        load("module:ledger", "book")

        def main(w, answer):
            gather(book("before"))
            print("asking")
            return gather(book(gather(answer)))
        """,
    )
    command = "run", "flow.star", "--key", "k", "--channel", "answer", "--module", "ledger"
    first = cuebook.start(*command)
    read_until(first.stderr, "asking")
    first.send_signal(stop)
    assert first.wait() == (-stop if stop == signal.SIGKILL else 128 + stop)
    cuebook("send", "k", "answer", '"after"')

    second = cuebook(*command)

    assert second.stdout == "after\n"
    assert "asking" not in second.stderr
    assert (cuebook.folder / "ledger.txt").read_text() == "before\nafter\n"


def test_a_waiting_run_says_what_for_and_can_be_answered(cuebook):
    cuebook.write("ask.star", ASKER)
    running = cuebook.start("run", "ask.star", "--key", "k", "--channel", "answer")

    assert "answer" in read_until(running.stderr, "k is RUNNING, waiting for")
    assert read_until(running.stderr, "channel answer: ~")
    assert "in use by process" in cuebook.refuses("run", "ask.star", "--arg", "1", exits=1)
    cuebook("send", "k", "answer", '{"ok": true}')

    assert running.communicate()[0] == '{"ok": true}\n'
    assert running.returncode == 0


def test_a_failed_run_exits_with_1_and_gives_the_place(cuebook):
    cuebook.write(
        "flow.star", f"def main(w):\n    fail({ascii(HOSTILE).replace('x9b', 'u009b')})\n"
    )

    done = cuebook("run", "flow.star", "--key", "k", exits=1)

    assert done.stdout == ""
    assert "flow.star:2:" in done.stderr
    assert is_inert(done.stderr)
    assert cuebook.json("run", "flow.star", "--key", "k", exits=1)["status"] == "FAILED"


def test_a_used_key_with_other_arguments_is_a_wrong_call(cuebook):
    cuebook.write("flow.star", "def main(w, n):\n    return n\n")
    assert cuebook.json("run", "flow.star", "--key", "k", "--arg", "1")["result"] == 1

    assert "other arguments" in cuebook.refuses("run", "flow.star", "--key", "k", "--arg", "2")


def test_a_chart_rests_when_only_an_event_can_move_it_and_takes_each_event_once(cuebook):
    cuebook.write("turnstile.stm", TURNSTILE)
    command = "run", "turnstile.stm", "--key", "k", "--kwarg", "takings=5", "-e", 'Coin:{"cents":2}'

    resting = cuebook(*command)
    assert resting.stdout == "RUNNING in Open\n"
    assert "waiting for Push" in resting.stderr

    ended = cuebook.json(*command, "-e", "Push")
    assert (ended["result"], ended["context"]) == ("passed", {"takings": 7})


def test_a_chart_gets_its_actions_its_timers_and_what_it_invokes(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write("double.star", "def main(w, n):\n    return 2 * n\n")
    cuebook.write(
        "charts.stm",
        """
        machine pause { initial A  state A { timeout 1 }  final B success  from A to B on Timeout }
        machine outer {
          initial First
          state First { on enter stamp  invoke pause }
          state Second { invoke double  with { n: n } }
          final End finished
          from First to Second on Returned
          from Second to End on Returned set context.n = event.result
        }
        """,
    )

    ended = cuebook.json(
        *("run", "charts.stm", "--name", "outer", "--kwarg", "n=21"),
        *("--module", "ledger.py", "--register", "double.star"),
    )

    assert (ended["outcome"], ended["context"]) == ("finished", {"n": 42, "stamped": "stamp"})


def test_detached_children_do_what_they_can_before_run_exits(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write(
        "flow.star",
        """
        load("module:ledger", "book")

        def later(w):
            for n in range(50):
                gather(book(n))
            sleep(time.hour)

        def main(w):
            w.start_workflow(later)
        """,
    )

    done = cuebook("run", "flow.star", "--module", "ledger.py")

    assert len((cuebook.folder / "ledger.txt").read_text().split()) == 50
    assert "Detached children still wait" in done.stderr


@pytest.mark.parametrize(
    ("args", "exits", "cause"),
    [
        (["missing.star"], 2, "missing.star"),
        (["broken.py"], 2, "want a .star or .stm file"),
        (["typo.star"], 1, "typo.star:2:12"),
        (["ask.star"], 2, "answer"),
        (["ask.star", "--arg", "John"], 2, "not JSON"),
        (["ask.star", "--arg", "1", "--key", "~mine"], 2, "reserved"),
        (["ask.star", "--secret", "answer=hunter2"], 2, "no environment variable"),
        (["ask.star", "--arg", "1", "--module", "broken.py"], 2, "broken.py:2"),
        (["ask.star", "--arg", "1", "--module", "api=ftp://me:hunter2@localhost"], 2, "api"),
        (["turnstile.stm", "-e", 'Coin:{"cents": "two"}'], 2, "cents"),
        (["turnstile.stm", "--kwarg", "takings=true"], 2, "takings"),
        (["unbound.stm"], 2, "action greet"),
    ],
)
def test_bad_input_is_named_and_creates_nothing(cuebook, args, exits, cause):
    cuebook.write("ask.star", ASKER)
    cuebook.write("typo.star", "def main(w):\n    return nothing\n")
    cuebook.write("broken.py", "import json\njson.loads('{')\n")
    cuebook.write("turnstile.stm", TURNSTILE)
    cuebook.write("unbound.stm", "machine m { initial A  final A done { on enter greet } }")

    done = cuebook("run", *args, exits=exits)

    assert cause in done.stderr.splitlines()[0]
    assert "hunter2" not in done.stderr
    assert not cuebook.store.exists()
