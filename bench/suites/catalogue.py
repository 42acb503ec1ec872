"""The suites, by name."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from cuebook.bench.report.model import Findings
from cuebook.bench.suites import comparison, scale, wide
from cuebook.bench.suites.features import FEATURES
from cuebook.bench.suites.selection import Selection
from cuebook.bench.trials import Measurement, Trial
from cuebook.bench.workloads import COMPARED, WORKLOADS


class Suite(NamedTuple):
    plan: Callable[[Selection], list[Trial]]
    report: Callable[[Sequence[Measurement]], Findings]
    workloads: Collection[str]
    rounds: int


SUITES = {
    "peers": Suite(comparison.plan_peers, comparison.report_peers, [w.name for w in COMPARED], 3),
    "scale": Suite(scale.plan, scale.report, scale.CASES, 1),
    "wide": Suite(wide.plan, wide.report, FEATURES, 1),
    "ray": Suite(comparison.plan_ray, comparison.report_ray, WORKLOADS, 3),
}
