"""Ray probes outside addresses, so it is only ever run where there are none.

`python -m tests.support.isolation COMMAND...` runs a command in such a network.
"""

import os
import socket
import subprocess
import sys
from importlib.util import find_spec

_UNSHARE = ["unshare", "--net"] + (["--map-root-user"] if os.geteuid() else [])
ISOLATE = [
    *_UNSHARE,
    "sh",
    "-c",
    'PATH="$PATH:/sbin:/usr/sbin" ip link set lo up && exec "$@"',
    "-",
]

HAS_RAY = find_spec("ray") is not None
RAY_MAY_RUN = HAS_RAY and [name for _, name in socket.if_nameindex()] == ["lo"]


def can_isolate():
    try:
        return subprocess.run([*ISOLATE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


if __name__ == "__main__":
    if not can_isolate():
        print("skipped: no network namespace can be made here")
        sys.exit(0)
    os.execvp(ISOLATE[0], [*ISOLATE, *sys.argv[1:]])
