"""One actor as its history tells it, and the rules that each new entry must keep.

Nothing here looks at the kernel's own state, so the kernel cannot vouch for itself.
"""

from collections import deque
from dataclasses import dataclass

from cuebook.journal import effects, messages
from cuebook.journal.keys import RESERVED_PREFIX, child_key
from tests.simulation.violation import check

GRACE_NS = 60 * 10**9
_MOST_EFFECTS = 4 * effects.EFFECTS_PER_TURN

# A run is LIVE, then STOPPED once its ordinary code is over, perhaps CLEANING, and last ENDED.
LIVE, STOPPED, CLEANING, ENDED = "live", "stopped", "cleaning", "ended"


@dataclass
class Op:
    """Something that an actor asked for, and that has not been answered."""

    effect: effects.Effect
    start: messages.Start
    in_cleanup: bool
    attempt: int = 1
    retry: messages.Retrying | None = None
    cancelled: bool = False


class Life:
    def __init__(self, ledger, key, parent=None, request=None):
        self._ledger = ledger
        self.id = None
        """Known from its first entry."""
        self.key = key
        self.parent = parent
        self.request = request
        """The parent's `Op` that started it."""
        self.root = self if parent is None else parent.root
        self.bound = parent is not None and not request.effect.detached
        self.depth = 0 if parent is None else parent.depth + 1
        self.children = {}

        self.entries = []
        self.time = 0
        self.start = None
        self.phase = None
        self.stopped_at = None
        self.suspended = self.restarting = self.terminated = self.purged = False
        self.wants_cleanup = self._keeps_children = self._doomed = False
        self.ending = None
        self.ops = {}
        self._used_ops = set()
        self.notes = {}
        """By sender: what it has been told and has not yet heard, with the life's `_stops` then."""
        self._stops = 0
        self.received = []
        """`(id, "read" or "refused" or "unread")` for each event and channel value."""
        self.running = {}
        """Its flights that have started and not returned."""

    def __str__(self):
        return f"actor {self.id} ({self.key})"

    @property
    def has_future(self):
        return self.phase in (None, LIVE) or self.restarting

    def unended_children(self):
        return [child for child in self.children.values() if child.bound and child.phase != ENDED]

    def may_act(self, op):
        """Whether an action may start for `op`."""
        return not op.cancelled and self.phase == (CLEANING if op.in_cleanup else LIVE)

    def is_overdue(self, time):
        return self.start.deadline is not None and time >= self.start.deadline

    def record(self, position, data, entry):
        time, message, caused = entry.time, entry.message, entry.effects
        kind = type(message)
        check(not self.purged, "rule 9: a purged actor was written to")
        check(position == len(self.entries), "rule 2: a history has a gap or a repeat")
        check(time >= self.time, "rule 2: an actor's time ran backwards")
        check(self.start or kind is messages.Start, "rule 2: a history does not begin with Start")
        self.entries.append(data)
        self.time = time
        if self._doomed:
            check(kind is messages.Abort, "rule 9: a detached child could not start, unnoticed")
            self._doomed = False
        if (hear := _MESSAGES.get(kind)) is not None:
            hear(self, message)
        if caused:
            self._check_turn(message, caused)
            for effect in caused:
                overruled = self._doomed and type(effect) in (effects.Finish, effects.Restart)
                if (note := _EFFECTS.get(type(effect))) is not None and not overruled:
                    note(self, effect)

    def _check_turn(self, message, caused):
        revived = self.phase == ENDED and getattr(message, "revives", False)
        check(self.phase in (LIVE, CLEANING) or revived, "rule 4: code ran after it was stopped")
        check(not self.suspended, "rule 3: code ran while its actor was suspended")
        check(
            self.phase != LIVE or not self.is_overdue(self.time),
            "rule 3: ordinary code ran past its deadline",
        )
        check(len(caused) <= _MOST_EFFECTS, "rule 5: a turn has no bound")

    def _stop(self):
        self._stops += 1
        self.phase, self.stopped_at, self.suspended = STOPPED, self.time, False

    def _check_sent_down(self, verb, parent_has_reason):
        check(
            (self.id, verb) in self._ledger.commands or (self.bound and parent_has_reason),
            f"rule 3: a {verb} reached an actor that nobody meant it for",
        )

    def _grace_is_over(self):
        return self._ledger.latest_time >= self.stopped_at + GRACE_NS

    def _check_drained(self, before):
        check(not self.unended_children(), f"rule 4: {before} came before a bound child's ending")

    # Messages and marks

    def _on_start(self, start):
        check(start.run not in self._ledger.runs, "rule 7: a run id was used twice")
        self._ledger.runs.add(start.run)
        if self.start is not None:
            check(self.restarting, "rule 7: a run started that nothing asked for")
            check(not self.suspended, "rule 3: a run started while its actor was suspended")
            check(start.deadline == self.start.deadline, "rule 3: a new run moved the deadline")
            if not self._keeps_children:
                self._check_drained("the next run")
        elif self.parent is not None:
            inherited = None if self.request.in_cleanup else self.parent.start.deadline
            deadlines = {inherited, self.request.effect.deadline} - {None}
            check(start.deadline == min(deadlines, default=None), "rule 3: a wrong deadline")
        self.start, self.phase, self.ending = start, LIVE, None
        self.restarting = self.terminated = self.wants_cleanup = False
        # A `Reset` keeps its children until they report, and those that could not start too.
        self.ops = {
            number: op
            for number, op in self.ops.items()
            if number in self.children
            or (self._keeps_children and type(op.effect) is effects.StartChild)
        }

    def _on_resolved(self, resolved):
        if resolved.op in self.children:
            self._on_report(resolved)
            return
        op = self.ops.pop(resolved.op, None)
        check(op, "rule 7: a result came twice, or to another run")
        cause = resolved.failure and resolved.failure.type
        if any((flight.op, flight.attempt) == (resolved.op, op.attempt) for flight in self.running):
            check(cause != "ActionCancelled" or op.cancelled, "rule 4: a running action was denied")
            check(
                cause != "ActionCutOff" or self._grace_is_over(), "rule 4: an action had no grace"
            )

    def _on_report(self, report):
        check(self.ops.pop(report.op, None), "rule 5: a child reported twice")
        child = self.children[report.op]
        check(child.phase == ENDED, "rule 3: a child reported before it ended")
        check(report.failure == child.ending.failure, "rule 3: a report is not the ending")
        check(not self.unheard(report.op), "rule 5: a report overtook a note")

    def _on_late(self, late):
        check(late.op in self._used_ops, "rule 7: a late result reached another actor")
        if late.op in self.children:
            self._on_report(late)

    def _on_fired(self, fired):
        op = self.ops.pop(fired.op, None)
        check(op is not None, "rules 5 and 7: a timer fired twice, or in another run")
        check(op.effect.due <= self._ledger.latest_time, "a timer fired early")

    def _on_retrying(self, retrying):
        op = self.ops[retrying.op]
        check(retrying.attempt == op.attempt, "rule 6: attempts were miscounted")
        op.attempt, op.retry = op.attempt + 1, retrying

    def _on_note(self, note):
        told = self.notes.get(note.op, ())
        while told and told[0][0] != note.body and told[0][1] != self._stops:
            told.popleft()
        check(told and told.popleft()[0] == note.body, "rule 5: a note was lost, late or repeated")

    def unheard(self, sender):
        """Notes that it cannot have had reason to drop."""
        told = self.notes.get(sender, ()) if self.phase == LIVE else ()
        return [body for body, stops in told if stops == self._stops]

    def _on_sent(self, sent):
        if not sent.id.startswith(RESERVED_PREFIX):
            self.received.append((sent.id, "unread" if type(sent) is messages.Unread else "read"))

    def _on_abort(self, abort):
        check(self.phase == LIVE, "rule 4: a run was aborted twice")
        if abort.status == "TIMED_OUT":
            check(self.start.deadline <= self._ledger.latest_time, "rule 3: an early expiry")
        elif abort.status == "CANCELLED":
            unwanted = self.bound and (self.request.cancelled or self.parent.phase != LIVE)
            self._check_sent_down("cancel", unwanted)
        self._stop()

    def _on_cleanup(self, _):
        check(self.phase == STOPPED and self.wants_cleanup, "rule 4: a cleanup out of turn")
        self._check_drained("the cleanup")
        check(not self.running or self._grace_is_over(), "rule 4: a cleanup overtook an action")
        self.phase, self.wants_cleanup = CLEANING, False

    def _on_controlled(self, controlled):
        if controlled.verb == "suspend":
            self._check_sent_down("suspend", True)
        if controlled.verb in ("suspend", "resume"):
            self.suspended = controlled.verb == "suspend"
        elif controlled.verb == "terminate":
            self._check_sent_down("terminate", self.bound and self.parent.terminated)
            self._stop()
            self.terminated, self.restarting, self.wants_cleanup = True, False, False

    def _on_ended(self, ended):
        check(self.phase in (STOPPED, CLEANING), "rule 7: a run ended twice, or before it stopped")
        skipped = self.wants_cleanup or self.phase == CLEANING
        check(not skipped or self._ledger.lost_code, "rule 4: a cleanup was skipped")
        self._check_drained("an ending")
        self.phase, self.ending = ENDED, ended
        self.restarting = self.suspended = False

    # Effects

    def _open(self, effect):
        check(effect.op not in self._used_ops, "rule 7: an op was used twice")
        self._used_ops.add(effect.op)
        self.ops[effect.op] = op = Op(effect, self.start, self.phase == CLEANING)
        return op

    def _start_child(self, effect):
        op = self._open(effect)
        if effect.detached:
            del self.ops[effect.op]
        if self.depth >= self._ledger.limits.tree_depth:
            self._doomed = self._doomed or (effect.detached and self.phase == LIVE)
            return
        child = Life(self._ledger, child_key(self.start, effect.op), self, op)
        self.children[effect.op] = self._ledger.expect(child)

    def _cancel(self, effect):
        if (op := self.ops.get(effect.op)) is not None:
            op.cancelled = True

    def _tell(self, effect):
        if effect.op is None:
            hearer, sender = self.parent, self.request.effect.op
        else:
            hearer, sender = self.children.get(effect.op), None
        if hearer is not None:
            hearer.notes.setdefault(sender, deque()).append((effect.body, hearer._stops))

    def _deliver(self, delivery):
        if delivery.outcome == "refused" and (delivery.id, "read") in self.received:
            self.received[self.received.index((delivery.id, "read"))] = delivery.id, "refused"

    def _expect_cleanup(self, _):
        self.wants_cleanup = True

    def _finish(self, finish):
        self.wants_cleanup &= finish.status == "FAILED"
        self._stop()

    def _restart(self, restart):
        at_once = restart.at_once and self.phase == LIVE
        self._stop()
        self._keeps_children = at_once
        self.restarting, self.terminated, self.wants_cleanup = True, False, False


_MESSAGES = {
    messages.Start: Life._on_start,
    messages.Signal: Life._on_sent,
    messages.ChannelValue: Life._on_sent,
    messages.Unread: Life._on_sent,
    messages.Resolved: Life._on_resolved,
    messages.Late: Life._on_late,
    messages.Fired: Life._on_fired,
    messages.Retrying: Life._on_retrying,
    messages.Note: Life._on_note,
    messages.Abort: Life._on_abort,
    messages.Cleanup: Life._on_cleanup,
    messages.Controlled: Life._on_controlled,
    messages.Ended: Life._on_ended,
}

_EFFECTS = {
    effects.CallAction: Life._open,
    effects.SetTimer: Life._open,
    effects.SendSignal: Life._open,
    effects.StartChild: Life._start_child,
    effects.CancelOp: Life._cancel,
    effects.Tell: Life._tell,
    effects.Delivery: Life._deliver,
    effects.ExpectCleanup: Life._expect_cleanup,
    effects.Finish: Life._finish,
    effects.Restart: Life._restart,
}
