"""One supervision for both languages: a workflow, its chart, a region, and its workflow."""

import pytest

from cuebook.actors import (
    ActorCancelled,
    ActorFailed,
    DeadlineExceeded,
    Event,
    Status,
    definition_from_dsl,
)

TOP = """
load("module:probe", "note")

def main(w, breaks = False):
    w.on_abort(lambda: gather(note("top cleaned")))
    future, key = w.execute_machine("release", {"breaks": breaks})
    w.send(key, "Approved")
    return gather(future)
"""
CHART = """
event Approved {}
machine release {
  initial Working
  carry built
  orthogonal Working {
    with { breaks: breaks }
    state Build {
      initial Running
      state Running { invoke build  with { breaks: breaks } }
      final Built success
      final Stopped stopped { on enter mark(what: "region cleaned") }
      state Broken { on enter crash }
      from Running to Built on Returned where outcome == "success"
      from Running to Broken on Returned
      from Running to Stopped on Cancel
      from Broken to Stopped on Cancel
    }
    state Review {
      initial Waiting
      state Waiting {}
      final Passed success
      from Waiting to Passed on Approved
    }
  }
  final Released success
  final Withdrawn withdrawn { on enter mark(what: "chart cleaned") }
  from Working to Released set context.built = true
  from Working to Withdrawn on Cancel
}
"""
BOTTOM = """
load("module:probe", "note")

def main(w, breaks):
    w.on_abort(lambda: gather(note("bottom cleaned")))
    sleep(time.hour)
    if breaks:
        fail("the build broke")
    return w.annotations
"""
ALL_CLEANED = ["bottom cleaned", "region cleaned", "chart cleaned", "top cleaned"]


@pytest.fixture
def harness(open_harness, probe):
    def crash(stm, event):
        raise RuntimeError(event.data["error"])

    actions = {"mark": lambda stm, event, what: probe.note(what), "crash": crash}
    machine = definition_from_dsl(CHART, actions=actions)
    return open_harness(modules=[probe.module], machines=[machine], workflows={"build": BOTTOM})


def started(harness, *args, **options):
    harness.system.start_workflow(TOP, args, key="top", **options)
    harness.settle()
    return harness.restart().get("top")


def spine(top):
    """From the top to the bottom workflow."""
    chain = [top]
    while children := chain[-1].children():
        chain.append(children[0])
    return chain


def everyone(top):
    return [top, *(each for child in top.children() for each in everyone(child))]


def assert_nobody_is_left(top):
    assert [each.info().kind for each in spine(top)] == ["workflow", "chart", "chart", "workflow"]
    assert [each for each in everyone(top) if each.is_alive()] == []


def test_it_runs_to_its_end_with_annotations_passed_down(harness, probe):
    top = started(harness, annotations={"team": "web"})

    harness.clock.advance(3600)

    assert top.result(10) == {"outcome": "success", "built": True}
    assert spine(top)[-1].result(10) == {"team": "web"}
    assert probe.calls == []


def test_it_is_cancelled_from_the_top(harness, probe):
    top = started(harness)

    top.cancel()

    with pytest.raises(ActorCancelled):
        top.result(10)
    assert_nobody_is_left(top)
    assert probe.calls == ALL_CLEANED


def test_it_times_out(harness, probe):
    top = started(harness, timeout=60)

    harness.clock.advance(60)

    with pytest.raises(DeadlineExceeded):
        top.result(10)
    assert_nobody_is_left(top)
    assert {each.info().status for each in spine(top)} == {Status.TIMED_OUT}
    assert probe.calls == ALL_CLEANED


def test_it_fails_from_the_bottom(harness, probe):
    top = started(harness, True)

    harness.clock.advance(3600)

    with pytest.raises(ActorFailed, match="the build broke"):
        top.result(10)
    assert_nobody_is_left(top)
    assert {each.info().status for each in spine(top)} == {Status.FAILED}
    assert probe.calls == ["bottom cleaned", "top cleaned"]


def test_suspension_crosses_both_borders(harness):
    top = started(harness)

    top.suspend()
    harness.clock.advance(7200)

    assert {each.info().status for each in spine(top)} == {Status.SUSPENDED}
    assert spine(top)[1].send(Event("Approved")).delivery == "held"
    top.resume()
    assert top.result(10)["outcome"] == "success"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('import "/etc/hostname"\nmachine m { initial A  final A ok }', "may not import files"),
        ("machine m { initial A  final A ok { on enter os.getcwd } }", r"cannot call os\.getcwd"),
    ],
)
def test_a_script_cannot_reach_files_or_python_through_a_chart(open_harness, source, words):
    flow = "def main(w, source):\n    gather(w.execute_machine(source)[0])"

    with pytest.raises(ActorFailed, match=words):
        open_harness().system.start_workflow(flow, [source]).result(10)
