"""The process that runs one trial and writes down its answer."""

import json
import pkgutil
import signal
import sys
from pathlib import Path

from cuebook.bench.measuring import WrongResult


def main(function: str, arguments: str, directory: str, answer_file: str) -> None:
    # As an exception, so that the trial's `with` blocks stop its servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    answer: dict[str, object]
    try:
        answer = {
            "figures": pkgutil.resolve_name(function)(Path(directory), **json.loads(arguments))
        }
    except WrongResult as error:
        answer = {"status": "wrong", "reason": str(error)}
    except Exception as error:
        answer = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
    Path(answer_file).write_text(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
