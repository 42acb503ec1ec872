import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cuebook.actors.cli import main
from tests.cli.samples import SLEEPER

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("verb", [*main.commands, "bench"])
def test_each_verb_is_listed_and_has_an_example_and_json(verb):
    helped = CliRunner().invoke(main, [verb, "--help"])

    assert helped.exit_code == 0
    assert f"  cuebook {verb}" in helped.output.partition("Example")[2]
    assert "--json" in helped.output
    assert f"\n  {verb} " in CliRunner().invoke(main, ["--help"]).output


def test_the_installed_command_finds_the_benchmark(cuebook):
    cuebook.installed = True

    assert "cuebook bench --help" in cuebook.refuses("bench", "--suite", "no such suite")


def test_help_loads_neither_the_engine_nor_rich():
    script = (
        "import sys; from cuebook.actors.cli import main\n"
        "for args in ['--help'], ['run', '--help']: main(args, standalone_mode=False)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr

    assert "click" in loaded.split()
    assert not {"pykka", "lmdb", "rich", "lark", "cuebook.bench"} & set(loaded.split())


@pytest.mark.parametrize(
    "args", [["ls"], ["replay"], ["verify"], ["cancel", "k"], ["purge", "k"], ["backup", "copy"]]
)
def test_a_wrong_path_gets_one_line_and_no_store(cuebook, args):
    assert f"no cuebook store at {cuebook.store}" in cuebook.refuses(*args)
    assert list(cuebook.folder.iterdir()) == []


def test_a_wrong_key_or_call_gets_one_line(cuebook, open_harness):
    open_harness().system.start_workflow(SLEEPER, key="nap", namespace="night")

    for verb in "show", "tree", "replay", "suspend":
        assert "'nap' in the namespace 'default'" in cuebook.refuses(verb, "nap")
    assert "no actor" in cuebook.refuses("show", "nap", "--namespace", b"\xff")
    assert "frobnicate" in cuebook.refuses("frobnicate")
    assert "the verb comes first" in cuebook.refuses("--json", "ls")
    assert "stdout" in cuebook.refuses("report", "nap", "-o", "-", "--json")
    assert "cuebook ls --help" in cuebook.refuses("ls", "--status", "sleepy")


def test_the_manual_shows_what_the_command_prints(cuebook):
    cuebook.installed = True
    shutil.copytree(DOCS / "examples/cli", cuebook.folder, dirs_exist_ok=True)
    sessions = "".join(re.findall(r"(?ms)^```console\n(.*?)^```", (DOCS / "cli.md").read_text()))
    steps = re.findall(r"(?m)^\$ cuebook (.*)\n((?:[^$].*\n)*)", sessions)

    assert len(steps) > 10
    for line, shown in steps:
        done = cuebook(*shlex.split(line), exits=1 if "differs" in shown else 0)
        # A slow machine makes `run` say what it waits for.
        printed = re.sub(r"(?m)^.* is RUNNING, waiting for .*\n", "", done.stderr) + done.stdout
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"{line}\n{printed}"
