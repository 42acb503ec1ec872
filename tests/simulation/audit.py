"""What must hold once the faults have stopped and the shard is at rest."""

from collections import Counter
from functools import lru_cache

from cuebook.actors.api.linker import load_program
from cuebook.actors.kernel import requests
from cuebook.actors.kernel.replay import Divergence, Replay
from cuebook.actors.kernel.tables import FACTS
from cuebook.journal.effects import CallAction, SendSignal, SetTimer, StartChild
from cuebook.journal.entries import unpack_entry
from cuebook.journal.outcomes import CHART
from tests.simulation.life import ENDED, LIVE
from tests.simulation.violation import Violation, check

_load = lru_cache(maxsize=64)(load_program)


def stored(host):
    """Each actor that has not been purged, with what the kernel says of it."""
    lives = [life for life in host.ledger.lives.values() if not life.purged]
    return [(life, host.shard.tables.head(life.id)) for life in lives]


def check_at_rest(host, healed):
    """Every actor has ended or waits for something that it names. Nothing is due, ever.

    Until the system is `healed`, an actor may also be suspended, or lack an action or a redrive.
    """
    actors = stored(host)
    for life, head in actors:
        check(head.position == len(life.entries), f"rule 2: {life} miscounts its history")
        check(not head.stuck, f"{life} is stuck: {head.stuck}")
        for child in life.children.values():
            check(child.id is not None, f"rule 5: a child of {life} never started")
        if life.phase == ENDED:
            check(head.status() == life.ending.status, f"rule 7: {life} has two endings")
        elif life.suspended:
            check(head.status() == "SUSPENDED" and not healed, f"rule 3: {life} was not resumed")
            check(life.start.deadline is None, f"rule 3: {life} outlived its deadline")
        else:
            _check_waiting(host, life, head, healed)
    counts = Counter(str(head.status()) for _, head in actors)
    check(host.shard.stats().counts == counts, "the census is not what the store holds")
    check(not host.shard.flights, "the shard waits for an action that is not running")
    for call in host.calls:
        _check_unanswered(host, call.request, healed)


def _check_waiting(host, life, head, healed):
    check(
        life.phase == LIVE and head.status() == "RUNNING", f"rule 4: {life} never finishes ending"
    )
    check(life.start.deadline is None, f"rule 3: {life} outlived its deadline")
    check(head.waiting_for(), f"{life} cannot say what it waits for")
    for number, op in life.ops.items():
        kind, child = type(op.effect), life.children.get(number)
        if kind is SetTimer:
            check(op.cancelled, f"a timer of {life} never fired")
        elif kind is StartChild:
            check(
                child and child.phase != ENDED, f"rule 3: {life} never heard that its child ended"
            )
            check(not op.cancelled, f"rule 3: {child} never heard that it was cancelled")
        elif kind is SendSignal:
            check(not healed, f"rule 9: {life} never heard what became of its event")
        elif kind is CallAction:
            blocked = op.effect.name in host.unregistered or (op.retry and op.retry.due is None)
            check(blocked and not healed, f"rule 6: {op.effect.name} was lost by {life}")
    for_callers = head.language == CHART or "channel" in head.waiting_for()
    for_others = any(type(op.effect) is not SetTimer for op in life.ops.values())
    check(for_callers or for_others, f"{life} waits for {head.waiting_for()}, which cannot come")
    if healed:
        check(not any(head.held), f"rule 9: {life} holds mail that it could read")
        check(not any(map(life.unheard, life.notes)), f"rule 5: {life} never got a note")


def _check_unanswered(host, request, healed):
    if type(request) is requests.AwaitEnd:
        check(host.ledger.lives[request.actor].phase != ENDED, "a caller never heard of an ending")
    else:
        # A suspended region holds up the event that its parent has offered it.
        check(type(request) is requests.Send and not healed, f"rule 9: no answer to {request}")


def check_reopening(host):
    """A new process finds the same histories, and loads none of their idle actors."""
    host.crash()
    check(not host.shard.stats().resident, "rule 10: opening the store loaded an idle actor")
    for life, _ in stored(host):
        found = []
        while page := host.shard.store.history(life.id, len(found)):
            found += page
        check(found == life.entries, f"rule 2: the store has not kept the history of {life}")


def check_replay(host):
    """From its history and the store's own copy of the code, each actor does as it did."""
    blob = host.shard.tables.blob
    for life, head in stored(host):
        replay = Replay(lambda at, life=life: life.entries[at:], lambda s: _load(blob(s.code)), 0)
        try:
            replay.advance(len(life.entries), work=1 << 62)
            if life.phase == LIVE:
                check(
                    replay.behaviour.view() == head.view, f"rule 2: {life} replays to another view"
                )
        except Divergence as divergence:
            raise Violation(f"rule 2: {life}: {divergence}") from None
        finally:
            replay.close()


def check_pinning(host, workflow_codes):
    """A child started by name is of its parent's release, whichever is deployed by then."""
    for life in host.ledger.lives.values():
        code = unpack_entry(life.entries[0]).message.code
        if life.parent and {code, life.request.start.code} <= workflow_codes:
            check(code == life.request.start.code, f"rule 8: {life} runs another release")


def check_empty(host):
    rows = host.shard.store.scan(b"\x01", 100)
    left = [key for key, _ in rows if not key.startswith(FACTS)]
    check(not left, f"rule 9: purging everything left rows behind: {left}")
    stats = host.shard.stats()
    check(not stats.counts and not stats.resident, f"purging everything left {stats.counts}")
    for life in host.ledger.lives.values():
        check(not host.shard.store.history(life.id, 0), f"the history of {life} was not purged")
