"""Many short lives, each in a fork of a parent that has done the importing."""

import os
import signal
import sys
import traceback

PATIENCE_S = 60


def fork(life, *args):
    """Run `life` in a child that exits with what it returns, and give the child's id."""
    sys.stdout.flush()
    if child := os.fork():
        return child
    try:
        signal.alarm(PATIENCE_S)
        os._exit(life(*args) or 0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def wait(child):
    """Its exit code, or minus the signal that ended it."""
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
