import json
import signal

import lmdb
import pytest

from cuebook.actors import Channel, Module, Retry
from tests.cli.command import HOSTILE, is_inert
from tests.cli.samples import ASKER, FAN_OUT, SLEEPER
from tests.support.harness import PATIENCE_S


def test_ls_filters_by_status_namespace_and_annotation(cuebook, open_harness):
    system = open_harness().system
    system.start_workflow(SLEEPER, key="a", annotations={"team": "red"})
    system.start_workflow(SLEEPER, key="b", annotations={"team": "blue"}, namespace="night")
    system.start_workflow(FAN_OUT, [2], key="c", annotations={"team": "red"}).result()

    def keys(*filters):
        return [run["key"] for run in cuebook.json("ls", *filters)]

    assert keys() == ["a", "b", "c"]
    assert keys("--status", "running", "--annotation", "team=red") == ["a"]
    assert keys("--namespace", "night") == ["b"]
    assert keys("--annotation", "team=green") == []
    cut = cuebook("ls", "--limit", "2")
    assert [line.split()[0] for line in cut.stdout.splitlines()] == ["KEY", "a", "b"]
    assert "first 2" in cut.stderr


def test_ls_finds_rare_labels_among_many_runs_and_forgets_purged_ones(cuebook, open_harness):
    system = open_harness().system
    for n in range(700):
        labels = {"by7": str(n % 7), "by50": str(n % 50)}
        where = "odd" if n % 2 else "default"
        system.start_workflow(FAN_OUT, [0], key=str(n), annotations=labels, namespace=where)
    system.get("351", namespace="odd").purge()

    def numbers(*filters):
        return [int(run["key"]) for run in cuebook.json("ls", *filters)]

    assert numbers("-n", "odd", "--annotation", "by7=1", "--annotation", "by50=1") == [1]
    assert numbers("-n", "default", "--annotation", "by7=3") == [*range(10, 700, 14)]
    assert cuebook.json("verify")["ok"]


def test_tree_folds_a_fan_out_and_keeps_the_children_that_matter(cuebook, open_harness):
    harness = open_harness()
    run = harness.system.start_workflow(FAN_OUT, [300, 170, 290], key="wide", namespace="night")
    harness.settle()
    children = run.children()

    *listed, fold = cuebook("tree", "wide", "-n", "night").stdout.splitlines()

    assert fold == "└─ 292 more; all 300: 298 DONE, 1 FAILED, 1 RUNNING"
    assert children[170].key in listed[-2]
    assert "child 170 broke" in listed[-2]
    assert children[290].key in listed[-1]
    [whole] = cuebook.json("tree")
    assert [child["key"] for child in whole["children"]] == [child.key for child in children]


def test_tree_copes_with_the_deepest_tree(cuebook, open_harness):
    chain = """
def link(w, n):
    return gather(w.execute_workflow(link, args = [n - 1])[0]) if n else 0

def main(w):
    return link(w, 999)
"""
    open_harness().system.start_workflow(chain, key="deep").result()

    node = cuebook.json("tree", "deep", "--all")
    while node["children"]:
        [node] = node["children"]

    assert node["folded"] == 1


def test_show_gives_every_wait_and_the_deadline(cuebook, open_harness):
    flaky = Module("flaky")
    flaky.action(lambda: 1 / 0, name="retried", retry=Retry(attempts=2, delay=60))
    flaky.action(lambda: 1 / 0, name="parked", retry=Retry(attempts=1, then="park"))
    harness = open_harness(modules=[flaky])
    script = """
load("module:flaky", "parked", "retried")

def main(w, answer):
    w.set_progress({"step": 2})
    gather([retried(), parked(), answer], timeout = time.hour)
"""
    run = harness.system.start_workflow(script, [Channel("answer")], key="k", timeout=7200)
    harness.settle()
    token = run.channel_tokens["answer"]

    state, text = cuebook.json("show", "k", "--tokens"), cuebook("show", "k").stdout

    assert [each["kind"] for each in state["pending"]] == ["backoff", "parked", "timer"]
    assert state["deadline"] == run.info().deadline.isoformat()
    assert (state["progress"], state["channel_tokens"]) == ({"step": 2}, {"answer": token})
    assert "flaky.parked, parked after attempt 1" in text
    assert text.count("(ZeroDivisionError: division by zero)") == 2
    assert "parked until a redrive" in cuebook("history", "k").stdout
    assert "deadline" in text
    assert token not in text


def test_show_names_the_descendants_that_hold_a_run_up(cuebook, open_harness):
    flaky = Module("flaky")
    flaky.action(lambda: 1 / 0, name="retried", retry=Retry(attempts=2, delay=60))
    harness = open_harness(modules=[flaky])
    script = """
load("module:flaky", "retried")

def leaf(w, n):
    return gather(retried()) if n == 25 else sleep(time.hour)

def middle(w):
    gather([w.execute_workflow(leaf, args = [n])[0] for n in range(30)])

def main(w):
    gather(w.execute_workflow(middle)[0])
"""
    run = harness.system.start_workflow(script, key="k")
    harness.settle()
    leaves = run.children()[0].children()
    leaves[3].suspend()

    suspended, retrying = cuebook.json("show", "k")["held_up_by"]

    assert (suspended["key"], retrying["key"]) == (leaves[3].key, leaves[25].key)
    assert retrying["waiting_for"].endswith("; 1 failed action will be tried again")
    assert f"held up by    {leaves[3].key}, SUSPENDED" in cuebook("show", "k").stdout


def test_history_follows_a_run_to_its_end(cuebook, open_harness):
    system = open_harness().system
    run = system.start_workflow(ASKER, [Channel("answer")], key="k")
    following = cuebook.start("history", "k", "--follow", "--json")
    assert json.loads(following.stdout.readline())["message"]["type"] == "Start"

    system.send_to_channel(run.channel_tokens["answer"], 42)

    rest = [json.loads(line) for line in following.stdout]
    assert [entry["message"]["type"] for entry in rest] == ["ChannelValue", "Ended"]
    assert following.wait() == 0
    assert cuebook.json("history", "k", "--from", "1") == rest


def test_following_an_idle_run_ends_when_its_reader_leaves(cuebook, open_harness):
    open_harness().system.start_workflow(SLEEPER, key="k")
    following = cuebook.start("history", "k", "--follow", "--json")
    following.stdout.readline()

    following.stdout.close()

    assert (following.wait(PATIENCE_S), following.stderr.read()) == (128 + signal.SIGPIPE, "")


def test_a_slow_pipe_holds_no_transaction_and_a_closed_one_is_no_error(cuebook, open_harness):
    harness = open_harness()
    chatty = "def main(w):\n    for n in range(5000):\n        print('x' * 100)\n"
    harness.system.start_workflow(chatty, key="k").result()
    harness.stop()
    printing = cuebook.start("history", "k")
    printing.stdout.readline()

    # It has far more to print than a pipe holds, so it is soon blocked in a write.
    with lmdb.open(str(cuebook.store), readonly=True, max_dbs=2, lib_version=0) as store:
        while any(line.split()[-1].isdigit() for line in store.readers().splitlines()):
            assert printing.poll() is None
    printing.stdout.close()

    assert printing.stderr.read() == ""
    assert printing.wait() == 128 + signal.SIGPIPE


@pytest.mark.parametrize(
    "args",
    [["ls"], ["tree"], ["show", HOSTILE], ["history", HOSTILE], ["replay", "--to=0", HOSTILE]],
)
def test_users_text_stays_text(cuebook, open_harness, args):
    harness = open_harness()
    script = "def main(w, text):\n    print(text)\n    w.set_progress(text)\n    fail(text)\n"
    harness.system.start_workflow(script, [HOSTILE], key=HOSTILE, annotations={HOSTILE: HOSTILE})
    harness.settle()

    output = cuebook(*args).stdout

    assert "[red]<script>" in output
    assert is_inert(output)


def test_output_is_the_same_in_an_ascii_locale(cuebook, open_harness):
    open_harness().system.start_workflow(FAN_OUT, [1], key="caf\u00e9").result()
    cuebook.environment["PYTHONIOENCODING"] = "ascii"
    cuebook.installed = True

    assert cuebook("tree").stdout.startswith("caf\u00e9")
