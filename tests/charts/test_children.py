"""Regions, invoked machines and fan-outs."""

import pytest

from cuebook.actors import DictResolver, Event, definition_from_dsl
from tests.charts.rig import cleanup, region

VERDICT = """
    final Yes yes { on enter yes }  final No no { on enter no }
    from Block join all to Yes else to No"""


def block(*items, after=VERDICT):
    return f"initial Block  orthogonal Block {{ {' '.join(items)} }} {after}"


def test_regions_start_together_as_child_executions(open_harness, actions):
    machine = actions.build(
        "event A {} event B {} machine m { "
        + block(
            region("Ink", "A", items="on enter hang_ink"),
            region("Pen", "B", items="on enter hang_pen"),
        )
        + " }"
    )
    chart = open_harness().system.start_machine(machine)

    actions.wait_for("hang_ink")
    actions.wait_for("hang_pen")

    children = [child.info() for child in chart.children()]
    assert [(each.name, each.parent) for each in children] == [
        ("m:Block.Ink", chart.key),
        ("m:Block.Pen", chart.key),
    ]
    actions.release()


def test_the_parent_stays_on_the_block_until_every_region_has_finished(start):
    chart = start(
        block(region("Ink", "A"), region("Pen", "B"), after="final Ok ok from Block to Ok")
    )

    assert chart.send("A", "A").active_path == "Block"
    assert chart.log == ["ink_done"]
    assert (chart.send("B").active_path, chart.state.outcome) == ("Ok", "ok")


def test_one_event_reaches_every_region(start):
    chart = start(block(region("Ink", "A"), region("Pen", "A")))

    assert chart.send("A").outcome == "yes"


def test_a_region_gets_only_what_with_passes_and_reports_what_it_carries(start):
    inside = "carry n, colour, secret  on exit count"
    chart = start(
        block("with { n: sheets  colour: absent }", region("Ink", "A", items=inside)),
        sheets=4,
        secret="s",
    )

    assert chart.send("A").context == {
        "sheets": 4,
        "secret": "s",
        "region_results": {"Block.Ink": {"outcome": "success", "n": 5}},
    }


def test_a_regions_own_hooks_wrap_its_childrens_and_come_before_the_join(start):
    chart = start(
        block("""
            on enter enter_block  on exit leave_block
            state Ink { on enter enter_ink  on exit leave_ink  initial Dry
                        final Dry success { on enter enter_dry  on exit leave_dry } }""")
    )

    assert chart.log == [
        *("enter_block", "enter_ink", "enter_dry"),
        *("leave_dry", "leave_ink", "leave_block", "yes"),
    ]


@pytest.mark.parametrize(("mode", "outcome"), [("all", "no"), ("any", "yes")])
def test_a_plain_join_waits_for_all_whatever_they_report(start, mode, outcome):
    regions = region("Ink", "A", "failed"), region("Pen", "B"), region("Nib", "C")
    chart = start(block(*regions, after=VERDICT.replace("all", mode)))

    assert chart.send("A", "B").status == "RUNNING"
    assert chart.send("C").outcome == outcome


def test_cancel_on_failure_joins_at_the_first_failure_and_then_cancels_the_rest(start):
    chart = start(
        block(
            "cancel_on_failure",
            region("Ink", "A"),
            region("Pen", "B", "jammed"),
            region("Nib", "C", items=cleanup("nib")),
            region("Cap", "D", items="on exit leave_cap"),
        )
    )

    state = chart.send("A", "B")

    assert chart.log == ["ink_done", "pen_done", "no", "nib_undone"]
    assert [each["outcome"] for each in state.context["region_results"].values()] == [
        *("success", "jammed", None, None)
    ]


def test_cancel_on_failure_waits_on_after_a_region_with_no_outcome(start):
    plain = "state Ink { initial Dry  state Dry {} }"
    chart = start(block("cancel_on_failure", plain, region("Pen", "B")))

    assert chart.where == ("Block", "RUNNING")
    assert chart.send("B").context["region_results"]["Block.Pen"] == {"outcome": "success"}


def test_every_region_starts_before_an_early_report_is_acted_on(start):
    slow = f"on enter one  {cleanup('nib')}"
    chart = start(
        block(
            "cancel_on_failure  state Ink { initial Dry  final Dry failed }",
            region("Nib", "C", items=slow).replace("state Wait {}", "state Wait { on enter two }"),
        )
    )

    assert chart.log == ["one", "two", "no", "nib_undone"]


def test_a_region_that_finishes_on_the_same_event_as_a_failure_keeps_its_outcome(start):
    chart = start(block("cancel_on_failure", region("Ink", "A", "failed"), region("Pen", "A")))

    assert chart.send("A").context["region_results"]["Block.Pen"] == {"outcome": "success"}


def test_a_regions_timeout_spans_all_its_states_and_spares_its_neighbour(start):
    inside = """timeout 30  state Second {}  final Late late { on enter late }
                from Wait to Second on Step  from Second to Late on Timeout"""
    chart = start(block(region("Ink", "A", items=inside), region("Pen", "B")))
    chart.advance(20)
    chart.send("Step")

    assert (chart.advance(9), chart.advance(1), chart.log) == (0, 1, ["late"])
    assert chart.send("B").context["region_results"] == {
        "Block.Ink": {"outcome": "late"},
        "Block.Pen": {"outcome": "success"},
    }


def test_a_region_and_a_block_that_finish_in_time_leave_no_timer(start):
    after = "state Next {}  state Late {}  from Block to Next  from Block to Late on Timeout"
    after += "  from Next to Late on Timeout"
    chart = start(block("timeout 60", region("Ink", "A", items="timeout 30"), after=after))
    chart.send("A")

    assert (chart.advance(60), chart.where) == (0, ("Next", "RUNNING"))


def test_a_blocks_timeout_cancels_the_unfinished_regions_and_writes_no_results(start):
    regions = region("Ink", "A", items=cleanup("ink")), region("Pen", "B", items=cleanup("pen"))
    chart = start(block("timeout 60", *regions, after=VERDICT + " from Block to No on Timeout"))
    chart.send("A")

    chart.advance(60)

    assert chart.log == ["ink_done", "no", "pen_undone"]
    assert (chart.events["pen_undone"].kind, chart.state.context) == ("Cancel", {})


def test_a_cancelled_region_does_not_linger_after_its_step(start):
    lingers = "state Limbo { on enter limbo  timeout 1 }  from Wait to Limbo on Cancel"
    lingers += "  from Limbo to End on Timeout"
    chart = start(
        block(
            "timeout 5",
            region("Ink", "A", items=lingers),
            after="state Out {} from Block to Out on Timeout",
        )
    )

    chart.advance(5)

    assert (chart.where, chart.advance(5), chart.log) == (("Out", "DONE"), 0, ["limbo"])


def test_reset_completes_its_step_before_the_regions_are_cancelled(start):
    chart = start(f"""
        initial Idle  state Idle {{ on enter idle }}  from Idle to Block on Go
        orthogonal Block {{ {region("Ink", "A", items=cleanup("ink"))} }}""")

    chart.send("Go", "Reset")

    assert (chart.log, chart.where) == (["idle", "idle", "ink_undone"], ("Idle", "RUNNING"))


def test_an_event_held_by_a_cancelled_region_goes_to_the_parent(start):
    after = "state Out {}  final Late late  from Block to Out on Timeout  from Out to Late on Note"
    chart = start(block("timeout 5", region("Ink", "A", items="defer Note"), after=after))
    chart.send("Note")

    chart.advance(5)

    assert chart.state.outcome == "late"


def test_send_says_what_the_regions_did_with_an_event(open_harness, actions):
    events = "event A {} event B {} event Later {} "
    body = block(region("Ink", "A", items="defer Later"), region("Pen", "B"))
    chart = open_harness().system.start_machine(actions.build(f"{events} machine m {{ {body} }}"))

    sent = [Event("Later"), Event("Other"), Event("A", id="a"), Event("A", id="a"), Event("A")]

    assert [chart.send(event).delivery for event in sent] == [
        *("held", "ignored", "taken", "duplicate", "ignored")
    ]


def test_an_invoked_machine_gets_with_and_its_defaults_and_returns_what_it_carries(rig):
    child = definition_from_dsl("""machine quote {
        context { rate: int = 3  hours: int }  carry total  initial Sum  state Sum {}  final Ok ok
        from Sum to Ok set context.total = context.rate * context.hours }""")
    chart = rig(
        """initial Ask  state Ask { invoke billing.quote  with { hours: worked } }
           final Got got { on enter got }  from Ask to Got on Returned""",
        resolver=DictResolver({"billing.quote": child}),
    )

    assert chart.create(worked=2).context == {"worked": 2}
    assert chart.events["got"].data == {"outcome": "ok", "total": 6}


def test_an_invoked_machine_hears_no_events_and_a_self_transition_starts_another(start):
    chart = start("""
        initial Ask
        state Ask { on enter ask  on activity parent_heard
                    invoke { initial W  state W { timeout 1  on enter born }  state Z {}
                             from W to Z on Timeout | Poke } }
        from Ask to Ask on Returned""")

    chart.send("Poke")
    chart.advance(1)

    assert chart.log == ["ask", "born", "parent_heard", "born"]


@pytest.mark.parametrize(
    ("sizes", "outcome"), [([1, 2], "yes"), ([1, 0], "no"), ([], "no"), (None, "no")]
)
def test_a_fan_out_joins_one_child_for_each_element(start, sizes, outcome):
    source = f"""
        initial Block
        state Block {{ with {{ size: each  gone: absent }}
          invoke for each in sizes {{
            carry size, gone  initial A  state A {{}}  final Ok success  final Bad failed
            from A choose {{ when context.size > 0 to Ok  else to Bad }} }} }} {VERDICT}"""

    state = start(source, **{} if sizes is None else {"sizes": sizes}).state

    assert state.outcome == outcome
    assert state.context.get("region_results", {}) == {
        f"Block:{index}": {"outcome": "success" if size else "failed", "size": size, "gone": None}
        for index, size in enumerate(sizes or [])
    }


def test_a_fan_out_over_a_workflow_reports_results_and_errors(open_harness):
    halve = "def main(w, n):\n    if n % 2:\n        fail('odd')\n    return n // 2\n"
    machine = definition_from_dsl("""machine m {
        initial Each  state Each { invoke halve for x in numbers  with { n: x } }
        final Over over  from Each to Over }""")
    system = open_harness(workflows={"halve": halve}).system
    chart = system.start_machine(machine, {"numbers": [8, 3]})

    assert chart.result(timeout=30) == "over"
    good, bad = chart.info().context["region_results"].values()
    assert good == {"outcome": "success", "result": 4}
    assert (bad["outcome"], "odd" in bad["error"]) == ("failed", True)
