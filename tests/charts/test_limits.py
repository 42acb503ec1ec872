import pytest

from cuebook.actors import DictStore, LimitExceeded, Limits
from cuebook.dsl.chart import matching
from tests.charts.rig import region


@pytest.mark.parametrize(
    "state", ["state B {}", f"orthogonal B {{ {region('Ink', 'A')} {region('Pen', 'A')} }}"]
)
def test_an_event_past_the_held_limit_is_refused_and_can_be_sent_again(rig, state):
    chart = rig(
        f"""defer Note  initial B  {state}  state Open {{}}  from B to Open on Go
            from Open to Open on Note set context.n = context.n + 1""",
        DictStore(limits=Limits(held_mail=2)),
    )
    chart.create(n=0)
    chart.send("Note", "Note")

    with pytest.raises(LimitExceeded, match="held_mail limit of 2"):
        chart.send("Note", id="third")

    assert chart.send("Go").context == {"n": 2}
    assert chart.send("Note", id="third").context == {"n": 3}


def test_held_events_that_do_not_match_are_not_tried_again_and_again(start, monkeypatch):
    tries, applies = [], matching.applies
    monkeypatch.setattr(matching, "applies", lambda *args: tries.append(1) or applies(*args))
    chart = start("""
        defer Job  initial A  state A {}  state B {}  from A to A on Job where urgent == true
        from A to B on Go  from B to B on Job where size > 1 set context.size = event.size""")

    for size in [1] * 100 + [2] * 100:
        chart.send("Job", size=size)
    state = chart.send("Go")

    assert len(tries) < 1000
    assert len(state.deferred) == 100


@pytest.mark.parametrize(
    "body",
    [
        "state A {}  from A to Z set context.copy = context.text",
        """state A { with { t: text }  invoke for x in xs { carry t  initial F  final F ok } }
           from A to Z""",
    ],
)
def test_a_context_cannot_grow_past_the_value_limit(rig, body):
    chart = rig(f"initial A  state Z {{}}  {body}", DictStore(limits=Limits(value_bytes=1000)))

    state = chart.create(text="x" * 600, xs=[1, 2, 3])

    assert "value_bytes limit of 1,000" in state.error
    assert list(state.context) == ["text", "xs"]


def test_a_machine_that_invokes_itself_stops_at_the_depth_limit(rig):
    chart = rig("initial A  state A { invoke m }", DictStore(limits=Limits(tree_depth=5)))

    assert "tree_depth limit of 5" in chart.create().error
