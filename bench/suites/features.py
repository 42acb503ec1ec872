"""The features that the `wide` suite times, as data that any interface can run.

A workflow's `main` takes `n`, and a chart starts with `n` in its context. A chart checks itself,
and ends with the outcome `success` only if its counts are right.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from cuebook.actors import ActionError, Module, Retry, Sensitive, current_action

SECRET = "a-token-for-the-benchmark"
_MIB = 1 << 20

ACTIONS = Module("wide")
_tries: Counter[str] = Counter()


@ACTIONS.action
def echo(value: object) -> object:
    return value


@ACTIONS.action(retry=Retry(attempts=3, delay=0.001))
def flaky() -> int:
    if (attempt := current_action().attempt) < 3:
        raise ActionError("not yet", retry=True)
    return attempt


@ACTIONS.action
def count_tries(key: str) -> int:
    _tries[key] += 1
    return _tries[key]


@ACTIONS.action
def authorise(header: Sensitive) -> bool:
    return header.reveal() == f"Bearer {SECRET}"


def count_hook(machine: Any, _event: object) -> None:
    machine.execution_ctx["hooks"] += 1


Operation = Literal["workflow", "starts", "channel", "chart", "list", "purge"]
"""An interface has a method of each name that it can run."""


class Feature(NamedTuple):
    item: str
    """What there are `n` of."""
    sizes: tuple[int, int]
    operation: Operation
    source: Callable[[int], str]
    answer: Callable[[int], object] = lambda n: n
    events: Callable[[int], list[str]] = lambda n: []
    takes_secret: bool = False


def _script(body: str, parameters: str = "n") -> Callable[[int], str]:
    loads = ", ".join(f'"{name}"' for name in ACTIONS.actions)
    return lambda _: f'load("module:wide", {loads})\n\ndef main(w, {parameters}):{body}'


_CHANNEL = """
    return len([i for i in range(n) if gather(inbox) == i])
"""
_ACTIONS_AT_ONCE = """
    return gather([echo(i) for i in range(n)])
"""
_TIMERS = """
    began = time.now()
    for _ in range(n):
        sleep(time.microsecond)
    return time.now() - began >= n * time.microsecond
"""
_RETRIES = """
    return gather([flaky() for _ in range(n)])
"""
_POLL = """
    return gather(poll(
        action = count_tries, args = [w.key], check = "ret >= %d" % n,
        interval = time.microsecond, timeout = time.hour,
    ))
"""
_SELECT = """
    quiet = [channel() for _ in range(n - 1)]
    return [select(quiet + [echo(i)]) for i in range(10)]
"""
_DEEP = """
    return 1 if n == 1 else 1 + gather(w.execute_workflow(main, args = [n - 1])[0])
"""
_LARGE = f"""
    value = "v" * {_MIB}
    return len([i for i in range(n) if gather(echo(str(i) + value)) == str(i) + value])
"""
_SECRETS = """
    return gather([authorise("Bearer " + token) for _ in range(n)])
"""

_HOOKS = f"""
event Flip {{}}
event Stop {{}}

machine bench {{
  context {{ n: int  hooks: int = 0 }}
  initial Resting
  state Resting {{}}
  state Working {{ on enter {__name__}.count_hook  on exit {__name__}.count_hook }}
  final Right success {{}}
  final Wrong failed {{}}
  from Resting to Working on Flip
  from Working to Resting on Flip
  from Resting choose on Stop {{ when context.hooks == context.n to Right  else to Wrong }}
  from Working choose on Stop {{ when context.hooks == context.n to Right  else to Wrong }}
}}
"""
_CHART_TIMERS = """
machine bench {
  context { n: int  delay: int = 0 }
  initial Waiting
  state Waiting { timeout context delay }
  state Counting {}
  final Right success {}
  from Waiting to Counting on Timeout set context.n = context.n - 1
  from Counting choose { when context.n > 0 to Waiting  else to Right }
}
"""
ENDED_CHART = "machine bench { initial Right  final Right success {} }"


def _regions(leaves: int) -> str:
    """The body of a state whose regions split in two, down to `leaves` that wait for `Go`."""
    ends = "final Right success {}  final Wrong failed {}"
    if leaves == 1:
        return f"initial Open  state Open {{}}  {ends}  from Open to Right on Go"
    left, right = _regions(leaves // 2), _regions(leaves - leaves // 2)
    both = f"orthogonal Both {{\nstate L {{ {left} }}\nstate R {{ {right} }} }}"
    return f"initial Both  {both}  {ends}  from Both join all to Right else to Wrong"


def _success(_n: int) -> str:
    return "success"


FEATURES = {
    "starts": Feature(
        "workflow", (100, 2000), "starts", _script(" return n"), lambda n: [*range(n)]
    ),
    "channels": Feature("value", (100, 2000), "channel", _script(_CHANNEL, "n, inbox")),
    "actions": Feature(
        "action", (500, 10_000), "workflow", _script(_ACTIONS_AT_ONCE), lambda n: [*range(n)]
    ),
    "timers": Feature("sleep", (100, 2000), "workflow", _script(_TIMERS), lambda n: True),
    "retries": Feature(
        "action of 3 attempts", (200, 4000), "workflow", _script(_RETRIES), lambda n: [3] * n
    ),
    "poll": Feature("try", (50, 1000), "workflow", _script(_POLL)),
    "select": Feature(
        "item in 10 selects", (500, 10_000), "workflow", _script(_SELECT), lambda n: [n - 1] * 10
    ),
    "deep-trees": Feature("level", (50, 900), "workflow", _script(_DEEP)),
    "large-values": Feature("1 MiB there and back", (4, 64), "workflow", _script(_LARGE)),
    "secrets": Feature(
        "action",
        (250, 5000),
        "workflow",
        _script(_SECRETS, "n, token"),
        lambda n: [True] * n,
        takes_secret=True,
    ),
    "chart-hooks": Feature(
        "event", (50, 1000), "chart", lambda n: _HOOKS, _success, lambda n: ["Flip"] * n + ["Stop"]
    ),
    "chart-timers": Feature("timeout", (50, 1000), "chart", lambda n: _CHART_TIMERS, _success),
    "nested-regions": Feature(
        "innermost region",
        (32, 512),
        "chart",
        lambda n: f"event Go {{}}\nmachine bench {{ {_regions(n)} }}",
        _success,
        lambda n: ["Go"],
    ),
    "list": Feature("root", (500, 10_000), "list", lambda n: ENDED_CHART),
    "purge": Feature("root", (250, 5000), "purge", lambda n: ENDED_CHART),
}
