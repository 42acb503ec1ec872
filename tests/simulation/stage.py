"""The public API over a simulated host, for scenarios that are written out move by move."""

from contextlib import contextmanager

from cuebook.actors import ActorSystem, Module, current_action
from cuebook.actors.api.link import Launch
from cuebook.actors.kernel.ports import fail
from cuebook.actors.kernel.requests import Purge
from cuebook.journal.limits import DEFAULT_LIMITS
from tests.simulation.deployment import Deployment
from tests.simulation.host import BEGINNING, SECOND, Host
from tests.simulation.workers import VAULT

LOAD = 'load("module:stage", "note", "work")\n'


class Stage:
    """Each call of the API settles the host before it returns, unless the stage is `paused`.

    Scripts can load `note` and `work` from `module:stage`. Both return their argument, and `calls`
    lists it once for each idempotency key. `work` runs until `finish_work`.
    """

    shards = 1
    limits = DEFAULT_LIMITS

    def __init__(self, faults=lambda disk: None):
        self._faults = faults
        self._paused = False
        self.host = None
        self.system = ActorSystem.over(self)
        self.module = Module("stage")
        self.module.action(self.note)
        self.module.action(self.note, name="work")
        self.runs = []
        """`(idempotency key, value)` for each time that an action ran."""

    def open(self, workflows=None, machines=(), **options):
        """Deploy, once `module` has all its actions. `options` are the shard's."""
        self.host = Host(Deployment([self.module], workflows, machines), **options)
        self.host.slow.add("stage.work")
        self.host.disk.next_fault = lambda: self._faults(self.host.disk)
        return self.system

    def note(self, value=None):
        self.runs.append((current_action().idempotency_key, value))
        return value

    @property
    def calls(self):
        return list(dict(self.runs).values())

    @property
    def seconds(self):
        return (self.host.now - BEGINNING) / SECOND

    def finish_work(self):
        self.host.slow.clear()
        self.host.settle()

    def advance(self, seconds):
        self.host.advance(seconds * SECOND)

    def reopen(self, at_seconds):
        self.host.now = BEGINNING + at_seconds * SECOND
        self.host.crash()
        self.host.settle()

    def purge(self, key):
        self.host.ask(Purge(self.system.get(key)._id))
        self.host.settle()

    @contextmanager
    def paused(self):
        """Requests only queue up, so they must be made with `block=False`."""
        self._paused = True
        yield
        self._paused = False
        self.host.settle()

    def seal(self, text):
        return VAULT.seal(text)

    def submit(self, request, placement, reply):
        def answer(call):
            if call.error is None:
                reply.set(call.value)
            else:
                fail(reply, call.error)

        prepared = self.host.deployment.prepare(request) if type(request) is Launch else request
        self.host.ask(prepared, answer)
        if not self._paused:
            self.host.settle()

    def close(self):
        if self.host is not None:
            self.host.close()


def kinds(handle):
    return [entry.message.kind for entry in handle.history()]
