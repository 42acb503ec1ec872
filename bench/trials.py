"""Runs trials, each in a process and a directory of its own, in interleaved rounds."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from cuebook.bench.measuring import Figures

Status = Literal["ok", "missing", "skipped", "wrong", "failed"]

_GRACE_S = 10
_LOOPBACK_UP = ("sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh")


@dataclass(frozen=True)
class Trial:
    """A call of `function(directory, **arguments)`, which checks its results and gives figures."""

    function: Callable[..., Figures]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    missing: Sequence[str] = ()
    """What it needs that is not installed."""
    offline: bool = False
    """It would reach for the network, so it runs where there is only loopback, or not at all."""
    timeout_s: float = 300

    def __str__(self) -> str:
        return " ".join([self.function.__name__, *map(str, self.arguments.values())])


@dataclass
class Measurement:
    """The rounds of one trial. One bad round discards them all."""

    trial: Trial
    status: Status = "ok"
    reason: str = ""
    rounds: list[Figures] = field(default_factory=list)

    def values(self, figure: str) -> list[float]:
        return [figures[figure] for figures in self.rounds if figure in figures]

    def median(self, figure: str) -> float | None:
        return statistics.median(values) if (values := self.values(figure)) else None

    def spread(self, figure: str) -> float | None:
        """From the least to the most, as a share of the median."""
        values, median = self.values(figure), self.median(figure)
        return (max(values) - min(values)) / median if median and len(values) > 1 else None

    @property
    def problem(self) -> str:
        return "" if self.status == "ok" else f"{self.status}: {self.reason}"


def run_rounds(
    trials: Sequence[Trial], rounds: int, scratch: Path, announce: Callable[[str], None]
) -> list[Measurement]:
    """Every trial runs once in each round, so that a slow minute is shared among them."""
    measurements = [_planned(trial) for trial in trials]
    for number in range(1, rounds + 1):
        # In alternate directions, so that no trial always follows the same one.
        for measurement in measurements if number % 2 else reversed(measurements):
            if measurement.status == "ok":
                announce(f"round {number} of {rounds}: {measurement.trial}")
                _run_once(measurement, scratch)
                if measurement.problem:
                    announce(f"  {measurement.problem}")
    return measurements


@cache
def offline_prefix() -> tuple[str, ...] | None:
    """Put before a command, it gives it a network that has only loopback."""
    if shutil.which("unshare"):
        for privilege in ((), ("--map-root-user",)):
            prefix = ("unshare", *privilege, "--net", *_LOOPBACK_UP)
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                return prefix
    return None


def _planned(trial: Trial) -> Measurement:
    if trial.missing:
        return Measurement(trial, "missing", ", ".join(trial.missing))
    if trial.offline and offline_prefix() is None:
        return Measurement(trial, "skipped", "`unshare --net` cannot make a network namespace")
    return Measurement(trial)


def _run_once(measurement: Measurement, scratch: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cuebook-", dir=scratch) as name:
        answer = _answer(measurement.trial, Path(name).absolute())
    if "figures" in answer:
        measurement.rounds.append(answer["figures"])
    else:
        measurement.status, measurement.reason = answer["status"], answer["reason"]
        measurement.rounds.clear()


def _answer(trial: Trial, home: Path) -> Any:
    directory, answer, log = home / "data", home / "answer.json", home / "log"
    directory.mkdir()
    command = [
        *((offline_prefix() or ()) if trial.offline else ()),
        *(sys.executable, "-P", "-m", "cuebook.bench.trial_process"),
        f"{trial.function.__module__}:{trial.function.__name__}",
        *(json.dumps(trial.arguments), str(directory), str(answer)),
    ]
    # Without bytecode, which an installed package has, each import would be timed compiling.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            process_group=0,
        )
    try:
        process.wait(trial.timeout_s)
    except subprocess.TimeoutExpired:
        return {"status": "failed", "reason": f"no answer within {trial.timeout_s:g} s"}
    finally:
        _stop_group(process)
    if answer.exists():
        return json.loads(answer.read_text())
    last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return {"status": "failed", "reason": f"exit status {process.returncode}: {last_words}"}


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    """Ask the trial to stop its servers, then kill whatever is left of what it started."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_S)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
