"""What each request does. A handler raises a `CuebookError` only before it has changed anything."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, get_args

from cuebook.actors.kernel import callers, delivery, requests, starting
from cuebook.actors.kernel.errors import NotFound, SendRefused
from cuebook.actors.kernel.head import LIVE
from cuebook.actors.kernel.mail import Recover
from cuebook.actors.kernel.ports import ReplyTo
from cuebook.actors.kernel.purging import ACTORS_PER_SLICE, check_purgeable
from cuebook.actors.kernel.requests import Receipt, summarise
from cuebook.journal.entries import unpack_entry
from cuebook.journal.errors import StoreDamaged
from cuebook.journal.messages import ChannelValue, Start

if TYPE_CHECKING:
    from cuebook.actors.kernel.shard import Shard


def _query(shard: "Shard", query: requests.Query, reply_to: ReplyTo) -> None:
    shard.answers.after_commit(reply_to, shard.queries.answer, query)


def _start_root(shard: "Shard", request: requests.StartRoot, reply_to: ReplyTo) -> None:
    root = request.root
    if (existing := shard.tables.root_id(root.namespace, root.key)) is not None:
        _answer_repeated_start(shard, existing, reply_to)
        return
    actor = starting.new_root(shard, request)
    shard.tickets.issue(reply_to, actor.head.id, request.settle)
    starting.start_root(actor, root)


def _answer_repeated_start(shard: "Shard", actor_id: int, reply_to: ReplyTo) -> None:
    """The actor is read now, because a purge may share this commit."""
    actor = shard.residents.require(actor_id)
    history = shard.store.history(actor_id, 0)
    first = unpack_entry(history[0]).message if history else actor.actor_inbox[0]
    assert type(first) is Start
    given = first.args, first.kwargs
    shard.answers.after_commit(reply_to, lambda: Receipt(summarise(actor.head), first_start=given))


def _send(shard: "Shard", request: requests.Send, reply_to: ReplyTo | None) -> None:
    actor, message = shard.residents.require(request.actor), request.message
    head, tickets = actor.head, shard.tickets
    if shard.tables.has_seen(head, message.id):
        if (first := tickets.sender(head.id, message.id)) is not None:
            first.repeated = True
        shard.answers.after_commit(reply_to, shard.answers.receipt, head.id, "duplicate")
        return
    delivery.check_sendable(actor, message)
    shard.tables.set_seen(actor.head, message.id, True)
    shard.residents.touched[head.id] = actor
    tickets.await_delivery(tickets.issue(reply_to, head.id, request.settle), message.id, head.root)
    shard.post.send(actor, message)


def _send_by_token(shard: "Shard", request: requests.SendByToken, reply_to: ReplyTo) -> None:
    _send(shard, _addressed(shard, request), reply_to)


def _addressed(shard: "Shard", request: requests.SendByToken) -> requests.Send:
    claim = shard.queries.claim(request.token, for_channel=True)
    value = ChannelValue(request.id, claim.channel or "", request.value)
    return requests.Send(claim.actor, value, False)


def _command(shard: "Shard", request: requests.Command, reply_to: ReplyTo) -> None:
    actor = shard.residents.require(request.actor)
    shard.tickets.issue(reply_to, request.actor, request.settle)
    shard.post.send(actor, request.control)


def _await_end(shard: "Shard", request: requests.AwaitEnd, reply_to: ReplyTo) -> None:
    head = shard.residents.require(request.actor).head
    damage = shard.unreadable.get(request.actor)
    if damage is not None and head.stuck and head.phase == LIVE:
        raise StoreDamaged(damage)
    shard.answers.after_end(reply_to, head)


def _purge(shard: "Shard", request: requests.Purge, reply_to: ReplyTo) -> None:
    root = shard.residents.require(request.actor)
    check_purgeable(shard.tables, root.head)
    if root.actor_inbox:  # Its mail may revive it, so decide after that.
        shard.desk.put_off()
    else:
        shard.purger.begin(root)
        shard.answers.after_purging(reply_to)


def _purge_ended(shard: "Shard", request: requests.PurgeEnded, reply_to: ReplyTo) -> None:
    cutoff = shard.clock() - request.age_ns
    purged = shard.retention.purge(cutoff, request.after, ACTORS_PER_SLICE, request.dry_run)
    shard.answers.after_purging(reply_to, purged)


def _once(shard: "Shard", once: requests.Once, reply_to: ReplyTo) -> None:
    request = once.request
    if callers.take_turn(shard.store, once.caller, once.number, shard.clock()):
        HANDLERS[type(request)](shard, request, reply_to)
    elif isinstance(request, requests.StartRoot):
        key = request.root.key
        if shard.tables.root_id(request.root.namespace, key) is None:
            raise NotFound(f"the start of {key!r} was refused, or it has been purged")
        _start_root(shard, request, reply_to)
    elif isinstance(request, requests.Command):
        shard.answers.after_commit(reply_to, shard.answers.receipt, request.actor)
    elif isinstance(request, requests.Purge):
        if shard.residents.get(request.actor) is None:
            shard.answers.after_purging(reply_to)
        else:
            _purge(shard, request, reply_to)
    else:
        send = request if isinstance(request, requests.Send) else _addressed(shard, request)
        _send_again(shard, send, reply_to)


def _send_again(shard: "Shard", request: requests.Send, reply_to: ReplyTo) -> None:
    actor = shard.residents.require(request.actor)
    if not shard.tables.has_seen(actor.head, request.message.id):
        delivery.check_sendable(actor, request.message)
        raise SendRefused(f"{actor.head.key} refused this, and its reason was lost on the way")
    if request.settle:  # Its ticket may have died with an earlier owner.
        shard.answers.when_tree_is_still(reply_to, actor.head)
    else:
        shard.answers.after_commit(reply_to, shard.answers.receipt, request.actor, "duplicate")


def _fire_timer(shard: "Shard", request: requests.FireTimer, reply_to: ReplyTo) -> None:
    timer = request.timer
    if shard.timers.is_armed(timer) and not shard.residents.require(timer.actor).head.suspended:
        shard.tickets.issue(reply_to, timer.actor, True)
        shard.timers.fire(timer)
    else:
        shard.answers.after_commit(reply_to)


def _remember(shard: "Shard", request: requests.Remember, reply_to: ReplyTo | None) -> None:
    shard.tables.put_fact(request.name, request.value)
    shard.answers.after_commit(reply_to)


def _rebind(shard: "Shard", _: requests.Rebind, reply_to: ReplyTo | None) -> None:
    waiting, shard.flights.unbound_actors = shard.flights.unbound_actors, {}
    for actor_id in waiting:
        shard.post.send_to(actor_id, Recover())
    shard.answers.after_commit(reply_to)


def _await_idle(shard: "Shard", request: requests.AwaitIdle, reply_to: ReplyTo) -> None:
    shard.answers.when_idle(reply_to, request.actions_too)


def _stats(shard: "Shard", _: requests.GetStats, reply_to: ReplyTo) -> None:
    shard.answers.after_commit(reply_to, shard.stats)


def _began(shard: "Shard", request: requests.Began, _: None) -> None:
    shard.flights.began(request.flight, request.time)


def _landed(shard: "Shard", request: requests.Landed, _: None) -> None:
    shard.flights.landed(request.flight, request.outcome)


HANDLERS: dict[type, Callable[["Shard", Any, Any], None]] = {
    **dict.fromkeys(get_args(requests.Query), _query),
    requests.StartRoot: _start_root,
    requests.Send: _send,
    requests.SendByToken: _send_by_token,
    requests.Command: _command,
    requests.AwaitEnd: _await_end,
    requests.Purge: _purge,
    requests.PurgeEnded: _purge_ended,
    requests.Once: _once,
    requests.FireTimer: _fire_timer,
    requests.Remember: _remember,
    requests.Rebind: _rebind,
    requests.AwaitIdle: _await_idle,
    requests.GetStats: _stats,
    requests.Began: _began,
    requests.Landed: _landed,
}
