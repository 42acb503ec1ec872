"""Runs a workflow that lasts a day, across a restart, without waiting."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cuebook.actors import ActorSystem, Module, Retry
from cuebook.actors.testing import ManualClock

shop = Module("shop")


@shop.action(retry=Retry(attempts=5), timeout=30)
def charge(order: str, cents: int) -> str:
    print(f"charging {cents} for {order}")
    return f"receipt-{order}"


@shop.action
def email(order: str, text: str) -> None:
    print(f"to {order}: {text}")


flow = Path(__file__).with_name("pay.star")
clock = ManualClock()

with TemporaryDirectory() as store:
    with ActorSystem(store, modules=[shop], clock=clock) as system:
        run = system.start_workflow(flow, args=["A1", 500], key="pay-A1")
        clock.advance(3600)
        print(run.info().waiting_for)

    with ActorSystem(store, modules=[shop], clock=clock) as system:
        clock.advance(23 * 3600)
        print(system.get("pay-A1").result())
