"""Each way in which a chart runs differently from harel, on purpose."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

import pytest

from cuebook import actors
from tests.charts.rig import cleanup, region

WAITING_CHILD = f"""{{
    initial Wait  state Wait {{ on enter born  timeout 5 }}  final End success
    from Wait to End on Timeout  {cleanup("child")} }}"""


def nested(inner):
    return f"""state Outer {{ initial Deep  orthogonal Deep {{ {inner} }}
                              final End success  from Deep to End }}"""


def test_an_event_reaches_regions_at_every_depth(start):
    chart = start(f"initial B  orthogonal B {{ {nested(nested(region('Ink', 'A')))} }}")

    assert chart.send("A").status == "DONE"


def test_a_broadcast_id_sent_again_after_the_join_does_nothing(start):
    chart = start(f"""
        initial B  orthogonal B {{ {region("Ink", "A")} }}  state Next {{}}  state Wrong {{}}
        from B to Next  from Next to Wrong on A""")

    assert chart.send("A", "A", id="same").active_path == "Next"


@pytest.mark.parametrize(
    ("items", "path"), [("", "Out"), ("from Wait to Wait on Leave", "B"), ("defer Leave", "B")]
)
def test_the_parent_handles_what_no_region_takes_or_holds(start, items, path):
    chart = start(f"""
        initial B  orthogonal B {{ {nested(region("Ink", "A", items=items))} }}
        state Out {{}}  from B to Out on Leave""")

    assert chart.send("Leave").active_path == path


def test_the_parent_handles_events_after_a_region_with_no_cleanup_is_cancelled(start):
    chart = start(f"""
        initial B  orthogonal B {{ timeout 1  {region("Ink", "A")} }}  state Out {{}}  state Z {{}}
        from B to Out on Timeout  from Out to Z on A""")
    chart.advance(1)

    assert chart.send("A").active_path == "Z"


@pytest.mark.parametrize(("inside", "log"), [("| Timeout", ["ink_done"]), ("", [])])
def test_a_regions_timeout_is_matched_inside_it_and_never_outside(start, inside, log):
    chart = start(f"""
        initial B  state Wrong {{}}  from B to Wrong on Timeout
        orthogonal B {{ {region("Ink", "A" + inside, items="timeout 3")} }}""")

    assert (chart.advance(3), chart.log, chart.where) == (1, log, ("B", "RUNNING"))


def test_an_invoked_machines_timeout_is_matched_from_its_active_state(start):
    chart = start("""
        initial I  final Z z  from I to Z on Returned where outcome == "late"
        state I { invoke { timeout 3  initial W  state W {}  final L late
                           from W to L on Timeout } }""")
    chart.advance(3)

    assert chart.state.outcome == "z"


def test_a_block_can_hold_its_own_timeout_transition(start):
    chart = start(f"""
        initial B  final Late late
        orthogonal B {{ timeout 3  {region("Ink", "A")}  from B to Late on Timeout }}""")
    chart.advance(3)

    assert chart.state.outcome == "late"


def test_leaving_an_invoke_cancels_its_child_and_coming_back_starts_another(start):
    chart = start(f"""
        initial I  state I {{ invoke {WAITING_CHILD} }}  state Out {{}}  final Z z
        from I to Out on Go  from Out to I on Go  from I to Z on Returned""")

    chart.send("Go", "Go")
    chart.advance(5)

    assert (chart.log, chart.state.outcome) == (["born", "child_undone", "born"], "z")


@pytest.mark.parametrize("how", ["command", "event", "sink", "terminate"])
def test_every_unfinished_descendant_cleans_up_unless_terminated(start, how):
    invoking = f"state R {{ initial I  state I {{ invoke {WAITING_CHILD} }} }}"
    chart = start(f"""
        initial B  orthogonal B {{ {nested(invoking)} }}  state Out {{}}  from B to Out on Leave""")

    {
        "command": lambda: chart.runner.cancel("root"),
        "event": lambda: chart.send("Cancel"),
        "sink": lambda: chart.send("Leave"),
        "terminate": lambda: chart.runner.terminate("root"),
    }[how]()

    assert chart.log == ["born"] + ["child_undone"] * (how != "terminate")
    assert chart.advance(5) == 0


@pytest.mark.parametrize(
    ("final", "results"), [("final A ok", {"F:0": {"outcome": "ok"}}), ("state A {}", None)]
)
def test_each_join_replaces_or_removes_earlier_results(start, final, results):
    chart = start(f"""
        initial B  orthogonal B {{ {region("Ink", "Go")} }}  from B to F
        state F {{ invoke for x in xs {{ initial A  {final} }} }}""", xs=[1])  # fmt: skip

    assert chart.send("Go").context.get("region_results") == results


FAILING = f"""
    initial B
    orthogonal B {{ {region("Ink", "A", items="on exit boom")}
                    {region("Pen", "Z", items=cleanup("pen"))} }}"""


def test_a_failed_child_is_an_error_in_its_parent(start):
    state = start(FAILING + "final Sorry sorry  from B to Sorry on error").send("A")

    assert state.outcome == "sorry"
    assert state.context["_error"] == {"type": "OSError", "message": "boom went off"}


def test_an_unhandled_child_failure_cancels_the_rest_and_nothing_revives_it(start):
    chart = start(FAILING)

    assert chart.send("A").error == "OSError: boom went off"
    chart.runner.suspend("root")
    assert chart.runner.resume("root").status == "FAILED"
    assert chart.log == ["ink_done", "boom", "pen_undone"]


@pytest.mark.parametrize(("last", "outcome"), [("final Z last", "last"), ("state Z {}", None)])
def test_only_the_sink_that_ends_the_execution_gives_its_outcome(start, last, outcome):
    chart = start(f"initial C  state C {{ initial F  final F early }}  {last}  from C to Z on Go")

    assert chart.state.outcome is None
    assert chart.send("Go").outcome == outcome


def test_a_composite_inside_another_finishes_before_its_automatic_transition(start):
    chart = start("""
        initial Outer
        state Outer { initial Inner  final Z z  from Inner to Z  from Inner to Inner on Other
                      state Inner { initial A  state A {}  state B {}  from A to B on Go } }""")

    assert chart.where == ("Outer.Inner.A", "RUNNING")
    assert chart.send("Go").outcome == "z"


def test_events_sent_while_suspended_wait_for_the_resume(start):
    chart = start("initial A state A {} state B {} state C {} from A to B on X from B to C on Y")
    chart.runner.suspend("root")

    assert chart.send("X", "Y").active_path == "A"
    assert chart.runner.resume("root").active_path == "C"


def test_due_timers_fire_in_deadline_order(start):
    chart = start("""
        initial Box  final Outer outer  final Inner inner  from Box to Outer on Timeout
        state Box { timeout 9  initial In  state In { timeout 2 }  from In to Inner on Timeout }""")

    assert (chart.advance(20), chart.state.outcome) == (1, "inner")


def test_a_stale_timer_does_not_hit_a_state_that_was_entered_again(start):
    chart = start("""
        initial Box  final Wrong wrong  from Box to Box on Timeout
        state Box { timeout 2  initial In  state In { timeout 9 }  from In to Wrong on Timeout }""")

    assert (chart.advance(20), chart.where) == (1, ("Box.In", "RUNNING"))


def test_recovering_from_an_error_keeps_the_timers_of_that_step(start):
    chart = start("""
        initial Box  final Late late  from Box to Late on Timeout
        state Box { timeout 5  initial A  state A { on enter boom }  state B {}
                    from A to B on error  from B to B on Stay }""")
    chart.advance(5)

    assert chart.state.outcome == "late"


@pytest.mark.parametrize(
    ("pen_takes", "left_over"),
    [
        ("", 1),
        ("from Wait to Wait on Note", 0),
        ("state Then {}  from Wait to Then on B  from Then to Wait on Note", 0),
    ],
)
def test_an_event_that_regions_hold_reaches_the_parent_once_if_none_took_it(
    start, pen_takes, left_over
):
    regions = region("Ink", "A"), region("Nib", "A"), nested(region("Pen", "A", items=pen_takes))
    chart = start(f"""
        defer Note  initial B  orthogonal B {{ {" ".join(regions)} }}  state Out {{}}
        from B to Out  from Out to Out on Note set context.n = context.n + 1""", n=0)  # fmt: skip

    state = chart.send("Note", "B", "A")

    assert (state.active_path, state.context["n"]) == ("Out", left_over)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("state A {}  from A select ask { 1 to A }", "no branch for 'nothing'"),
        ("state A { timeout context pick }", "want a number of seconds"),
        ("state A { invoke no.such }", "no.such"),
        ("state A { invoke for x in pick { initial Z  state Z {} } }", "got str, want a list"),
        ("state A {}  state B {}  from A to B  from B to A", "10,000 transitions"),
        ("orthogonal A {}  from A join all to A else to A", "10,000 transitions"),
    ],
)
def test_bad_values_and_endless_steps_are_errors_that_a_chart_can_catch(start, body, words):
    assert words in start(f"initial A  {body}", pick="nothing").state.error
    source = f"initial C  state C {{ initial A  {body} }}  final S sorry  from C to S on error"
    assert start(source, pick="nothing").state.outcome == "sorry"


def test_an_invoked_machine_can_fork_even_after_its_timer(start):
    chart = start("""
        initial I  final Z z  from I to Z on Returned where outcome == "joined"
        state I { invoke { initial W  state W { timeout 1 }  final J joined
                           orthogonal B { state R { initial F  final F success } }
                           from W to B on Timeout  from B to J } }""")
    chart.advance(1)

    assert chart.state.outcome == "z"


def test_a_join_to_its_own_block_forks_afresh(start):
    bad = "final Bad failed  from Wait to Bad on Spoil"
    chart = start(f"""
        initial B  orthogonal B {{ on enter block  {region("Ink", "A", items=bad)} }}
        final Z z  from B join all to Z else to B""")

    assert chart.send("Spoil", "Spoil").status == "RUNNING"
    assert (chart.send("A").outcome, chart.log) == ("z", ["block", "ink_done"])


def test_a_child_gets_a_checked_copy_of_its_context():
    def scribble(stm, event):
        stm.execution_ctx["names"].append("scribble")

    source = """
        machine child { context { names: any  n: int }
                        initial A  final A ok { on enter scribble } }
        machine m { initial I  state I { invoke child  with { names: names  n: n } }
                    final Z z  from I to Z on Returned }"""
    machines = {
        name: actors.definition_from_dsl(source, name, actions={"scribble": scribble})
        for name in ("m", "child")
    }
    with actors.DurableRunner(actors.DictStore(), machines) as runner:
        assert runner.create("m", {"names": [], "n": 1}).context["names"] == []
        assert runner.create("m", {"names": [], "n": "1"}).error.startswith("ContextError")


def test_machines_whose_names_end_alike_are_not_confused(rig):
    resolver = actors.SourceResolver(lambda name: f"machine k {{ initial A  final A {name[0]} }}")
    chart = rig(
        """initial One  state One { invoke a.k }  state Two { invoke b.k }  final Z z
           from One to Two on Returned where outcome == "a"
           from Two to Z on Returned where outcome == "b" """,
        resolver=resolver,
    )

    assert chart.create().outcome == "z"


def test_an_imported_machine_is_invoked_by_its_prefixes_and_uses_the_given_actions(tmp_path):
    (tmp_path / "inner.stm").write_text("machine k { initial A  final A ok { on enter f() } }")
    (tmp_path / "outer.stm").write_text('import "inner.stm" as inner')
    calls = []
    machine = actors.definition_from_dsl(
        """import "outer.stm" as ns
           machine m { initial I  state I { invoke ns.inner.k }  final Z z
                       from I to Z on Returned set context.a__b = "żółć" }""",
        base_path=tmp_path,
        actions={"f": lambda stm, event: calls.append(event)},
    )

    with actors.DurableRunner(actors.DictStore(), {"m": machine}) as runner:
        assert (runner.create("m").context, calls) == ({"a__b": "żółć"}, [None])


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_context_holds_the_journals_values_and_refuses_others_by_name(rig, tmp_path, on_disk):
    store = actors.LmdbStore(tmp_path / "store") if on_disk else actors.DictStore()
    chart = rig("initial A  state A { on enter count }  from A to A on Stay", store)
    values = {
        "price": Decimal("1.10"),
        "day": date(2031, 2, 3),
        "at": datetime(2031, 2, 3, 4, tzinfo=UTC),
        "id": uuid4(),
    }

    with pytest.raises(actors.EncodingError, match=r'context\["socket"\]'):
        chart.create(socket=object())
    assert chart.create(**values).context == values | {"n": 1}
    chart.runner.close()
    assert chart.state.context == values | {"n": 1}


def test_an_action_that_stores_an_odd_value_is_an_error_naming_the_key():
    machine = actors.definition_from_dsl(
        "machine m { initial A  state A { on enter keep } }",
        actions={"keep": lambda stm, event: stm.execution_ctx.update(lock=object())},
    )

    with actors.DurableRunner(actors.DictStore(), {"m": machine}) as runner:
        assert 'context["lock"]' in runner.create("m").error
