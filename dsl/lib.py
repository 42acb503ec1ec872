"""Built-in actions. A chart names them `cuebook.dsl.lib.NAME` or `harel.lib.NAME`."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol


class Machine(Protocol):
    """The part of an action's first argument that the built-ins use."""

    @property
    def execution_ctx(self) -> dict[str, Any]: ...


def exponential_backoff(
    stm: Machine,
    event: object,
    base: float = 1.0,
    factor: float = 2.0,
    cap: float | None = None,
    into: str = "backoff",
    counter: str = "__attempt",
    **_: object,
) -> float:
    """Store and return `base * factor**n`, where `n` counts the earlier calls."""
    return _back_off(stm.execution_ctx, lambda n: base * factor**n, cap, into, counter)


def linear_backoff(
    stm: Machine,
    event: object,
    base: float = 1.0,
    step: float = 1.0,
    cap: float | None = None,
    into: str = "backoff",
    counter: str = "__attempt",
    **_: object,
) -> float:
    """Store and return `base + step * n`, where `n` counts the earlier calls."""
    return _back_off(stm.execution_ctx, lambda n: base + step * n, cap, into, counter)


def reset_backoff(stm: Machine, event: object, counter: str = "__attempt", **_: object) -> None:
    """Make the next back-off start from `base` again."""
    stm.execution_ctx.pop(counter, None)


def join_success(stm: Machine, event: object, mode: str = "all", **_: object) -> str:
    """A selector: `"pass"` where `join all` or `join any` would succeed, else `"fail"`."""
    return "pass" if join_succeeds(stm.execution_ctx, mode) else "fail"


def join_succeeds(context: Mapping[str, Any], mode: str) -> bool:
    """The rule of `join`. With no results, neither mode succeeds."""
    results = context.get("region_results") or {}
    successes = [result.get("outcome") == "success" for result in results.values()]
    return any(successes) and (mode != "all" or all(successes))


def _back_off(
    context: dict[str, Any],
    delay_after: Callable[[int], float],
    cap: float | None,
    into: str,
    counter: str,
) -> float:
    attempts = int(context.get(counter) or 0)
    try:
        delay = delay_after(attempts)
    except OverflowError:
        if cap is None:
            raise
        delay = math.inf  # a capped retry may go on for ever
    context[into] = delay = delay if cap is None else min(delay, float(cap))
    context[counter] = attempts + 1
    return delay


BUILT_IN_ACTIONS: Mapping[str, Callable[..., Any]] = {
    f"{module}.{action.__name__}": action
    for module in ("cuebook.dsl.lib", "harel.lib")
    for action in (exponential_backoff, linear_backoff, reset_backoff, join_success)
}
"""By dotted path. Look here before importing a path, so that harel need not be installed."""
