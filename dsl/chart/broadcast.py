"""How an event travels down through regions, and what became of it travels back.

The parent offers an ordinary event to each region that might care, and waits. A region answers
when it has settled, which for one with regions of its own is after they have answered it. If none
took or held the event, the parent handles it. The notes are:

    down  (OFFER, id, kind, data, may_hold)
    up    (ANSWER, id, outcome, refusal)    or a report that has `fork.TOOK`
    up    (TAKING, id)                      its step is slow, or it took an event that it held
    down  (PING,)   up (STARTED,)           before the parent acts on an early report
"""

from typing import Final

from cuebook.dsl.chart.data import Event
from cuebook.dsl.chart.fork import Fork
from cuebook.journal.effects import Delivery, Effect, Tell
from cuebook.journal.outcomes import Failure

OFFER: Final = "offer"
ANSWER: Final = "answer"
TAKING: Final = "taking"
PING: Final = "ping"
STARTED: Final = "started"

TAKEN: Final = "taken"
HELD: Final = "held"
IGNORED: Final = "ignored"
REFUSED: Final = "refused"


class Errand:
    """An event from its arrival, from a sender or a parent, until that one has been answered."""

    __slots__ = (
        "awaiting",
        "event",
        "fork",
        "holders",
        "may_hold",
        "outcome",
        "overtaken",
        "refusal",
        "takers",
        "told_taken",
    )

    def __init__(self, event: Event, may_hold: bool) -> None:
        self.event = event
        self.may_hold = may_hold
        """False if a queue above this execution is full."""
        self.outcome = ""
        """Empty while the execution itself may still have to handle it."""
        self.refusal: Failure | None = None
        self.told_taken = False
        self.fork: Fork | None = None
        """Whose regions it was offered to."""
        self.awaiting: list[int] = []
        self.takers: list[int] = []
        self.holders: list[int] = []
        self.overtaken = False
        """A region ended before it saw the event, so its report comes first."""

    def hear(self, op: int, outcome: str, refusal: Failure | None = None) -> None:
        self.awaiting.remove(op)
        if outcome == TAKEN:
            self.outcome = TAKEN
            self.takers.append(op)
        elif outcome == HELD:
            self.holders.append(op)
        self.refusal = self.refusal or refusal

    def early_answer(self) -> Effect:
        """Say that it is taken now, in case the step is cut short."""
        self.told_taken = True
        event = self.event
        return Tell(None, (TAKING, event.id)) if event.from_parent else Delivery(event.id, TAKEN)

    def answer(self) -> list[Effect]:
        event, refusal = self.event, self.refusal
        outcome = REFUSED if refusal else self.outcome or IGNORED
        if event.from_parent:
            return [Tell(None, (ANSWER, event.id, outcome, refusal and tuple(refusal)))]
        return [] if self.told_taken else [Delivery(event.id, outcome, refusal)]
