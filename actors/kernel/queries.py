"""Answers that need only the store."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import astuple

from cuebook.actors.kernel import requests
from cuebook.actors.kernel.errors import NotFound
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.requests import Page, Query, Summary, summarise
from cuebook.actors.kernel.tables import Tables, Timer, labels
from cuebook.actors.kernel.tokens import SIGNING_SECRET, Claim, Signer
from cuebook.journal.keys import parse_child_key
from cuebook.journal.outcomes import Status

# Pages are small enough that a long listing never holds up the shard.
_PAGE = 256
_STRETCH = 32


class Queries:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._handlers: dict[type, Callable[..., Any]] = {
            requests.Find: lambda namespace, key: summarise(self.find(namespace, key)),
            requests.Describe: lambda actor: summarise(self.head(actor)),
            requests.TreeHasEnded: lambda root: tables.tree_has_ended(self.head(root)),
            requests.Redeem: self._redeem,
            requests.GetTokens: self._tokens,
            requests.ListRoots: self._roots,
            requests.ListChildren: self._children,
            requests.ReadHistory: self._history,
            requests.ReadCode: tables.blob,
            requests.Recall: tables.fact,
            requests.DueTimers: self._due_timers,
        }

    def answer(self, query: Query) -> Any:
        return self._handlers[type(query)](*astuple(query))

    @cached_property
    def signer(self) -> Signer:
        return Signer(self._tables.fact(SIGNING_SECRET))

    def head(self, actor: int) -> Head:
        head = self._tables.head(actor)
        if head is None:
            raise NotFound("the actor has been purged")
        return head

    def find(self, namespace: str, key: str) -> Head:
        child = parse_child_key(key)
        tables = self._tables
        actor = tables.root_id(namespace, key) if child is None else tables.child_id(*child[1:])
        head = None if actor is None else tables.head(actor)
        # A child's key is unique by itself, so its namespace need not be given.
        if head is None or head.key != key:
            raise NotFound(f"no actor has the key {key!r} in the namespace {namespace!r}")
        return head

    def claim(self, token: str, *, for_channel: bool) -> Claim:
        return self.signer.verify(token, self._tables.head, for_channel=for_channel)

    def _redeem(self, token: str) -> Summary:
        return summarise(self.head(self.claim(token, for_channel=False).actor))

    def _tokens(self, actor: int) -> tuple[str, dict[str, str]]:
        head, token = self.head(actor), self.signer.token
        return token(head), {name: token(head, name) for name in self._tables.channels(head)}

    def _roots(
        self,
        statuses: Sequence[str] | None,
        namespace: str | None,
        annotations: dict[str, str] | None,
        after: int,
    ) -> Page:
        """The listing is read in short stretches, each from the next root that has every label."""
        wanted, index = (annotations or {}).items(), labels(namespace, annotations or {})
        stretch = _STRETCH if index else _PAGE
        found: list[Summary] = []
        for _ in range(_PAGE // stretch):
            for label in index:
                if (first := self._tables.next_labelled(label, after)) is None:
                    return Page(found, None)
                after = first - 1
            rows = [
                row
                for status in statuses or Status
                for row in self._tables.listed(status, after, stretch)
            ]
            rows.sort()
            found += [
                summarise(self.head(row.id))
                for row in rows[:stretch]
                if namespace in (None, row.namespace) and wanted <= row.annotations.items()
            ]
            if len(rows) < stretch:
                return Page(found, None)
            after = rows[stretch - 1].id
        return Page(found, after)

    def _children(self, actor: int, statuses: Sequence[str] | None, after: int) -> Page:
        self.head(actor)
        children = self._tables.children(actor, after, _PAGE)
        heads = [self.head(child) for _, child in children]
        found = [summarise(head) for head in heads if statuses is None or head.status() in statuses]
        return Page(found, children[-1][0] if len(children) == _PAGE else None)

    def _history(self, actor: int, position: int) -> Sequence[bytes]:
        self.head(actor)
        return self._tables.store.history(actor, position)

    def _due_timers(self, time: int) -> list[Timer]:
        due: list[Timer] = []
        while True:
            page = self._tables.timers(_PAGE, due[-1] if due else None)
            due += [timer for timer in page if timer.due <= time]
            if len(page) < _PAGE or page[-1].due > time:
                return due
