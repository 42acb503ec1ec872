"""A system on real LMDB that a test can restart, with a manual clock and actions it can hold."""

import threading
from collections import Counter

from cuebook.actors import ActorSystem, Module, current_action
from cuebook.actors.api.owner import Owner
from cuebook.actors.testing import ManualClock

PATIENCE_S = 30


class Harness:
    """`system` is the open system. Handles do not survive `restart`: get them again by key."""

    def __init__(self, path, **options):
        self.path = path
        self.clock = options.pop("clock", None) or ManualClock()
        self.options = options
        self.system = ActorSystem(path, clock=self.clock, **options)

    def restart(self, downtime=0, **changes):
        """Stop without waiting for running actions, as a crash would, and open the store again."""
        self.stop()
        self.clock.advance(downtime)
        self.options |= changes
        self.system = ActorSystem(self.path, clock=self.clock, **self.options)
        return self.system

    def stop(self):
        owner = self.system._link
        assert isinstance(owner, Owner)
        owner.close(grace_s=0)

    def settle(self):
        self.clock.advance(0)

    def get(self, key):
        return self.system.get(key)


class Probe:
    """The module `probe`. `note(x)` returns `x`; `hold(x)` does so once `release(x)` is called."""

    def __init__(self, **module_options):
        self.module = Module("probe", **module_options)
        self.calls = []
        self.keys = []
        self.flagged = []
        self._changed = threading.Condition()
        self._released = set()
        self._open = False
        self.module.action(self.note)
        self.module.action(self.hold)

    def note(self, value=None):
        with self._changed:
            self.calls.append(value)
            self.keys.append(current_action().idempotency_key)
            self._changed.notify_all()
        return value

    def hold(self, value=None):
        self.note(value)
        with self._changed:
            self._changed.wait_for(lambda: self._open or value in self._released, PATIENCE_S)
        if current_action().cancelled:
            self.flagged.append(value)
        return value

    def release(self, *values):
        """With no values, release every call, now and later."""
        with self._changed:
            self._released.update(values)
            self._open = self._open or not values
            self._changed.notify_all()

    def wait_for(self, *values):
        """Until each has been called with, as many times as it is listed."""
        with self._changed:
            wanted = Counter(values)
            assert self._changed.wait_for(lambda: wanted <= Counter(self.calls), PATIENCE_S), (
                f"waited for {values}, and saw {self.calls}"
            )
