# mypy: disable-error-code="import-not-found, import-untyped"
"""The workloads on harel. It has no run of durable actions: it commits once for each event."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import harel

from cuebook.bench.measuring import Job
from cuebook.bench.workloads import ORDER_CHART, ORDER_EVENTS, step

_FAN_OUT_CHART = f"""
machine fan_out {{
  initial Working
  state Working {{
    invoke for seed in seeds {{
      carry value
      initial Stepped
      final Stepped success {{ on enter {__name__}.step_in_context }}
    }}
    with {{ value: seed }}
  }}
  final Joined success {{}}
  from Working to Joined
}}
"""


def step_in_context(machine: Any, _event: object) -> None:
    machine.execution_ctx["value"] = step(machine.execution_ctx["value"])


class Harel:
    def __init__(self, store: Any) -> None:
        charts = map(harel.definition_from_dsl, (ORDER_CHART, _FAN_OUT_CHART))
        self._runner = harel.DurableRunner(
            store, {chart.id: chart for chart in charts}, execution="inline"
        )

    def order(self, _seed: int, _length: int) -> Job:
        order = yield partial(self._runner.create, "order")
        for kind in ORDER_EVENTS:
            order = yield partial(self._runner.process, order.id, harel.Event(kind=kind))
        return order.outcome

    def fan_out(self, seed: int, length: int) -> Job:
        context = {"seeds": list(range(seed, seed + length))}
        reports = (yield partial(self._runner.create, "fan_out", context)).context["region_results"]
        return [reports[f"Working:{child}"]["value"] for child in range(length)]


def on_sqlite(directory: Path) -> AbstractContextManager[Harel]:
    return nullcontext(Harel(harel.SqliteStore(directory / "harel.db")))


def in_memory(_directory: Path) -> AbstractContextManager[Harel]:
    return nullcontext(Harel(harel.DictStore()))
