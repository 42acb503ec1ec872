"""The workloads that every engine runs, and their right answers."""

from functools import reduce
from time import perf_counter
from typing import Literal, NamedTuple

from cuebook.bench.measuring import scaled

Shape = Literal["order", "chain", "fan_out", "compute"]
"""An engine has a method of each name that it can run: `(seed, length) -> Job`."""

ORDER_EVENTS = ("FraudCleared", "StockReserved")
ORDER_CHART = """
event FraudCleared {}
event StockReserved {}

machine order {
  initial Checks
  orthogonal Checks {
    state Fraud {
      initial Open
      state Open {}
      final Passed success {}
      from Open to Passed on FraudCleared
    }
    state Stock {
      initial Open
      state Open {}
      final Held success {}
      from Open to Held on StockReserved
    }
  }
  final Accepted success {}
  from Checks to Accepted
}
"""

action_times: list[float] = []
"""When each action ran in this process."""


def step(value: int) -> int:
    """The action of every workload. A lost, repeated or swapped call changes the result."""
    action_times.append(perf_counter())
    return _next_value(value)


class Workload(NamedTuple):
    name: str
    title: str
    unit: str
    shape: Shape
    roots: int
    in_flight: int
    length: int = 1
    """Items in each root."""
    floor: float | None = None
    """This and `target` are multiples of the rate that cuebook is compared with."""
    target: float | None = None

    @property
    def items(self) -> int:
        return self.roots * self.length

    def at(self, size: float) -> "Workload":
        if self.roots == 1:
            return self._replace(length=scaled(self.length, size))
        return self._replace(roots=scaled(self.roots, size))

    def answer(self, seed: int) -> object:
        match self.shape:
            case "order":
                return "success"
            case "chain":
                return reduce(lambda value, _: _next_value(value), range(self.length), seed)
            case "fan_out":
                return [_next_value(seed + child) for child in range(self.length)]
            case "compute":
                return seed + COMPUTE_LOOPS * (COMPUTE_LOOPS - 1) // 2


COMPUTE_LOOPS = 200_000

ORDER = Workload("order", "Two-region order, one caller", "orders", "order", 400, 1, 1, 1.5, 2)
ORDERS = Workload(
    "orders", "Two-region order, 256 in flight", "orders", "order", 8192, 256, 1, 12, 20
)
SEQUENCE = Workload("sequence", "500 actions in sequence", "actions", "chain", 1, 1, 500, 1.5, 2)
CONCURRENT = Workload(
    "concurrent", "200 workflows of 10 actions", "actions", "chain", 200, 200, 10, 5, 10
)
CHILDREN = Workload("children", "5,000 children, joined", "children", "fan_out", 1, 1, 5000, 4, 8)
COMPUTE = Workload("compute", "CPU-heavy workflows", "workflows", "compute", 200, 64, target=1.6)

COMPARED = (ORDER, ORDERS, SEQUENCE, CONCURRENT, CHILDREN)
WORKLOADS = {workload.name: workload for workload in (*COMPARED, COMPUTE)}


def _next_value(value: int) -> int:
    return (value * 31 + 7) % 1_000_003
