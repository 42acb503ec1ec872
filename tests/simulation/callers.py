"""Random requests, and what their answers oblige the kernel to have done."""

from collections import Counter

from cuebook.actors.api.sending import redrive_signal
from cuebook.actors.kernel import mail, requests
from cuebook.actors.kernel.errors import ActorEnded, NotFound, PurgeRefused
from cuebook.journal.codec import EMPTY_DICT, EMPTY_LIST, encode
from cuebook.journal.messages import ChannelValue, Signal
from cuebook.journal.outcomes import CHART, WORKFLOW
from cuebook.journal.values import Channel
from tests.simulation.host import SECOND
from tests.simulation.life import ENDED
from tests.simulation.plans import EVENTS, MACHINES, SPANS_S, random_context, random_plan
from tests.simulation.violation import check

CONTROLS = {
    "cancel": mail.Cancel(),
    "terminate": mail.Terminate(),
    "suspend": mail.Suspend(),
    "resume": mail.Resume(),
    "redrive": mail.Redrive(),
}

_DELIVERIES = ("taken", "held", "ignored", "duplicate", "queued", "refused")
_KEYS = ("a", "b")
_KINDS = EVENTS * 4 + ("Reset", "Reset", "Cancel", "redrive")


class Callers:
    def __init__(self, host, random, trace):
        self._host = host
        self._ledger = host.ledger
        self._random = random
        self._trace = trace
        self._calls = []
        self._sends = []

    def start(self):
        random, linker = self._random, self._host.deployment.linker
        depth = random.choice((0, 1, 1, 2))
        if random.random() < 0.5:
            pinned = linker.pin_name(WORKFLOW, "flow")
            kwargs = {"plan": random_plan(random, depth), "inbox": Channel("inbox")}
        else:
            pinned = linker.pin_name(CHART, random.choice(MACHINES))
            kwargs = random_context(random, depth)
        timeout_ns = random.choice(SPANS_S) * SECOND if random.random() < 0.25 else None
        key, packed = random.choice(_KEYS), encode(kwargs, channels=True)
        settle = random.random() < 0.3
        root = requests.NewRoot("default", key, 0, EMPTY_LIST, packed, timeout_ns, {})
        self._ask(
            requests.StartRoot(pinned, root, settle),
            f"start {key}: {pinned.registered_as} {kwargs}",
        )

    def send(self):
        random = self._random
        if self._sends and random.random() < 0.15:
            request = random.choice(self._sends[-3:]).request
        elif (life := self._someone()) is None:
            return
        else:
            message = self._message(life, f"e{len(self._sends)}")
            request = requests.Send(life.id, message, random.random() < 0.6)
        self._sends.append(self._ask(request, request))

    def command(self, verb, life=None):
        if life := life or self._someone():
            request = requests.Command(life.id, CONTROLS[verb], self._random.random() < 0.3)
            self._ask(request, f"{verb} actor {life.id}")

    def await_end(self):
        if life := self._someone():
            self._ask(requests.AwaitEnd(life.id), f"await the end of actor {life.id}")

    def purge(self, life=None):
        if life := life or self._someone():
            self._ask(requests.Purge(life.root.id), f"purge actor {life.root.id}")

    def check_commands(self):
        """With the shard at rest: each actor is as the last word to it said."""
        revived, resumed = set(), set()
        lifted = {call.request.actor for call in self._calls if _lifts_suspension(call.request)}
        for call in sorted(self._calls, key=lambda call: -call.last_asked):
            request = call.request
            life = self._ledger.lives.get(getattr(request, "actor", None))
            if _lifts_suspension(request):
                resumed.add(life)
                revived |= {life} if type(request) is requests.Send else set()
            elif type(request) is requests.Command and call.value is not None:
                kind = type(request.control)
                if kind in (mail.Cancel, mail.Terminate) and life not in revived:
                    check(life.phase == ENDED, f"rule 9: {life} was told to end, and runs on")
                elif kind is mail.Suspend and life.parent is None and life not in resumed:
                    _check_suspended(life, but=lifted)

    def check_sends(self):
        """With every actor ended: each accepted send is in a history once, and no other is."""
        by_actor = {}
        for call in self._sends:
            by_actor.setdefault(call.request.actor, []).append(call)
        for actor, calls in by_actor.items():
            life = self._ledger.lives[actor]
            kept = Counter(sent for sent, fate in life.received if fate != "refused")
            shown = {sent for sent, _ in life.received}
            check(max(kept.values(), default=1) == 1, f"rule 9: {life} was given an id twice")
            accepted = {call.request.message.id for call in calls if _was_accepted(call)}
            check(accepted <= shown, f"rule 9: {life} accepted and dropped {accepted - shown}")
            # A caller that lost its answer may find the actor purged when it asks again.
            unsure = {call.request.message.id for call in calls if type(call.error) is NotFound}
            refused = kept.keys() - accepted - unsure
            check(not refused, f"rule 9: {life} refused and kept {refused}")
            _check_order(life, calls)

    def _someone(self):
        lives, random = list(self._ledger.lives.values()), self._random
        if random.random() < 0.5:
            lives = [life for life in lives if life.parent is None and not life.purged] or lives
        elif random.random() < 0.9:
            lives = [life for life in lives if life.phase != ENDED] or lives
        return random.choice(lives) if lives else None

    def _message(self, life, event_id):
        head = self._host.shard.tables.head(life.id)
        if head is None or head.language == WORKFLOW:
            channel = "~channel-1" if life.parent else "inbox"
            return ChannelValue(event_id, channel, encode(event_id))
        kind = self._random.choice(_KINDS)
        if kind == "redrive" or (head.status() == "FAILED" and kind in EVENTS):
            return redrive_signal(event_id, None)
        return Signal(event_id, kind, EMPTY_DICT, kind == "Reset")

    def _ask(self, request, words):
        if self._trace:
            self._trace(words)
        self._calls.append(call := self._host.ask(request, self._check_answer))
        return call

    def _check_answer(self, call):
        request, lives = call.request, self._ledger.lives
        if self._trace:
            outcome = call.error or getattr(call.value, "delivery", None) or "ok"
            self._trace(
                f"    answer to {type(request).__name__} {getattr(request, 'actor', '')}: {outcome}"
            )
        if type(call.error) is NotFound:
            life = lives.get(getattr(request, "actor", None))
            check(life and life.purged, "rule 9: a caller was told of a purge that never was")
        elif call.error is not None:
            expected = {requests.Send: ActorEnded, requests.Purge: PurgeRefused}.get(type(request))
            check(type(call.error) is expected, f"a request failed for no reason: {call.error!r}")
        elif type(request) is requests.AwaitEnd:
            ending = lives[request.actor].ending
            check(ending and ending.status == call.value.status, "rule 7: not the run's ending")
        elif type(request) is requests.Purge:
            members = self._ledger.tree(lives[request.actor])
            check(all(life.purged for life in members), "rule 9: a purge left part of its tree")
        elif type(request) is requests.Send:
            refused = call.value.delivery == "refused"
            check(refused == bool(call.value.refusal), "rule 9: a send was refused with no reason")
            check(call.value.delivery in _DELIVERIES, "rule 9: a sender did not learn which")
        elif type(request) is requests.StartRoot:
            self._check_started(request, call.value)

    def _check_started(self, request, receipt):
        check(receipt.summary.key == request.root.key, "rule 9: a start gave another key's actor")
        if (life := self._ledger.lives.get(receipt.summary.id)) is not None:
            durable = len(life.entries)
            check(receipt.summary.position <= durable, "rule 5: an answer ran ahead of the store")


def _was_accepted(call):
    return call.value is not None and call.value.refusal is None


def _lifts_suspension(request):
    if type(request) is requests.Send:
        return getattr(request.message, "revives", False)
    return type(request) is requests.Command and type(request.control) is mail.Resume


def _check_suspended(root, but):
    members = [root]
    for life in members:
        if life.has_future:
            check(life.suspended, f"rule 3: {life} is in a suspended tree, and runs on")
            members += [child for child in life.unended_children() if child.id not in but]


def _check_order(life, calls):
    """Sends that were made only once are read in the order that they were made in."""
    times = Counter()
    for call in calls:
        times[call.request.message.id] += call.tries
    once = [sent for sent, count in times.items() if count == 1]
    read = [sent for sent, fate in life.received if fate == "read" and sent in once]
    check(read == [sent for sent in once if sent in read], f"rule 5: {life} read {read}")
