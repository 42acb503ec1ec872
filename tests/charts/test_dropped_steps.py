"""`on_action_error="raise"`."""

import pytest

from cuebook.actors import ExpressionError
from tests.charts.rig import region


@pytest.fixture
def raising(rig):
    return lambda source: rig(source, on_action_error="raise")


def fails(call, *args, **kwargs):
    with pytest.raises(OSError, match="boom went off"):
        call(*args, **kwargs)


def test_the_caller_gets_the_error_and_can_send_the_same_event_again(raising):
    chart = raising("""
        defer Note  initial A  state A { on exit count  timeout 5 }  state B {}
        state C { on enter boom }  final Late late
        from A to B on Go  from B to C on Note  from A to Late on Timeout""")
    chart.create()
    before = chart.send("Note")

    fails(chart.send, "Go", id="go")

    assert (chart.state, chart.state.deferred) == (before, before.deferred)
    chart.broken = False
    assert chart.send("Go", id="go").context == {"n": 1}
    assert chart.keys[:2] == chart.keys[2:]
    assert len({key for _, key in chart.keys}) == 2


def test_the_timers_of_a_dropped_step_are_as_they_were(raising):
    chart = raising("""
        initial A  state A { timeout 5 }
        state B { timeout 1  initial C  state C { on enter boom } }
        final Late late  from A to B on Go  from A to Late on Timeout""")
    chart.create()
    fails(chart.send, "Go")

    assert (chart.advance(4), chart.advance(1), chart.state.outcome) == (0, 1, "late")


def test_an_error_that_the_chart_handles_is_not_raised(raising):
    chart = raising("initial A  state A { on enter boom }  final S sorry  from A to S on error")

    assert chart.create().outcome == "sorry"


def test_a_dropped_start_leaves_no_execution(raising):
    chart = raising("initial A  final A ok { on enter boom }")

    fails(chart.create)

    assert chart.state is None
    chart.broken = False
    assert chart.create().outcome == "ok"


def test_a_dropped_timeout_fires_again_with_the_same_key(raising):
    chart = raising(
        "initial A  state A { timeout 1 }  final B b { on enter boom }  from A to B on Timeout"
    )
    chart.create()

    fails(chart.advance, 1)

    chart.broken = False
    assert (chart.advance(0), chart.state.outcome) == (1, "b")
    assert chart.keys[0] == chart.keys[1]


def test_only_the_region_that_dropped_an_event_handles_it_again(raising):
    counts = "from Wait to Wait on A set context.n = context.n + 1  carry n"
    chart = raising(f"""
        initial B
        orthogonal B {{ with {{ n: n }}  {region("Ink", "A", items="on exit boom")}
                        {region("Pen", "Z", items=counts)} }}""")
    chart.create(n=0)

    fails(chart.send, "A", id="a")

    chart.broken = False
    chart.send("A", id="a")
    assert chart.send("Z").context["region_results"]["B.Pen"]["n"] == 1


@pytest.mark.parametrize("retry", ["same event", "next event", "timers"])
def test_a_dropped_join_is_tried_again(raising, retry):
    chart = raising(f"""
        initial B  orthogonal B {{ {region("Ink", "A")} }}
        state Next {{ on enter boom }}  state Last {{}}  from B to Next  from Next to Last on A""")
    chart.create()
    fails(chart.send, "A", id="a")
    assert chart.where == ("B", "RUNNING")
    chart.broken = False

    if retry == "timers":
        chart.advance(0)
    else:
        chart.send("A", id="a" if retry == "same event" else "b")

    assert chart.state.active_path == ("Last" if retry == "next event" else "Next")
    assert chart.log == ["ink_done", "boom", "boom"]


def test_a_regions_dropped_start_is_raised_and_tried_again(raising):
    chart = raising(f"initial B  orthogonal B {{ {region('Ink', 'A', items='on enter boom')} }}")

    fails(chart.create)

    chart.broken = False
    assert chart.send("A").status == "DONE"


def test_a_bad_expression_is_raised_too(raising):
    chart = raising("initial A state A {} state B {} from A to B on Go set context.n = event.n")
    chart.create()

    with pytest.raises(ExpressionError, match=r"event\.n is not set"):
        chart.send("Go")
    assert chart.where == ("A", "RUNNING")


@pytest.mark.parametrize("retry", ["next event", "timers"])
def test_a_dropped_start_after_a_reset_is_tried_again(raising, retry):
    chart = raising("initial A  state A { on enter boom }  from A to A on Stay")
    chart.broken = False
    chart.create()
    chart.broken = True
    fails(chart.send, "Reset")
    chart.broken = False

    if retry == "timers":
        chart.advance(0)
    else:
        chart.send("Stay")

    assert (chart.where, chart.log) == (("A", "RUNNING"), ["boom"] * 3)


def test_a_cancel_whose_step_fails_is_raised_and_can_be_redriven(raising):
    chart = raising("initial A  state A {}  final K k { on enter boom }  from A to K on Cancel")
    chart.create()

    fails(chart.runner.cancel, "root")

    assert chart.where == ("K", "FAILED")
    chart.broken = False
    chart.runner.redrive("root", "A")
    assert chart.runner.cancel("root").outcome == "k"
