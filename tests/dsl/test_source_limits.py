import pytest

from cuebook.dsl import definition_from_dsl_file, pin, render, render_mermaid, unpin, validate
from cuebook.journal.errors import LimitExceeded
from cuebook.journal.limits import Limits
from tests.dsl.snippets import build, machine, refusal, write_files

SMALL = Limits(source_bytes=20_000)


def chain(template, count):
    return " ".join(template.format(this=n + 1, last=n) for n in range(count))


def assert_over(limit, source, **options):
    error = refusal(source, limits=SMALL, **options)
    assert isinstance(error, LimitExceeded)
    assert f"{limit} limit" in error.message


def test_source_is_measured_in_bytes():
    assert_over("source_bytes", machine("# " + "é" * 10_000))


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.stm", "wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(LimitExceeded, match="68,719,476,736 is over the source_bytes limit"):
        definition_from_dsl_file(tmp_path / "huge.stm")


@pytest.mark.parametrize(
    "source",
    [
        machine("state S {" * 100 + "}" * 100),
        machine("context { k: any = " + "[" * 5000),
        machine("from A to B on E where " + "not " * 3000 + "x == 1"),
        machine("from A to B on E where g200", chain("guard g{this} = g{last}", 200)),
        machine("use F200", chain("fragment F{this} {{ use F{last} }}", 200)),
        machine("use F60", chain("fragment F{this} {{ invoke {{ use F{last} }} }}", 60)),
    ],
    ids=["states", "lists", "not", "guards", "fragments", "inline machines"],
)
def test_deep_nesting_is_refused(source):
    assert_over("nesting", source)


DOUBLING = chain("fragment F{this} {{ use F{last} as A  use F{last} as B }}", 60)


@pytest.mark.parametrize(
    "source",
    [
        machine("use F60", f"fragment F0 {{}} {DOUBLING}"),
        machine(
            "from A to B on E where g40",
            "guard g0 = x == 1 " + chain("guard g{this} = g{last} or g{last}", 40),
        ),
        machine(
            f'use F(v = "{"x" * 9000}")',
            f"fragment F(v: value) {{ {chain('state S{this} {{ timeout v }}', 50)} }}",
        ),
        machine(f"state {'x' * 9000} {{ {chain('state S{this} {{}}', 500)} }}"),
    ],
    ids=["fragments", "guards", "values", "paths"],
)
def test_short_source_that_stands_for_a_huge_machine_is_refused(source):
    assert_over("source_bytes", source)


@pytest.mark.parametrize(
    ("limit", "count", "text"),
    [
        ("source_bytes", 40, 'import "{0}" as a  import "{0}" as b'),
        ("nesting", 120, 'import "{0}"'),
    ],
)
def test_imports_that_double_or_run_deep_are_refused(limit, count, text, tmp_path):
    write_files(tmp_path, {"0": "", **{str(n + 1): text.format(n) for n in range(count)}})
    assert_over(limit, machine("", f'import "{count}"'), base_path=tmp_path)


def test_a_guard_dict_that_contains_itself_is_refused():
    tests = {}
    tests["not"] = tests
    assert_over("nesting", machine(""), guards={"g": tests})


@pytest.mark.parametrize("opening", ["state S {", "invoke {"])
def test_the_deepest_machine_that_limits_can_allow_works(opening):
    innermost = "state X {} from X to X on E where " + "not " * 199 + "x == 1"
    definition = build(machine(opening * 198 + innermost + "}" * 198), limits=Limits(nesting=200))
    loaded = unpin(pin(definition))
    assert validate(loaded) == validate(definition)
    assert render(loaded) == render(definition)
    assert render_mermaid(loaded) == render_mermaid(definition)
