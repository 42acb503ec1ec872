"""Fragments and imports."""

import os

import pytest

from cuebook.dsl import DslError, definition_from_dsl_file, machine_names
from cuebook.dsl.definition import Compare, Const, Logic, Ref
from tests.dsl.snippets import build, machine, only_transition, refusal, write_files

POLL = """
fragment Poll(probe: action, ok: guard, secs: value, tick: event, out: state) {
  defer tick
  state Idle { timeout secs  on enter probe(every: secs) }
  state Pick {}  state Join {}
  from Idle to out on tick where ok
  from Pick select probe { 1 to Idle  else to out }
  from Join join all to Idle else to out
}"""


@pytest.fixture
def build_main(tmp_path):
    def build_main(source, files, **options):
        write_files(tmp_path, {"main.stm": source, **files})
        return definition_from_dsl_file(tmp_path / "main.stm", "m", **options)

    return build_main


def invoked(definition, path, inside=None):
    return definition.machines[(inside or definition).states[path].invoke.machine]


def test_every_kind_of_argument_reaches_every_place_that_takes_it():
    use = "use Poll(probe = a.b, ok = (x == 1), secs = 5, tick = E, out = B)"
    definition = build(machine(use, POLL))
    idle = definition.states["Poll.Idle"]
    assert (idle.timeout.seconds, idle.on_enter.name) == (5, "a.b")
    assert idle.on_enter.inputs == {"every": 5}
    assert idle.defers("E")
    assert idle.triggered["E"][0].where == Compare(Ref("event", "x"), "==", Const(1))
    for name in "Idle", "Pick", "Join":
        assert only_transition(definition, f"Poll.{name}").otherwise.target == "B"


def test_a_fragment_passes_its_parameters_on():
    outer = """fragment Outer(do: action, ok: guard, n: value, on: event, to: state) {
        use Poll(probe = do, ok = (not ok), secs = n, tick = on, out = to) as Inner }"""
    use = "use Outer(do = run, ok = g, n = true, on = E, to = B) as O"
    definition = build(machine(use, f"{POLL} {outer} guard g = x == 1"), actions={"run": print})
    transition = only_transition(definition, "O.Inner.Idle")
    assert (transition.kinds, transition.otherwise.target) == (("E",), "B")
    assert transition.where == Logic("not", (Compare(Ref("event", "x"), "==", Const(1)),))
    assert definition.states["O.Inner.Idle"].on_enter.inputs["every"] is True
    assert definition.action_names() == ("run",)


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        ("use Waitt(n = 1)", "unknown fragment 'Waitt'; did you mean 'Wait'?"),
        ("use Wait", "missing the value argument 'n'"),
        ("use Wait(n = 1, m = 2)", "has no parameter 'm'"),
        ("use Wait(n = (x == 1))", "want a literal"),
        ("use Wait(n = other)", "unbound value 'other'"),
        ("use Wait(n = 1)  use Wait(n = 2)", "'Wait' is already declared"),
    ],
)
def test_a_bad_use_is_refused(use, complaint):
    error = refusal(machine(use, "fragment Wait(n: value) {}"))
    assert complaint in error.message
    assert error.line == 2


@pytest.mark.parametrize("body", ["use F", "invoke { use F }"])
def test_a_recursive_fragment_is_refused(body):
    source = machine("use F", f"fragment F {{ use G }} fragment G {{ {body} }}")
    assert "fragment 'F' uses itself" in refusal(source).message


def test_imports_are_relative_and_transitive_and_the_importer_wins(build_main):
    definition = build_main(
        machine("on enter a  on exit b", 'import "lib/one.stm" as one  bind { a = main.a }'),
        {
            "lib/one.stm": 'import "two.stm"  bind { a = one.a  b = one.b }',
            "lib/two.stm": "event E { n: int }  event F { n: int }  bind { b = two.b }",
        },
    )
    assert definition.action_names() == ("main.a", "one.b")
    assert {kind: list(fields) for kind, fields in definition.events.items()} == {
        "E": [],
        "F": ["n"],
    }


def test_files_may_import_each_other(build_main):
    definition = build_main(
        machine("use a.b.F", 'import "a.stm" as a'),
        {
            "a.stm": 'import "b.stm" as b  import "main.stm" as main',
            "b.stm": 'import "a.stm" as a  import "b.stm"  fragment F { outcome deep }',
        },
    )
    assert definition.states["F"].outcome == "deep"


def test_an_aliased_fragment_uses_its_own_neighbours_under_any_alias(build_main):
    definition = build_main(
        machine(
            "use x.Outer as X  use y.Outer as Y",
            'import "lib.stm" as x  import "lib.stm" as y  fragment Inner { outcome mine }',
        ),
        {"lib.stm": "fragment Outer { use Inner }  fragment Inner { invoke job }  machine job {}"},
    )
    assert invoked(definition, "X.Inner") is invoked(definition, "Y.Inner")
    assert definition.machines["x.job"] is definition.machines["y.job"]


def test_imported_machines_get_actions_and_find_their_own_imports(build_main):
    definition = build_main(
        machine(
            "state C { invoke ns.job }  state D { invoke ns.inner.step }", 'import "a.stm" as ns'
        ),
        {
            "a.stm": 'import "b.stm" as inner  machine job { state S { invoke inner.step } }',
            "b.stm": "machine step { on enter work }",
        },
        actions={"work": print},
    )
    step = invoked(definition, "D")
    assert invoked(definition, "S", inside=invoked(definition, "C")) is step
    assert definition.actions[step.root.on_enter.name] is print
    assert definition.invoked_names() == ()


def test_an_imported_machine_invokes_its_neighbour_even_if_a_later_import_hides_it(build_main):
    definition = build_main(
        machine("state C { invoke job }", 'import "a.stm"  import "b.stm"'),
        {
            "a.stm": "machine job { state S { invoke step } }  machine step { outcome a }",
            "b.stm": "machine step { outcome b }",
        },
    )
    assert invoked(definition, "S", inside=invoked(definition, "C")).root.outcome == "a"
    assert definition.machines["step"].root.outcome == "b"


def test_a_broken_imported_machine_matters_only_if_it_is_invoked(build_main):
    files = {"lib.stm": "machine good {}\nmachine bad { on enter unbound }"}
    assert list(build_main(machine("", 'import "lib.stm"'), files).machines) == ["good"]
    with pytest.raises(DslError, match=r"lib\.stm:2:24: unbound action"):
        build_main(machine("state C { invoke bad }", 'import "lib.stm"'), files)


def test_an_error_in_an_imported_file_shows_that_file(build_main):
    with pytest.raises(DslError) as caught:
        build_main(machine("", 'import "lib.stm"'), {"lib.stm": "\nevnt E {}"})
    assert (os.path.basename(caught.value.file), caught.value.line) == ("lib.stm", 2)
    assert "evnt E {}" in caught.value.excerpt


@pytest.mark.parametrize("name", ["missing.stm", ".", "pipe", "loop", r"nul\0", "x" * 300])
def test_an_import_that_is_no_readable_file_is_refused_at_its_line(name, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    error = refusal(f'\nimport "{name}" machine m {{}}', base_path=tmp_path)
    assert error.line == 2
    assert error.message.startswith("cannot read")


def test_a_file_lists_its_own_machines(tmp_path):
    write_files(
        tmp_path,
        {"a.stm": 'import "b.stm"  machine one {}  machine two {}', "b.stm": "machine three {}"},
    )
    assert machine_names(tmp_path / "a.stm") == ["one", "two"]
