import configparser
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["actors", "bench", "dsl", "journal", "starlark_host"]


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    on_disk = {
        ".".join(("cuebook", *file.parent.relative_to(ROOT).parts))
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*.py")
    }

    assert set(setup["options"]["packages"].split()) == on_disk


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.install
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_last_commit_installs_outside_the_checkout_and_runs_both_languages(tmp_path, source):
    requirement = f"git+file://{ROOT}"
    if source == "wheel":
        run("git", "clone", ROOT, "clone", cwd=tmp_path)
        run(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=tmp_path)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", requirement, cwd=tmp_path)
    (tmp_path / "sum.star").write_text("def main(w, a, b):\n    return a + b\n")
    parcel = "event Go {}\nmachine m { initial A  state A {}  final B sent  from A to B on Go }"
    (tmp_path / "parcel.stm").write_text(parcel)

    cuebook = "env/bin/cuebook", "run"
    assert run(*cuebook, "sum.star", "--arg", "40", "--arg", "2", cwd=tmp_path).strip() == "42"
    assert "sent" in run(*cuebook, "parcel.stm", "-e", "Go", cwd=tmp_path)


def test_a_process_that_runs_only_charts_does_not_load_starlark(tmp_path):
    script = (
        "import sys; from cuebook.actors import ActorSystem, definition_from_dsl\n"
        "chart = definition_from_dsl('machine m { initial S final S success {} }')\n"
        "with ActorSystem(sys.argv[1]) as system: print(system.start_machine(chart).result())\n"
        "print('cuebook.starlark_host.language' in sys.modules)"
    )

    output = run(sys.executable, "-c", script, tmp_path, cwd=ROOT)

    assert output.split() == ["success", "False"]
