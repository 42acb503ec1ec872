"""Helpers for stores on Ray."""

import os
import signal
from itertools import count

from cuebook.actors.api.sending import placement_of

PROCESS_ID = 'load("module:shop", "process_id")\ndef main(w): return gather(process_id())'


def keys_on(shard, prefix="key"):
    """Keys that a store of two shards puts on this one."""
    keys = (f"{prefix}-{n}" for n in count())
    return (key for key in keys if placement_of("default", key) % 2 == shard)


def process_of(system, shard):
    key = next(keys_on(shard, os.urandom(8).hex()))
    return system.start_workflow(PROCESS_ID, key=key).result()


def kill_shard(system, shard):
    os.kill(process := process_of(system, shard), signal.SIGKILL)
    return process
