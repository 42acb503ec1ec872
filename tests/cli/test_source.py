from cuebook.actors import Event, definition_from_dsl
from tests.cli.samples import LAUNCH, LEDGER, SLEEPER, TURNSTILE


def test_check_gives_the_place_of_each_problem_in_both_languages(cuebook):
    cuebook.write("src/good.star", 'load("lib.star", "two")\n' + SLEEPER)
    cuebook.write("src/lib.star", "two = 2\n")
    cuebook.write("src/no_main.star", "three = 3\n")
    cuebook.write("src/typo.star", "def main(w):\n    return nothing\n")
    cuebook.write("src/syntax.stm", "machine m {\n  initial\n}\n")
    cuebook.write("src/invalid.stm", "machine m {\n  initial A\n  state A {}\n}\n")

    done = cuebook("check", "src", exits=1)

    places = [line.split(" ")[0] for line in done.stdout.splitlines() if ": error: " in line]
    assert [place.rsplit(":", 2)[0] for place in places] == [
        "src/invalid.stm:3",
        "src/no_main.star:1",
        "src/syntax.stm:3",
        "src/typo.star:2",
    ]
    assert "src/typo.star:2:12: error: " in done.stdout
    assert "    return nothing\n           ^\n" in done.stdout
    assert not cuebook.store.exists()


def test_check_passes_warnings_and_runs_nothing(cuebook):
    cuebook.write("spare.stm", TURNSTILE.replace("state Open {}", "state Open {} final Spare no"))
    cuebook.write("top.star", "fail('the top level ran')\n" + SLEEPER)

    report = cuebook.json("check", "spare.stm", "top.star")

    assert [(each["severity"], each["code"]) for each in report["problems"]] == [
        ("warning", "unreachable")
    ]


def test_a_chart_file_with_no_machine_passes_only_as_a_library(cuebook):
    cuebook.write("events.stm", "event Go {}")

    assert "declares no machine" in cuebook("check", "events.stm", exits=1).stdout
    cuebook("check", "events.stm", "--library")


def test_check_knows_a_module_only_if_it_is_given(cuebook):
    cuebook.write("ledger.py", LEDGER)
    cuebook.write("flow.star", 'load("module:ledger", "boook")\n' + SLEEPER)

    cuebook("check", "flow.star")

    assert "mean book" in cuebook("check", "flow.star", "--module", "ledger.py", exits=1).stdout


def test_a_file_saved_on_windows_checks_and_runs_like_a_clean_one(cuebook):
    script = 'def main(w):\n    return "grüße"\n'
    for name, text in ("flow.star", script), ("GATE.STM", TURNSTILE):
        (cuebook.folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")

    assert cuebook.json("check", ".") == {"ok": True, "files": 2, "problems": []}
    assert cuebook.json("run", "flow.star")["result"] == "grüße"


def test_render_draws_a_file_in_either_notation(cuebook):
    cuebook.write("both.stm", TURNSTILE + LAUNCH)

    assert "is a workflow" in cuebook.refuses("render", cuebook.write("nap.star", SLEEPER))
    assert "turnstile, launch" in cuebook.refuses("render", "both.stm")
    assert cuebook("render", "both.stm", "--name", "launch").stdout.startswith("@startuml")
    diagram = cuebook("render", "both.stm", "--name", "launch", "--mermaid").stdout
    assert "Countdown" in diagram
    assert "active" not in diagram


def test_render_marks_the_active_states_of_a_run_and_its_regions(cuebook, open_harness):
    system = open_harness().system
    system.start_machine(definition_from_dsl(LAUNCH), key="k").send(Event("Fuelled"))
    system.start_workflow(SLEEPER, key="flow")

    drawn = cuebook.json("render", "k", "--mermaid")

    assert drawn["active"] == ["Countdown", "Countdown.Tank.Full", "Countdown.Crew.Out"]
    assert drawn["diagram"].splitlines()[-1].endswith("_Out active")
    assert "is a workflow" in cuebook.refuses("render", "flow")
