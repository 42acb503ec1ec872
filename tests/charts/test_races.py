"""Charts whose actions are still running when something else happens."""

import pytest

from cuebook.actors import ActorCancelled, ActorEnded, DeadlineExceeded, Event
from tests.charts.rig import cleanup, region
from tests.support.harness import PATIENCE_S


@pytest.fixture
def harness(open_harness):
    return open_harness()


@pytest.fixture
def launch(harness, actions):
    def start(body, **options):
        events = "event Go {} event A {} event B {} event Leave {}"
        machine = actions.build(f"{events} machine m {{ {body} }}")
        return harness.system.start_machine(machine, key="root", **options)

    return start


def wait_until(handle, holds):
    """Each look is a round trip through the shard, which is what is being waited for."""
    for _ in range(100_000):
        if holds(info := handle.info()):
            return info
    raise AssertionError(info)


def test_a_blocks_timeout_fires_while_a_regions_action_hangs(harness, launch, actions):
    busy = "state Busy { on enter hang }  from Wait to Busy on Go  from Busy to End on A"
    chart = launch(f"""
        initial B  orthogonal B {{ timeout 5  {region("Ink", "B", items=busy)} }}
        state Out {{}}  state Next {{}}  final Z z
        from B to Out on Timeout  from Out to Next on A  from Next to Z on B""")
    chart.send(Event("Go"), wait="durable")
    actions.wait_for("hang")

    harness.clock.advance(5, wait=False)

    assert chart.send(Event("A"), timeout=PATIENCE_S).active_path == "Next"
    actions.release()
    harness.settle()
    assert actions.flagged == ["hang"]


def test_an_event_that_a_stuck_region_never_saw_goes_to_the_parent(harness, launch, actions):
    chart = launch(f"""
        initial B  orthogonal B {{ timeout 5  {region("Ink", "A", items="on enter hang")} }}
        state Out {{}}  final Z z  from B to Out on Timeout  from Out to Z on A""")
    actions.wait_for("hang")
    sent = chart.send(Event("A"), block=False)
    chart.info()

    harness.clock.advance(5, wait=False)
    wait_until(chart, lambda info: info.active_path == "Out")
    actions.release()

    assert (sent.get(timeout=PATIENCE_S).delivery, chart.result(PATIENCE_S)) == ("taken", "z")


def test_the_parent_handles_an_event_only_after_its_regions_have_started(launch, actions):
    ink = region("Ink", "A", items=f"on enter hang  {cleanup('ink')}")
    chart = launch(f"initial B  orthogonal B {{ {ink} }}  final Z z  from B to Z on Leave")
    actions.wait_for("hang")

    assert chart.send(Event("Leave"), wait="durable").active_path == "B"
    actions.release()

    assert (chart.result(PATIENCE_S), actions.log) == ("z", ["hang", "ink_undone"])


def test_a_report_from_an_earlier_entry_is_ignored(harness, launch, actions):
    slow = "final Late success { on enter hang }  from Wait to Late on Cancel"
    chart = launch(f"""
        initial B  orthogonal B {{ {region("Ink", "A", items=slow)} }}  state Out {{}}  final Z z
        from B to Out on Leave  from Out to B  from B to Z""")
    chart.send(Event("Leave"), wait="durable")
    actions.wait_for("hang")

    actions.release()
    harness.settle()

    assert [child.info().status for child in chart.children()] == ["DONE", "RUNNING"]
    assert chart.info().active_path == "B"
    assert chart.send(Event("A")).outcome == "z"


def test_cleanup_waits_for_the_running_action_and_sees_what_it_wrote(launch, actions):
    chart = launch("""
        initial Charging  state Charging { on enter hang }  final Refunded refunded  final Free free
        from Charging choose on Cancel { when context.hang == "landed" to Refunded
                                         else to Free }""")
    actions.wait_for("hang")

    assert chart.cancel().status == "CANCELLING"
    actions.release()

    assert chart.result(PATIENCE_S) == "refunded"


def test_a_cancel_in_the_middle_of_an_exit_runs_no_hook_twice(launch, actions):
    chart = launch("""
        initial Box  final Wrong wrong { on enter wrong }  final Undone undone { on enter undone }
        state Box { on exit leave_box  initial In  state In { on exit hang }
                    from In to Wrong on Go  from In to Undone on Cancel }""")
    sent = chart.send(Event("Go"), block=False)
    actions.wait_for("hang")

    chart.cancel()
    actions.release()

    assert chart.result(PATIENCE_S) == "undone"
    assert actions.log == ["hang", "leave_box", "undone"]
    assert sent.get(timeout=PATIENCE_S).delivery == "taken"


def test_a_cancelled_regions_hooks_run_once_innermost_first(harness, launch, actions):
    inner = region("Ink", "A", items=f"on exit leave_ink  {cleanup('ink')}")
    chart = launch(f"""
        initial B  final Z z  from B to Z on Leave
        orthogonal B {{ state Outer {{
          on exit leave_outer  initial Deep  orthogonal Deep {{ on exit leave_deep  {inner} }}
          final End success  from Deep to End on Cancel }} }}""")

    assert chart.send(Event("Leave")).status == "DONE"

    assert actions.log == ["ink_undone", "leave_ink", "leave_deep", "leave_outer"]
    (outer,) = chart.children()
    assert [each.info().status for each in (outer, *outer.children())] == ["DONE", "DONE"]


def test_a_cleanup_that_hangs_is_given_up_and_listed(harness, launch, actions):
    chart = launch("initial A  state A {}  final Z z { on enter hang }  from A to Z on Cancel")
    chart.cancel()
    actions.wait_for("hang")

    harness.clock.advance(60, wait=False)

    with pytest.raises(ActorCancelled) as ending:
        chart.result(PATIENCE_S)
    assert "longer than 60 s" in ending.value.cleanup_errors[0]


def test_a_deadline_runs_cleanup_and_still_ends_timed_out(harness, launch, actions):
    chart = launch(
        f"""initial B  orthogonal B {{ {region("Ink", "A", items=cleanup("ink"))} }}
            final Z z {{ on enter undone }}  from B to Z on Cancel""",
        timeout=30,
    )

    harness.clock.advance(30)

    with pytest.raises(DeadlineExceeded):
        chart.result(PATIENCE_S)
    assert actions.log == ["ink_undone", "undone"]


def test_cancelling_only_a_region_is_an_error_in_its_parent(harness, launch):
    chart = launch(f"""
        initial B  orthogonal B {{ {region("Ink", "A")} }}  final Z z  from B to Z on error""")
    harness.settle()

    chart.children()[0].cancel()

    assert chart.result(PATIENCE_S) == "z"
    assert chart.info().context["_error"]["type"] == "ActorCancelled"


def test_a_chart_terminated_in_the_middle_of_a_step_can_be_reset(launch, actions):
    chart = launch("""
        initial A  state A {}  state B { on enter hang }  from A to B on Go  from B to A on Go""")
    chart.send(Event("Go"), wait="durable")
    actions.wait_for("hang")
    chart.terminate()

    with pytest.raises(ActorEnded):
        chart.send(Event("Go"))
    assert chart.send(Event("Reset")).active_path == "A"


def test_a_handle_redrives_a_chart_where_it_failed(harness, launch, actions):
    chart = launch("initial A  state A { on enter boom }  final Z z  from A to Z on Go")
    harness.settle()
    assert "OSError: boom went off\n  <text>:1:" in chart.info().error

    assert chart.redrive().status == "RUNNING"
    assert chart.send(Event("Go")).outcome == "z"
