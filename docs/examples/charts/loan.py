"""Runs loan.stm through three weeks and a restart, in a moment."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cuebook.actors import ActorSystem, Event, definition_from_dsl_file
from cuebook.actors.testing import ManualClock


def say(verb):
    return lambda stm, event: print(verb, stm.execution_ctx["title"])


loan = definition_from_dsl_file(
    Path(__file__).with_name("loan.stm"),
    actions={"pull_from_shelf": say("pull"), "put_back": say("reshelve"), "remind": say("chase")},
)
clock = ManualClock()

with TemporaryDirectory() as store:
    with ActorSystem(store, machines=[loan], clock=clock) as system:
        emma = system.start_machine("loan", {"title": "Emma"}, key="loan-1")
        print(emma.send(Event("Packed")).active_path)
        print(emma.send(Event("FeePaid", {"cents": 200})).context["region_results"])

        kim = system.start_machine("loan", {"title": "Kim"})
        clock.advance(60)
        print(kim.send(Event("Declined")).outcome)

    with ActorSystem(store, machines=[loan], clock=clock) as system:
        clock.advance(timedelta(weeks=3))
        print(system.get("loan-1").send(Event("BookBack")).outcome)
