import pytest

from cuebook.dsl.definition import Compare, Const, Logic, Ref
from tests.dsl.snippets import build, machine, only_transition, refusal

REGION = "state R { initial X  state X {}  final Y ok  %s }"


def is_equal(key, value):
    return Compare(Ref("event", key), "==", Const(value))


def test_a_target_is_found_in_the_nearest_block_that_has_it():
    definition = build(
        machine("""
        state C { state X {}  state Y {}  state Z {}  state B {}
          from X to B  from Y to A  from Z to "D.Deep" }
        state D { state Deep {} }""")
    )
    targets = [only_transition(definition, f"C.{name}").otherwise.target for name in "XYZ"]
    assert targets == ["C.B", "A", "D.Deep"]


def test_a_block_may_hold_its_own_timeout_transition():
    definition = build(machine(f"orthogonal O {{ {REGION % ''}  from O to B on Timeout }}"))
    assert only_transition(definition, "O").otherwise.target == "B"


def test_an_execution_ends_only_at_a_sink_with_nothing_waiting_above_it():
    states = build(
        machine(f"""
        state Loose {{ final End ok }}  state Held {{ final End ok }}  state Call {{ invoke x }}
        orthogonal O {{ {REGION % "from X to Y on E"} }}
        from A to B on E  from Held to B  from O to B""")
    ).states
    ending = {path for path, state in states.items() if state.ends_execution}
    assert ending == {"B", "Loose.End", "O.R.Y"}


def test_deferral_is_inherited_across_a_regions_border():
    states = build(machine(f"orthogonal O {{ defer E  {REGION % ''} }}")).states
    assert states["O.R.X"].defers("E")
    assert not states["A"].defers("E")


@pytest.mark.parametrize(
    ("items", "complaint"),
    [
        ("state Paid {}  from A to Payd", "unknown target 'Payd'; did you mean 'Paid'?"),
        ("from A choose { when context.x == 1 to Z }", "unknown target 'Z'"),
        ("state C { state X {} }  from X to B", "unknown source 'X'"),
        ('state C { state X {} }  from "C.X" to B', "unknown source 'C.X'"),
        ("state C { state X {}  from C to B on E }", "unknown source 'C'"),
        ("state C { from C to B on Timeout }", "cannot hold a transition"),
        ("state A {}", "'A' is already declared, on line 1"),
        ('state C { state X {} }  state "C.X" {}', "'C.X' is already declared"),
        ('state "" {}', "cannot be empty"),
        (f"orthogonal O {{ {REGION % 'from X to B'} }}", "crosses a region's border"),
        (f"orthogonal O {{ {REGION % 'from X to O'} }}", "crosses a region's border"),
        (f"orthogonal O {{ {REGION % ''} from R to B }}", "crosses a region's border"),
        (f'orthogonal O {{ {REGION % ""} }} from A select a.b {{ 1 to "O.R.X" }}', "crosses"),
        ("orthogonal O { state R {} }", "region 'R' must be a plain 'state'"),
        (f"orthogonal O {{ orthogonal P {{ {REGION % ''} }} }}", "region 'P' must be"),
        ("on enter nobody", "unbound action 'nobody'"),
        ("on enter a.b(k: v)", "unbound value 'v'"),
        ("from A to B on E where ready", "unbound guard 'ready'"),
        ("state C { invoke { state X {}  from X to B } }", "unknown target 'B'"),
    ],
)
def test_a_machine_that_could_not_run_as_written_is_refused(items, complaint):
    error = refusal(machine(items))
    assert complaint in error.message
    assert error.line == 2
    assert error.excerpt


def test_a_name_picks_one_of_several_machines():
    source = "machine order {}\nmachine refund { on enter unbound }"
    assert build(source, "order").id == "order"
    assert "name one of 'order', 'refund'" in refusal(source).message
    assert "did you mean 'order'?" in refusal(source, "ordre").message
    assert "declares no machine" in refusal("event E {}").message


def test_actions_win_over_bindings_and_callables_are_kept_apart():
    definition = build(
        machine(
            "on enter one  on exit two  on activity three",
            "bind { one = lib.one  two = lib.two  three = lib.three }",
        ),
        actions={"one": print, "two": "app.two"},
    )
    assert definition.action_names() == ("one", "app.two", "lib.three")
    assert definition.actions == {"one": print}


def test_actions_can_be_left_unbound():
    assert build(machine("on enter later"), require_actions=False).action_names() == ("later",)


def test_an_action_must_be_a_callable_or_a_path():
    assert "actions['a']: got int" in refusal(machine(""), actions={"a": 5}).message


def test_guards_are_inlined():
    definition = build(machine("from A to B on E where not g", "guard g = h  guard h = x == 1"))
    assert only_transition(definition).where == Logic("not", (is_equal("x", 1),))


def test_a_recursive_guard_is_refused():
    error = refusal(machine("from A to B on E where g", "guard g = not h  guard h = g"))
    assert "guard 'g' refers to itself" in error.message


@pytest.mark.parametrize(
    ("tests", "predicate"),
    [
        ({"n__ge": 3}, Compare(Ref("event", "n"), ">=", Const(3))),
        ({"a__b": None}, is_equal("a__b", None)),
        ({"a__in__eq": 1}, is_equal("a__in", 1)),
        ({"a": 1, "b": 2}, Logic("and", (is_equal("a", 1), is_equal("b", 2)))),
        ({"any": [{"not": {"a": 1}}]}, Logic("or", (Logic("not", (is_equal("a", 1),)),))),
        ({"all": []}, Logic("and", ())),
    ],
)
def test_a_guard_dict_overrides_the_declared_guard(tests, predicate):
    source = machine("from A to B on E where g", "guard g = x == 1")
    assert only_transition(build(source, guards={"g": tests})).where == predicate


@pytest.mark.parametrize("tests", ["x == 1", {1: 2}, {"all": {"x": 1}}, {"x": object()}])
def test_a_bad_guard_dict_is_refused_by_name(tests):
    assert refusal(machine(""), guards={"g": tests}).message.startswith("guards['g']")


def test_inline_machines_are_held_under_keys_of_their_own():
    definition = build(
        machine("""
        state C { invoke for x in xs { state D { invoke { state Z { invoke elsewhere.job } } } } }
        state "C#D" { invoke {} }""")
    )
    invoke = definition.states["C"].invoke
    assert (invoke.inline, invoke.element, invoke.collection) == (True, "x", "xs")
    inner = definition.machines[invoke.machine].states["D"].invoke
    assert list(definition.machines[inner.machine].states) == ["", "Z"]
    assert len(definition.machines) == 3
    assert definition.invoked_names() == ("elsewhere.job",)
