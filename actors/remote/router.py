"""The `Link` to several shards."""

from collections.abc import Sequence
from typing import Any

from cuebook.actors.api.reply import Reply
from cuebook.actors.remote.client import Client
from cuebook.journal.limits import Limits


class Router:
    """A placement is a hash, and every key and token gives one, so routing needs no look-up."""

    def __init__(self, clients: Sequence[Client]) -> None:
        self._clients = clients
        self.shards = len(clients)

    @property
    def limits(self) -> Limits:
        return next((each for each in self._clients if each.store_id), self._clients[0]).limits

    def seal(self, text: str) -> bytes:
        return self._clients[0].seal(text)

    def submit(self, request: object, placement: int, reply: Reply[Any]) -> None:
        self._clients[placement % self.shards].submit(request, placement, reply)

    def close(self) -> None:
        for client in self._clients:
            client.close()
