"""Loading, pinning and checking code, and what a script knows of its own run."""

import logging
import os
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from cuebook.actors import Limits, Module, Sensitive, StarlarkError
from cuebook.journal.behaviour import ModuleSpec
from cuebook.starlark_host.workflow import check, pin, read_flow
from tests.support.flows import PREAMBLE, script


@pytest.fixture
def write(tmp_path):
    def write_files(files):
        for name, text in files.items():
            path = tmp_path / "flows" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return tmp_path / "flows" / "main.star"

    return write_files


def test_a_module_gives_actions_constants_and_files(open_flows):
    kit = Module("deploy-kit")
    kit.action(lambda n: n + 1, name="add-one")
    kit.constant("ZONES", ["eu", "us"])
    kit.file("lib/api.star", 'load("util.star", "wrap")\ndef bump(n):\n    return wrap(n)')
    kit.file(
        "lib/util.star", 'load("module:deploy-kit", a = "add-one")\nwrap = lambda n: gather(a(n))'
    )
    top = """
    load("module:deploy-kit", zones = "ZONES")
    load("module:deploy-kit?file=lib/api.star", "bump")
    """
    flows = open_flows([kit])
    body = "sleep(SECOND)\ngather(note([zones, bump(1)]))\nzones.append(1)"
    assert "frozen list" in flows.failure(body, top).message
    assert flows.lab.notes == [[["eu", "us"], 2]]


def test_globals_and_what_closures_captured_are_frozen_before_main(flows):
    top = """
    def counter():
        seen = []
        return lambda: seen.append(1)

    count = counter()
    count()
    """
    assert "frozen list" in flows.failure("sleep(SECOND)\ncount()", top).message


def test_the_top_level_has_a_step_budget_of_its_own(open_flows):
    flows = open_flows(limits=Limits(steps=20_000))
    top = "def work():\n    for _ in range(14000):\n        pass\n"
    assert flows.run("work()\nsleep(SECOND)\nreturn 1", top + "work()") == 1
    with pytest.raises(StarlarkError, match="steps limit"):
        flows.start(script("pass", top + "work()\nwork()"), key="greedy")


@pytest.mark.parametrize(
    ("last", "words"), [("items.append(2)", "iteration"), ("main(w)", "recursively")]
)
def test_a_loop_or_a_call_is_still_in_progress_after_a_restart(flows, last, words):
    body = f"items = [1]\nfor _ in items:\n    sleep(SECOND)\n    {last}"
    assert words in flows.failure(body).message


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_error_after_a_restart_gives_its_place_source_line_and_stack(
    flows, write, start, line_end
):
    files = {
        "main.star": 'load("lib.star", "part")\ndef main(w):\n    part(0)\n',
        "lib.star": 'def part(n):\n    sleep(time.second)\n    return "é", 1 // n\n',
    }
    path = write({name: start + text.replace("\n", line_end) for name, text in files.items()})
    flows.start(path)
    path.with_name("lib.star").unlink()
    flows.advance(1)
    text = flows.root.info().error
    assert "lib.star:3:19" in text
    assert 'return "é", 1 // n' in text
    assert text.index("in main") < text.index("in part")
    assert "Traceback" not in text


def test_a_run_and_its_later_children_finish_on_the_pinned_files(flows, write):
    main = """
load("lib/greet.star", "greet")
def child(w):
    return greet("child")
def main(w):
    sleep(2 * time.second)
    return greet("parent"), gather(w.execute_workflow(child)[0])
"""
    greet = 'load("../word.star", "WORD")\ndef greet(who):\n    return WORD + " " + who'
    path = write({"main.star": main, "lib/greet.star": greet, "word.star": 'WORD = "hello"'})
    flows.start(path)
    write({"word.star": 'WORD = "changed"'})
    path.unlink()
    assert flows.finish() == ("hello parent", "hello child")


def test_a_run_keeps_the_constants_that_it_started_with(flows):
    flows.lab.module.constant("RATE", 1)
    flows.harness.restart()
    flows.start(script("sleep(SECOND)\nreturn RATE", 'load("module:lab", "RATE")'))
    flows.lab.module.constants["RATE"] = 2
    assert flows.finish() == 1


def test_files_with_a_bom_crlf_and_accents_pin_like_clean_ones(write):
    files = {
        "main.star": 'load("é.star", "x")\ndef main(w):\n    return x\n',
        "é.star": 'x = "ü"\n',
    }

    def pinned(files):
        source, loaded = read_flow(write(files))
        return pin(source, "main.star", loaded, {})

    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    assert pinned(saved) == pinned(files)


def test_what_is_not_loaded_does_not_change_the_pinned_bytes():
    source, used = 'load("module:a", "f")', {"a": ModuleSpec(("f", "g"), {}, {})}
    more = {"b": ModuleSpec(("h",), {}, {}), "a": ModuleSpec(("g", "f"), {}, {})}
    assert pin(source, "f.star", {"spare.star": ""}, more) == pin(source, "f.star", {}, used)


@pytest.mark.parametrize(
    ("load", "words"),
    [
        ('"module:lap", "note"', "no such module is registered (did you mean lab?)"),
        ('"module:lab", "nope"', "module:lab has no nope (did you mean note?)"),
        ('"module:lab?file=x.star", "x"', "the module has no such file"),
        ('"absent.star", "x"', "cannot read absent.star"),
        ('"lib", "x"', "cannot read lib"),
        ('"lib/a.star", "absent"', "lib/a.star has no absent"),
        ('"../outside.star", "x"', "outside the workflow's folder"),
        ('"lib/../../outside.star", "x"', "outside the workflow's folder"),
        ('"/outside.star", "x"', "outside the workflow's folder"),
        ('"link.star", "x"', "links outside the workflow's folder"),
    ],
)
def test_a_bad_load_is_an_error_at_its_line_and_starts_nothing(flows, write, load, words):
    main = f"\nload({load})\ndef main(w):\n    pass"
    path = write({"main.star": main, "lib/a.star": "x = 1", "../outside.star": "x = 1"})
    os.symlink("../outside.star", path.with_name("link.star"))
    with pytest.raises(StarlarkError) as caught:
        flows.start(path)
    assert words in caught.value.message
    assert (caught.value.filename, caught.value.line) == ("main.star", 2)
    assert list(flows.system.list()) == []


def test_a_cycle_of_loads_is_named(write):
    files = {"main.star": 'load("a.star", "a")', "a.star": 'load("b.star", "b")\na = 1'}
    with pytest.raises(StarlarkError, match=r"b.star:1.*cycle a.star -> b.star -> a.star"):
        read_flow(write(files | {"b.star": 'load("a.star", "a")\nb = 1'}))


def test_a_long_chain_of_files_loads(flows, write):
    files = {f"{n}.star": f'load("{n + 1}.star", y = "x")\nx = y + 1' for n in range(300)}
    main = 'load("0.star", "x")\ndef main(w):\n    return x'
    assert flows.start(write(files | {"300.star": "x = 0", "main.star": main})).result() == 300


@pytest.mark.parametrize(
    ("source", "args", "words"),
    [
        ("def mian(w):\n    pass", [], "needs a function main(w, ...) (did you mean mian?)"),
        ("main = len([])", [], "needs a function main"),
        ("def main(w, order):\n    pass", [], "missing 1 argument (order)"),
        ("def main(w):\n    pass", [1], "accepts 1 positional argument"),
        ("def main(w):\n    gahter([])", [], "did you mean gather"),
        ('load("a.star", "a")\ndef main(w):\n    pass', [], "started from a file"),
    ],
)
def test_what_cannot_run_is_refused_at_the_start(flows, source, args, words):
    with pytest.raises(StarlarkError) as caught:
        flows.start(source, args)
    assert words in str(caught.value)
    assert list(flows.system.list()) == []


def test_check_runs_nothing_and_trusts_unknown_modules():
    source = 'load("module:shop", "charge")\nfail("it ran")\ndef main(w):\n    charge()'
    check(source, "pay.star", {})
    with pytest.raises(StarlarkError, match=r"pay.star:1:.* has no charge"):
        check(source, "pay.star", {}, {"shop": ModuleSpec((), {}, {})})
    with pytest.raises(StarlarkError, match="needs a function main"):
        check("x = 1", "lib.star", {})
    check("x = 1", "lib.star", {}, needs_main=False)


def test_each_value_comes_back_as_the_type_that_it_was(flows):
    value = [None, True, 2**80, 1.5, "é", b"\xff", (1, [2]), {3}, {(1, 2): {"b": 1, "a": 2}}]
    value += [datetime(2031, 1, 1, tzinfo=UTC), timedelta(hours=1)]
    source = PREAMBLE + (
        "def child(w, x):\n    return gather(slow(1, x))\n"
        "def main(w, x):\n    return gather(w.execute_workflow(child, [x])[0])"
    )
    flows.start(source, [value])
    result = flows.finish()
    assert result == value
    assert list(map(type, result)) == list(map(type, value))


@pytest.mark.parametrize(
    "use",
    ['"%s" % token', '"{}".format(token)', '"".join([token])', "json.encode(token)", "token[0]"],
)
def test_a_secret_cannot_be_made_into_text(flows, use):
    source = f"""
def main(w, token):
    print(token, type(token), token == None, repr("a" + token))
    sleep(time.second)
    {use}
"""
    flows.start(source, [Sensitive("hunter2")])
    flows.advance(1)
    assert "+" in flows.root.info().error.splitlines()[0]
    assert flows.effects("Print")[0]["text"] == "<sensitive> sensitive_string False <sensitive>"


def test_print_goes_to_the_log_and_the_history_once(flows, caplog):
    caplog.set_level(logging.INFO)
    flows.run('print("step", 1)\nsleep(3 * SECOND)', 'print("top")')
    assert [(each["text"], each["line"]) for each in flows.effects("Print")] == [
        ("top", 3),
        ("step 1", 5),
    ]
    assert caplog.text.count("step 1") == 1


def test_time_and_randomness_are_the_same_on_replay_and_differ_between_runs(flows):
    body = """
    drawn = [w.random(), w.random(), w.uuid(), w.uuid(), time.now(), w.key, w.deadline]
    gather(slow(2, drawn))
    return drawn, time.now() - drawn[4]
    """
    began = flows.harness.clock.now()
    drawn, elapsed = flows.run(body, timeout=60)
    assert flows.lab.notes == [drawn]
    assert drawn[4:] == [began, "flow", began + timedelta(seconds=60)]
    assert elapsed == timedelta(seconds=2)
    assert 0 <= drawn[0] < 1
    assert UUID(drawn[2]).version == 4
    flows.start(script(body), key="other")
    assert len({*drawn[:4], *flows.finish("other")[0][:4]}) == 8


def test_time_never_runs_backwards(flows):
    flows.start(script("before = time.now()\ngather(channel())\nreturn time.now() - before"))
    flows.harness.restart(downtime=-3600)
    flows.send(None)
    assert flows.finish() == timedelta(0)


def test_progress_is_shown_while_it_runs_and_after(flows):
    flows.start(script('for n in range(3):\n    w.set_progress({"done": n})\n    sleep(SECOND)'))
    flows.advance(1)
    assert flows.root.info().progress == {"done": 1}
    flows.finish()
    assert flows.root.info().progress == {"done": 2}
