"""The application that the demo kills. Every action that it runs says so on standard output."""

import os
import sys
import threading
from pathlib import Path

from cuebook.actors import ActorSystem, Event, Module, current_action, definition_from_dsl_file

HERE = Path(__file__).parent
SITES = ["dublin", "lagos", "osaka", "quito", "sydney", "tallinn"]
store, life = sys.argv[1:]

fleet = Module("fleet")


def say(what):
    os.write(1, f"{current_action().idempotency_key} {what}\n".encode())


@fleet.action
def deploy(site, version):
    say(f"deploy {site}")
    if site == "tallinn" and life == "first":
        threading.Event().wait()  # still in flight when the process is killed
    return version


@fleet.action
def verify(site):
    say(f"verify {site}")
    return f"{site} ok"


hooks = ("print_label", "send_invoice", "book_courier")
actions = {hook: lambda stm, event, hook=hook: say(hook) for hook in hooks}
parcel = definition_from_dsl_file(HERE / "parcel.stm", actions=actions)

# Both lives make the same calls: a used key or event id changes nothing.
with ActorSystem(store, modules=[fleet], machines=[parcel]) as system:
    rollout = system.start_workflow(HERE / "rollout.star", [SITES, "v2"], key="rollout")
    order = system.start_machine("parcel", key="parcel")
    order.send(Event("Packed", id="packed"))
    if life == "first":
        for child in rollout.children()[:-1]:
            child.result()
        os.write(1, b"partway\n")
    rollout.result()
    order.send(Event("Paid", {"cents": 1250}, id="paid"))
    order.result()
