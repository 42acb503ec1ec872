import subprocess
import sys

FORKS_AS_A_WEB_SERVER_IN_C_DOES = """
import ctypes, os
from cuebook.actors import Event

child = ctypes.PyDLL(None).fork()
os.write(1, Event("Paid").id.encode() + b"\\n")
os.waitpid(child, 0) if child else os._exit(0)
"""


def test_workers_that_were_forked_without_python_s_hooks_make_different_event_ids():
    ids = subprocess.check_output([sys.executable, "-c", FORKS_AS_A_WEB_SERVER_IN_C_DOES]).split()

    assert len(ids) == len(set(ids)) == 2
