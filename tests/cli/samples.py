"""Sources that several of these tests run."""

TURNSTILE = """
event Coin { cents: int }
event Push {}
machine turnstile {
  context { takings: int = 0 }
  initial Locked
  state Locked {}
  state Open {}
  final Through passed
  from Locked to Open on Coin set context.takings = context.takings + event.cents
  from Open to Through on Push
}
"""

LAUNCH = """
event Fuelled {}
event Boarded {}
machine launch {
  initial Countdown
  orthogonal Countdown {
    state Tank { initial Empty  state Empty {}  final Full success  from Empty to Full on Fuelled }
    state Crew { initial Out  state Out {}  final In success  from Out to In on Boarded }
  }
  final Flying success
  from Countdown to Flying
}
"""

SLEEPER = "def main(w):\n    sleep(time.hour)\n"

ASKER = "def main(w, answer):\n    return gather(answer)\n"

FAN_OUT = """
def one(w, n, failing, sleeping):
    if n == failing:
        fail("child %d broke" % n)
    if n == sleeping:
        sleep(time.hour)
    return n

def main(w, count, failing = -1, sleeping = -1):
    children = [w.execute_workflow(one, args = [n, failing, sleeping])[0] for n in range(count)]
    return len(try_gather(children))
"""

LEDGER = """
from pathlib import Path
from cuebook.actors import Module

ledger = Module("ledger")

@ledger.action
def book(entry):
    print("noise from an action")
    with Path("ledger.txt").open("a") as file:
        file.write(f"{entry}\\n")
    return entry

@ledger.action
def length_of(secret):
    return len(secret.reveal())

def stamp(stm, event):
    stm.execution_ctx["stamped"] = book("stamp")
"""
