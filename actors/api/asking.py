"""Asking a shard, with or without blocking."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from cuebook.actors.api.link import Link
from cuebook.actors.api.reply import Reply
from cuebook.actors.arguments import Duration, bad_argument, nanoseconds
from cuebook.actors.kernel.errors import ActorEnded, SendRefused
from cuebook.actors.kernel.requests import ListChildren, ListRoots, Receipt, Summary
from cuebook.journal.errors import LimitExceeded
from cuebook.journal.outcomes import Status

T = TypeVar("T")

_REFUSALS: dict[str, type[Exception]] = {"ActorEnded": ActorEnded, "LimitExceeded": LimitExceeded}

StatusFilter = Status | str | tuple[Status | str, ...] | list[Status | str] | None


class Address(Struct, frozen=True):
    link: Link
    placement: int

    def ask(
        self,
        request: object,
        convert: Callable[[Any], Any] | None = None,
        timeout: Duration | None = None,
    ) -> Reply[Any]:
        reply = Reply(convert, None if timeout is None else nanoseconds(timeout, "timeout") / 1e9)
        self.link.submit(request, self.placement, reply)
        return reply

    def pages(self, request: ListRoots | ListChildren) -> Iterator[Summary]:
        while True:
            summaries, after = self.ask(request).get()
            yield from summaries
            if after is None:
                return
            request = replace(request, after=after)

    def converse(
        self, dialogue: Generator[object, Any, Any], convert: Callable[[Any], Any] | None = None
    ) -> Reply[Any]:
        """One reply for several requests: `dialogue` yields each, and is sent its answer.

        It runs on the threads that answer, so heavy work belongs in `convert`.
        """
        reply = Reply(convert)

        def carry_on(answer: Reply[Any] | None) -> None:
            try:
                answer = self.ask(dialogue.send(answer and answer.get()))
                while answer.done():
                    answer = self.ask(dialogue.send(answer.get()))
                answer.when_done(partial(carry_on, answer))
            except StopIteration as stop:
                reply.set(stop.value)
            except Exception:
                reply.set_exception()

        carry_on(None)
        return reply


def outcome(reply: Reply[T], block: bool) -> T | Reply[T]:
    return reply.get() if block else reply


def accepted(receipt: Receipt) -> Receipt:
    if receipt.refusal is not None:
        raise _REFUSALS.get(receipt.refusal.type, SendRefused)(receipt.refusal.message)
    return receipt


def statuses_from(status: StatusFilter) -> tuple[str, ...] | None:
    if status is None:
        return None
    several = status if isinstance(status, tuple | list | set | frozenset) else [status]
    for each in several:
        if not isinstance(each, str) or each.upper() not in Status.__members__:
            raise bad_argument("status", each, f"one of {', '.join(list(Status)[1:])}")
    return tuple(dict.fromkeys(each.upper() for each in several))
