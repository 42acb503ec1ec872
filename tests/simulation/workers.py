"""The real action runner without its threads: each action starts, and lands, when it is told to."""

from cuebook.actors.actions.context import running_action
from cuebook.actors.actions.invocation import Boundary
from cuebook.actors.actions.runner import Runner
from cuebook.actors.kernel.requests import Landed
from cuebook.actors.vault import Vault
from cuebook.journal.limits import DEFAULT_LIMITS

VAULT = Vault(None, None, lambda proof: None)


class Workers(Runner):
    def __init__(self, host):
        deployment = host.deployment
        boundary = Boundary(DEFAULT_LIMITS, VAULT, host.channel_token)
        super().__init__(
            deployment.modules, deployment.machines.action, boundary, host.clock, self._hear
        )
        self._host = host
        self.queued = []
        self.running = []
        """The `Landed` of each action that has begun, and that the shard has yet to be told."""
        self.landed = []

    def bind(self, flight):
        return flight.name not in self._host.unregistered and super().bind(flight)

    def launch(self, flights):
        for flight in flights:
            self._host.ledger.action_launched(flight)
        self.queued += flights

    def start(self, index=0):
        self._run(self.queued.pop(index))
        running_action.set(None)

    def land(self, index=0):
        landed = self.running.pop(index)
        self.landed.append(landed)
        self._host.ledger.action_returned(landed.flight)
        self._host.tell(landed)

    def _hear(self, news):
        if type(news) is Landed:
            self._host.ledger.action_started(news.flight)
            self.running.append(news)
        else:
            self._host.tell(news)
