"""Running a statechart: the `Program` and `Behaviour` that the kernel drives."""

from cuebook.dsl.chart.errors import ChartError, ExpressionError
from cuebook.dsl.chart.program import load, pin

__all__ = ["ChartError", "ExpressionError", "load", "pin"]
