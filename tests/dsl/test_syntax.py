import pickle
import subprocess
import sys

import pytest

from cuebook.dsl import DslError, definition_from_dsl, definition_from_dsl_file, pin
from cuebook.dsl.definition import Arithmetic, Compare, Const, Logic, Ref
from tests.dsl.snippets import build, machine, only_transition, refusal


def test_keywords_can_name_anything():
    definition = build("""
        event on { where: int }
        machine machine {
          initial state
          state state {}
          final to final
          from state to to on on where where == 1 and not not == 2 or in in [3]
        }""")
    transition = only_transition(definition, "state")
    assert (definition.id, definition.states["to"].outcome) == ("machine", "final")
    assert (transition.kinds, transition.otherwise.target) == (("on",), "to")
    where, not_, in_ = (Ref("event", key) for key in ("where", "not", "in"))
    both = Compare(where, "==", Const(1)), Logic("not", (Compare(not_, "==", Const(2)),))
    assert transition.where == Logic("or", (Logic("and", both), Compare(in_, "in", Const([3]))))


def test_a_hook_after_an_automatic_transition_is_not_its_trigger():
    definition = build(machine("from A to B  on exit shop.close"))
    assert only_transition(definition).kinds == ()
    assert definition.root.on_exit.name == "shop.close"


def test_an_event_may_be_called_exit():
    definition = build(machine("from A to B on exit\nfrom B to A on enter"))
    assert only_transition(definition).kinds == ("exit",)
    assert only_transition(definition, "B").kinds == ("enter",)


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("-7", -7),
        ("+007", 7),
        ("1e3", 1000.0),
        ("-.5", -0.5),
        ("5.", 5.0),
        ("false", False),
        ('[[], [1, "a"], true]', [[], [1, "a"], True]),
        ('"# no // comment"', "# no // comment"),
        (r'"\t\"\\\x41\101\u00e9\N{BULLET}"', '\t"\\AAé•'),
        (r'"\d\é"', "\\d\\é"),
        ('"żółć 日本 🎉\\n"', "żółć 日本 🎉\n"),
    ],
)
def test_literals_have_their_python_values(literal, value):
    default = build(machine(f"context {{ k: any = {literal} }}")).context["k"].default
    assert repr(default) == repr(value)


@pytest.mark.parametrize(
    ("text", "op", "number"),
    [("-1", "-", 1), ("+1.5", "+", 1.5), ("- -1", "-", -1), ("*-2", "*", -2)],
)
def test_a_sign_after_an_operand_is_an_operator(text, op, number):
    [(_, value)] = only_transition(
        build(machine(f"from A to B set context.n = context.n {text}"))
    ).assignments
    assert value == Arithmetic(Ref("context", "n"), op, Const(number))


def test_the_last_of_a_repeated_setting_counts():
    state = build(
        machine("state C { on enter unbound  on enter a.b  carry x  carry y  defer E  defer F }")
    ).states["C"]
    assert (state.on_enter.name, state.carry, state.defer) == ("a.b", ("y",), {"F"})


def test_the_last_of_a_repeated_select_label_counts():
    transition = only_transition(build(machine('from A select a.b { 1 to A  "1" to B }')))
    assert [branch.target for branch in transition.branches] == ["B"]


def test_empty_inputs_and_double_underscores_are_ordinary():
    transition = only_transition(
        build(machine("from A select a.b() on E where x__ge == 1 {1 to B}"))
    )
    assert transition.selector.inputs == {}
    assert transition.where == Compare(Ref("event", "x__ge"), "==", Const(1))


CLEAN = 'machine m { # café\n initial "Żółć"\n final "Żółć" "完了" // fin\n}\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n ", "\n\t"),
        CLEAN.rstrip(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no last newline"],
)
def test_a_file_as_people_save_it_builds_like_a_clean_one(saved, tmp_path):
    path = tmp_path / "m.stm"
    path.write_bytes(saved.encode())
    clean = definition_from_dsl(CLEAN, filename="m.stm")
    assert clean.states["Żółć"].outcome == "完了"
    assert pin(definition_from_dsl_file(path)) == pin(clean)
    assert pin(definition_from_dsl(saved, filename="m.stm")) == pin(clean)


def test_a_file_in_another_encoding_is_refused_at_the_first_bad_byte(tmp_path):
    path = tmp_path / "m.stm"
    path.write_bytes('machine m {\n outcome "café" }'.encode("latin-1"))
    with pytest.raises(DslError, match=r"m\.stm:2:14: this is not UTF-8"):
        definition_from_dsl_file(path)


def test_a_syntax_error_shows_the_line_a_caret_and_what_was_expected():
    error = refusal("machine m {\r\n\tfrom A chose {\r\n}", filename="m.stm")
    assert (error.file, error.line, error.column) == ("m.stm", 2, 9)
    assert str(error).splitlines() == [
        "m.stm:2:9: unexpected 'chose': expected 'choose', 'join', 'select' or 'to'; "
        "did you mean 'choose'?",
        "     from A chose {",
        "            ^",
    ]


def test_the_caret_allows_for_wide_characters():
    assert refusal('machine "日本" ?').excerpt.splitlines()[1] == " " * 19 + "^"


def test_an_error_is_short_and_sends_no_control_characters_to_the_terminal():
    text = str(refusal(f'machine m {{ outcome "{"x" * 9000}\x1b[2J" \x1b {"y" * 9000}'))
    assert "\x1b" not in text
    assert len(text) < 600


def test_an_error_survives_pickling():
    error = refusal("machine m { ? }")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("line", "column", "complaint"),
    [
        ("initialA", 1, "did you mean 'initial'"),
        ("from A to B where x == 1", 13, "unexpected 'where'"),
        ("from A to B on E where x == y", 29, "unexpected 'y'"),
        ("from A.X to B", 6, "unexpected 'A.X'"),
        ("from A choose {}", 16, "expected 'when'"),
        ("from A select a.b {}", 20, "unexpected '}'"),
        ("timeout 1.5", 9, "a whole number"),
        ("state C { invoke }", 18, "unexpected '}'"),
        ('outcome "open', 9, "does not end on its line"),
        (r'outcome "a\xZZ"', 11, "bad escape"),
        (f"timeout {'9' * 5000}", 9, "too many digits"),
        ("from A to B on E where order.total > 1", 24, "want event.FIELD or context.FIELD"),
        ("from A to B set context.n = event.a.b", 29, "bad reference 'event.a.b'"),
        ("from A to B set event.n = 1", 17, "cannot set 'event.n'"),
        ("state C {\nttl 5 }", 1, "has a 'ttl' on line 3"),
        ("invoke { context {} }", 1, "an inline machine has a 'context'"),
        ("context { n: int? = 0 }", 11, "cannot also be optional"),
        ("carry a, outcome", 10, "cannot carry 'outcome'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_text_is_refused_at_its_place(line, column, complaint):
    error = refusal(machine(line))
    assert (error.line, error.column) == (2, column)
    assert complaint in error.message


def test_an_unclosed_block_is_reported_at_the_end_of_the_file():
    error = refusal("machine m {\n  state A {}\n")
    assert (error.line, error.column) == (2, 13)
    assert "ends inside a bracket" in error.message


def test_a_pinned_machine_loads_without_lark():
    data = pin(build(machine("from A to B")))
    script = (
        "import sys; from cuebook.dsl import unpin; "
        "print(unpin(sys.stdin.buffer.read()).id, 'lark' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert result.stdout.split() == [b"m", b"False"]
