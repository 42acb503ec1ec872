"""The one process that owns the store and runs the actions: python owner.py STORE"""

import signal
import sys
from datetime import timedelta
from pathlib import Path

from cuebook.actors import ActorSystem, Channel, Module, current_action

office = Module("office")


@office.action
def ask_manager(employee: str, cents: int, decision: Channel) -> None:
    # A real one sends mail. Whoever holds the token can answer, and can do nothing else.
    print(f"{employee!r} claims {cents} cents: POST /decisions/{decision.token}", flush=True)


@office.action
def pay(employee: str, cents: int) -> str:
    print(f"paying {employee!r}, with the key {current_action().idempotency_key}", flush=True)
    return f"paid {cents} cents"


if __name__ == "__main__":
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)
    workflows = {"expense": Path(__file__).with_name("expense.star")}
    with ActorSystem(
        sys.argv[1], modules=[office], workflows=workflows, retention=timedelta(days=90)
    ):
        signal.sigwait(stop_signals)
