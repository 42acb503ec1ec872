from types import SimpleNamespace

import pytest

from cuebook.dsl import BUILT_IN_ACTIONS


def call(name, context, **inputs):
    action = BUILT_IN_ACTIONS[f"cuebook.dsl.lib.{name}"]
    assert action is BUILT_IN_ACTIONS[f"harel.lib.{name}"]
    return action(SimpleNamespace(execution_ctx=context), None, **inputs)


def test_exponential_backoff_grows_to_its_cap_and_starts_again_after_a_reset():
    context = {}
    delays = [call("exponential_backoff", context, base=2, factor=3, cap=20) for _ in range(4)]
    assert repr(delays) == "[2, 6, 18, 20.0]"
    assert context == {"backoff": 20, "__attempt": 4}
    call("reset_backoff", context)
    assert call("exponential_backoff", context) == 1


def test_capped_backoff_never_overflows():
    assert call("exponential_backoff", {"__attempt": 5000}, cap=60) == 60


def test_linear_backoff_uses_the_keys_that_it_is_given():
    context = {"tries": 2}
    assert call("linear_backoff", context, step=5, into="wait", counter="tries") == 11
    assert context == {"tries": 3, "wait": 11}


@pytest.mark.parametrize(
    ("outcomes", "verdicts"),
    [
        (["success", "success"], ["pass", "pass"]),
        (["success", None], ["fail", "pass"]),
        (["failed"], ["fail", "fail"]),
        ([], ["fail", "fail"]),
    ],
)
def test_join_success_follows_the_join_rule(outcomes, verdicts):
    context = {"region_results": {n: {"outcome": each} for n, each in enumerate(outcomes)}}
    assert [call("join_success", context), call("join_success", context, mode="any")] == verdicts
