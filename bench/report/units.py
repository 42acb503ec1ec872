"""Numbers as people read them, to about three figures."""

from collections.abc import Mapping


def count(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(value: float) -> str:
    return f"{count(value)}×"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}"


def duration(seconds: float) -> str:
    return _in_units(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6})


def space(size_bytes: float) -> str:
    return _in_units(size_bytes, {"GB": 1e9, "MB": 1e6, "KB": 1e3, "B": 1})


def _in_units(value: float, units: Mapping[str, float]) -> str:
    name = next((name for name, unit in units.items() if abs(value) >= unit), [*units][-1])
    return f"{count(value / units[name])} {name}"
