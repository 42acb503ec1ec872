import pytest

from cuebook.dsl import ValidationError, validate, validate_or_raise
from tests.dsl.snippets import build, machine, write_files

GO = "from A to B on E "
PAY = "event Pay { cents: int  note: string }  fragment Wait(t: value) { timeout t }"
TYPED = "context { n: int  f: float  s: string  a: any }  from A to B on Pay "
IDLE = "initial X  state X { %s }  final Y ok  from X to Y on %s"

BROKEN = [
    ("missing_initial", "state C { final X ok }  from A to C on E  from A to B on E"),
    ("initial_unresolved", GO + 'state C { initial "X.Y"  state X { final Y ok } }'),
    ("unreachable", GO + "final C ok"),
    ("nondeterministic_automatic", "from A to B  from A join all to B else to B"),
    ("terminal_missing_outcome", GO + "state C {}  from A to C on E"),
    ("outcome_on_composite", GO + "outcome early"),
    ("outcome_on_nonterminal", GO + "from B to A on E"),
    ("unknown_event", "from A to B on Typo"),
    ("unknown_event_field", "from A to B on E | Pay where dollars > 1"),
    ("unknown_event_field", "from A to B on Pay set context.n = event.dollars"),
    ("event_ref_without_event", "from A to B set context.n = event.n"),
    ("unknown_context_field", TYPED + "where context.z == 1"),
    ("unknown_context_field", TYPED + "set context.z = 1"),
    ("unknown_context_field", TYPED + "state C { invoke job for x in z }"),
    ("unknown_context_field", TYPED + "state C { invoke job  with { k: z } }"),
    ("op_type_mismatch", TYPED + "where context.a < event.note"),
    ("compare_type_mismatch", TYPED + "where note == context.n"),
    ("assign_type_mismatch", TYPED + "set context.n = context.a / 2"),
    ("assign_type_mismatch", TYPED + "set context.n = context.n + context.f"),
    ("assign_type_mismatch", TYPED + "set context.a = context.s * 2"),
    ("default_type_mismatch", GO + "context { n: int = true }"),
    ("selector_target_unresolved", "from A join any to B else to Gone"),
    ("selector_phantom_branch", "from A select a.b returns {1} { 1 to B  2 to B }"),
    ("selector_non_exhaustive", "from A select a.b returns {1, 2} { 1 to B }"),
    ("choose_can_hang", "from A choose { when context.n == 1 to B }  from A to B on Cancel"),
    ("timeout_invalid", GO + "use Wait(t = 1.5)"),
    ("timeout_invalid", GO + "state C { timeout 0 }"),
    ("ttl_not_positive", GO + "ttl 0"),
    ("timeout_malformed", GO + 'state C { timeout context "" }'),
    ("timeout_unhandled", GO + f"state C {{ timeout 5  {IDLE % ('', 'Timeout')} }}"),
    (
        "timeout_unhandled",
        f"orthogonal O {{ state R {{ {IDLE % ('timeout 5', 'E')} }} }}  from O to B on Timeout",
    ),
    ("cancel_target_not_terminal", GO + "from A to A on Cancel"),
    ("expired_target_not_terminal", GO + "ttl 5  from A to A on Expired"),
    ("expired_without_ttl", "from A to B on Expired"),
    ("invoke_on_composite", GO + "state C { invoke job  initial X  final X ok }"),
    ("invoke_automatic_exit", GO + "state C { invoke job }  from C to B"),
    ("with_without_children", GO + "state C { with { k: n } }"),
]

ENTER_C = "from A to C on E  from C to B on Returned "
SOUND = [
    TYPED + "where cents < context.f and note in context.a set context.f = context.n * 2",
    TYPED + "set context.n = event.note",
    TYPED + ENTER_C + "context { a: any }  state C { invoke job for x in a  with { k: x } }",
    'from A select a.b returns {1, true} { "1" to B  "True" to B }',
    "from A choose { when context.n == 1 to B }  from A to A on E",
    ENTER_C + f"orthogonal C {{ state R {{ timeout 5  {IDLE % ('', 'Timeout')} }} }}",
    ENTER_C + f"state C {{ invoke {{ timeout 5  {IDLE % ('', 'Timeout')} }} }}",
]


@pytest.mark.parametrize(("code", "items"), BROKEN)
def test_each_mistake_is_reported_on_its_line(code, items):
    issues = validate(build(machine(items, PAY)))
    lines = {issue.line for issue in issues if issue.code == code}
    declared_on_line_one = "outcome_on" in code or "nondeterministic" in code or "Wait" in items
    assert lines == {1 if declared_on_line_one else 2}


@pytest.mark.parametrize("items", SOUND)
def test_a_sound_machine_has_no_issues(items):
    assert validate(build(machine(items, PAY))) == []


def test_an_issue_prints_like_a_compiler_message():
    [issue] = validate(build(machine("  from A to B on Typo"), filename="m.stm"))
    assert str(issue) == "m.stm:2:3: error: event 'Typo' is not declared [unknown_event]"


def test_inline_machines_are_validated():
    [issue] = validate(build(machine(ENTER_C + "state C { invoke { initial X  state X {} } }")))
    assert (issue.code, issue.path) == ("terminal_missing_outcome", "C#X")


def test_invoked_imports_are_validated_on_request(tmp_path):
    library = "machine job { initial X  state X { invoke job }  ttl 0 }  machine unused {}"
    write_files(tmp_path, {"lib.stm": library})
    source = machine(ENTER_C + "state C { invoke job }", 'import "lib.stm"')
    definition = build(source, base_path=tmp_path)
    assert validate(definition) == []
    [issue] = validate(definition, imported=True)
    assert (issue.code, issue.file) == ("ttl_not_positive", str(tmp_path / "lib.stm"))


def test_errors_raise_and_warnings_do_not():
    validate_or_raise(build(machine(GO + "final C ok")))
    with pytest.raises(ValidationError, match=r"<text>:2:1: error: .*\[unknown_event\]") as caught:
        build(machine("from A to B on Typo  final C ok"), validate=True)
    assert [issue.severity for issue in caught.value.issues] == ["error", "warning"]
