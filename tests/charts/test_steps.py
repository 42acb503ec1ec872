"""One execution: transitions, settling, held events, timers, errors and system events."""

import pytest

from cuebook.actors import ContextError, EventError
from tests.charts.rig import region


def test_a_transition_exits_writes_and_then_enters(start):
    chart = start("""
        initial Outer
        state Outer { on exit leave_outer  initial Inner  state Inner { on exit count }
                      from Inner to Far on Go set context.n = 10, context.old = context.n }
        state Far { on enter count_far  initial Near  state Near { on enter enter_near }
                    from Near to Near on Stay }""", n=1)  # fmt: skip

    state = chart.send("Go")

    assert chart.log == ["count", "leave_outer", "count_far", "enter_near"]
    assert (state.active_path, state.context) == ("Far.Near", {"n": 11, "old": 1})


def test_the_innermost_and_then_the_first_written_transition_wins(start):
    source = """
        initial Box
        state Box { initial In  state In {}
                    from In to First on Go where size > 1  from In to Second on Go where size > 0 }
        final First first  final Second second  final Outer outer
        from Box to Outer on Go"""

    outcomes = [start(source).send("Go", size=size).outcome for size in (2, 1, 0, "big")]

    assert outcomes == ["first", "second", "outer", "outer"]


def test_a_transition_to_the_active_state_only_writes(start):
    chart = start("""
        initial A  state A { on enter enter  on exit leave  timeout 10 }  final Late late
        from A to A on Poke set context.poked = true  from A to Late on Timeout""")
    chart.advance(6)

    assert chart.send("Poke").context == {"poked": True}
    assert chart.log == ["enter"]
    chart.advance(4)
    assert chart.state.outcome == "late"


@pytest.mark.parametrize(("setting", "resumed"), [("", "Work.Two"), ("no history", "Work.One")])
def test_a_composite_remembers_its_child_unless_told_not_to(start, setting, resumed):
    chart = start(f"""
        initial Work  state Paused {{}}
        state Work {{ {setting}  initial One  state One {{}}  state Two {{}}
                      from One to Two on Next  from Two to One on Next }}
        from Work to Paused on Pause  from Paused to Work on Resume""")

    assert chart.send("Next", "Pause", "Resume").active_path == resumed


def test_a_closed_choice_is_tried_again_after_each_activity(start):
    chart = start("""
        initial A  state A { on activity count }  final Full full
        from A choose { when context.n >= 2 to Full }""")

    assert chart.send("Drip").status == "RUNNING"
    assert chart.send("Drip").outcome == "full"


@pytest.mark.parametrize(
    ("pick", "outcome"), [(7, "seven"), ("7", "seven"), (True, "yes"), ("true", "other")]
)
def test_a_selector_is_matched_as_text(start, pick, outcome):
    source = """
        initial A  state A {}  final Seven seven  final Yes yes  final Other other
        from A select ask { 7 to Seven  true to Yes  else to Other }"""

    assert start(source, pick=pick).state.outcome == outcome


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("context.gone", "context.gone is not set"),
        ("context.n / 0", "division by zero"),
        ("context.n + true", "`+`: got bool, want a number"),
        ("context.n / 1", "set context.n: got float, want int"),
    ],
)
def test_a_bad_expression_is_an_error_that_writes_nothing(start, expression, message):
    chart = start(f"""machine m {{
        context {{ n: int = 1 }}  initial A  state A {{}}  state B {{}}
        from A to B on Go set context.other = 1, context.n = {expression} }}""")

    state = chart.send("Go")

    assert (state.active_path, state.context) == ("A", {"n": 1})
    assert state.error == f"ExpressionError: {message}"


def test_bad_data_is_refused_and_changes_nothing(rig):
    chart = rig("""event Pay { cents: int }
        machine m { context { price: int }  initial A  state A {}  state B {}
                    from A to B on Pay }""")

    with pytest.raises(ContextError, match="price"):
        chart.create()
    assert chart.state is None
    chart.create(price=1)
    with pytest.raises(EventError, match="cents"):
        chart.send("Pay", id="once", cents="9")
    assert chart.send("Pay", id="once", cents=9).active_path == "B"


def test_held_events_are_taken_oldest_first_as_they_come_to_match(start):
    chart = start("""
        defer Job, Chore  initial Closed  state Closed {}  state Open {}
        from Closed to Open on Start_
        from Open to Open on Job | Chore where number == context.next
          set context.next = context.next + 1""", next=1)  # fmt: skip
    for kind, number in [("Job", 3), ("Chore", 2), ("Job", 9), ("Job", 1)]:
        held = chart.send(kind, number=number)

    state = chart.send("Start_")

    assert state.context == {"next": 4}
    assert [(event.kind, event.data) for event in state.deferred] == [("Job", {"number": 9})]
    assert [event.data["number"] for event in held.deferred] == [3, 2, 9, 1]


def test_an_inner_state_never_catches_an_outer_timer(start):
    chart = start("""
        initial Box
        state Box { timeout context wait  initial In  state In {}  from In to Inner on Timeout }
        final Inner inner  final Outer outer { on enter late }
        from Box to Outer on Timeout""", wait=2.5)  # fmt: skip

    assert (chart.advance(2), chart.advance(1)) == (0, 1)
    assert chart.state.outcome == "outer"
    assert chart.events["late"].data == {"path": "Box", "fire_at": 1002.5}


def test_a_timer_armed_by_a_sweep_waits_for_the_next(start):
    chart = start("""
        initial A  state A { timeout context none }  state B { timeout context none }  state C {}
        from A to B on Timeout  from B to C on Timeout""")

    assert (chart.advance(0), chart.where) == (1, ("B", "RUNNING"))


@pytest.mark.parametrize(
    ("handler", "ending"),
    [
        ("from A to Gone on Expired", ("DONE", "gone")),
        ("from A to A on Expired", ("CANCELLED", "expired")),
    ],
)
def test_ttl_counts_from_the_last_event_and_always_ends_the_execution(start, handler, ending):
    chart = start(f"ttl 10  initial A  state A {{}}  final Gone gone  {handler}")
    chart.advance(9)
    chart.send("Unmatched")
    chart.advance(9)
    assert chart.state.status == "RUNNING"

    chart.advance(1)

    assert (chart.state.status, chart.state.outcome) == ending


def test_an_error_is_routed_from_the_half_entered_state(start):
    state = start("""
        initial A  state A { on enter boom  on exit count }  final Sorry failed
        from A to Sorry on error where type == "OSError" """).state

    assert state.outcome == "failed"
    assert state.context == {"n": 1, "_error": {"type": "OSError", "message": "boom went off"}}


@pytest.mark.parametrize(
    ("states", "path", "error"),
    [
        ("state A { on exit boom }  state B {}", "A", "OSError: boom went off"),
        (
            "state A { on enter boom }  state B { on enter boom2 }",
            "B",
            "OSError: boom2 went off (while recovering from OSError: boom went off)",
        ),
    ],
)
def test_an_exit_hook_or_a_second_error_is_never_routed(start, states, path, error):
    state = start(f"""
        initial A  {states}  state C {{}}
        from A to B on Go | error  from B to C on error""").send("Go")

    assert (state.status, state.active_path, state.error) == ("FAILED", path, error)


def test_redrive_keeps_held_events_and_running_timers_and_settles_at_the_next_event(start):
    chart = start("""
        defer Note  initial Box
        state Box { timeout 10  initial A  state A {}  state B { on enter boom }
                    state C { on enter enter_c  timeout 1 }
                    from A to B on Go  from C to C on Note set context.noted = true }
        final Late late  from Box to Late on Timeout""")
    chart.send("Note", "Go")

    state = chart.runner.redrive("root", "Box.C")

    assert (state.status, state.error, state.context) == ("RUNNING", None, {})
    assert "enter_c" not in chart.log
    assert chart.send("Anything").context == {"noted": True}
    assert (chart.advance(10), chart.state.outcome) == (1, "late")


@pytest.mark.parametrize("path", ["Box", "Nowhere", "Box.R.In", ""])
def test_redrive_needs_a_leaf_outside_any_region(start, path):
    chart = start("""
        initial A  state A { on enter boom }
        orthogonal Box { state R { initial In  state In {} } }""")

    with pytest.raises(ValueError, match="leaf"):
        chart.runner.redrive("root", path)
    assert chart.where == ("A", "FAILED")


@pytest.mark.parametrize(
    "busy",
    [
        f"orthogonal Busy {{ on exit boom  {region('Ink', 'A')} }}",
        f"orthogonal Busy {{ {region('Ink', 'A')} }}",
        "state Busy { invoke { initial W  state W {}  from W to W on Stay } }",
    ],
)
def test_redrive_needs_force_if_the_failure_cut_children_short(start, busy):
    chart = start(f"""
        initial Busy  {busy}  state Bad {{ on enter boom }}  state Safe {{}}
        from Busy to Bad on Go  from Safe to Busy on Go""")
    failed = chart.send("Go")

    with pytest.raises(ValueError, match="before its children had finished"):
        chart.runner.redrive("root", "Safe")

    assert chart.state == failed
    assert chart.runner.redrive("root", "Safe", force=True).status == "RUNNING"


@pytest.mark.parametrize(
    "regions",
    [region("Ink", "A"), region("Ink", "A", items="on exit boom") + region("Pen", "Z")],
    ids=["after the join", "in a region"],
)
def test_redrive_needs_no_force_after_a_join_or_a_childs_error(start, regions):
    chart = start(f"""
        initial Busy  orthogonal Busy {{ {regions} }}  state Bad {{ on enter boom }}
        state Safe {{}}  from Busy to Bad  from Safe to Busy on Go""")

    assert chart.send("A").status == "FAILED"
    assert chart.runner.redrive("root", "Safe").status == "RUNNING"


@pytest.mark.parametrize("verb", [None, "suspend", "terminate", "cancel"])
def test_reset_starts_again_from_the_defaults_in_any_status(start, verb):
    chart = start("""machine m {
        context { lives: int = 3 }  defer Later  initial A
        state A { on enter enter_a }  state B { on exit leave_b  timeout 5 }
        from A to B on Go  from B to A on Timeout }""", lives=1, extra=True)  # fmt: skip
    chart.send("Go", "Later")
    if verb:
        getattr(chart.runner, verb)("root")

    state = chart.send("Reset")

    assert (state.active_path, state.status, state.context) == ("A", "RUNNING", {"lives": 3})
    assert (state.deferred, chart.advance(5), chart.log) == ([], 0, ["enter_a", "enter_a"])


def test_set_state_jumps_to_a_leaf_with_no_hook_and_settles(start):
    chart = start("""
        defer Later  initial A  state A { on exit leave_a }  state B { on enter enter_b }
        state C { on enter enter_c }
        from A to C on Go  from B to C  from C to A on Later""")
    chart.send("Later")

    assert chart.send("SetState", current_state="Nowhere").active_path == "A"
    assert chart.send("SetState", current_state="B").active_path == "C"
    assert chart.log == ["enter_c"]


@pytest.mark.parametrize(
    ("target", "by_command", "by_event"),
    [("Stopped", "DONE", "DONE"), ("Limbo", "CANCELLED", "RUNNING")],
)
def test_the_cancel_command_takes_only_a_transition_that_ends(start, target, by_command, by_event):
    source = f"""
        initial A  state A {{}}  state Limbo {{}}  final Stopped stopped
        from A to {target} on Cancel where why == "bored"  from Limbo to A on Go"""

    assert start(source).runner.cancel("root", {"why": "bored"}).status == by_command
    assert start(source).send("Cancel", why="bored").status == by_event
    assert start(source).send("Cancel").status == "CANCELLED"


def test_a_machine_with_no_initial_fails_and_such_a_composite_acts_as_a_leaf(start):
    assert "no initial state" in start("state A {}").state.error
    assert start("initial C  state C { state A {} }").where == ("C", "DONE")
