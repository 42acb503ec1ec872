from datetime import UTC, datetime, timedelta

import pytest

from cuebook.journal.errors import CuebookError
from cuebook.journal.values import Sensitive
from cuebook.starlark_host import StarlarkError, execute


def failure(source, **options):
    with pytest.raises(StarlarkError) as caught:
        execute(source, filename="job.star", **options)
    return caught.value


def test_globals_come_back_as_plain_python_values():
    found = execute(
        "a = [1, (2.5, None), {'k': set([b'x'])}]\nd = 90 * time.second\nt = time.from_timestamp(0)"
    )
    assert found == {
        "a": [1, (2.5, None), {"k": {b"x"}}],
        "d": timedelta(seconds=90),
        "t": datetime(1970, 1, 1, tzinfo=UTC),
    }
    assert [type(found["a"]), type(found["a"][2])] == [list, dict]


def test_a_global_in_a_branch_that_is_not_taken_is_left_out():
    assert execute("if False:\n  a = 1\nelse:\n  b = 2") == {"b": 2}


def test_a_dict_that_python_would_merge_loses_no_key():
    assert len(execute("d = {1: 'int', True: 'bool'}")["d"]) == 2


def test_a_value_that_contains_itself_comes_back_containing_itself():
    loop = execute("loop = []\nloop.append(loop)")["loop"]
    assert loop[0] is loop


def test_predeclared_values_are_copied_in():
    config = {"items": [1]}
    found = execute("config['items'].append(2)\nseen = config", predeclared={"config": config})
    assert (found, config) == ({"seen": {"items": [1, 2]}}, {"items": [1]})


def test_a_python_callable_can_call_the_function_that_it_is_passed():
    def apply(function, items, *, scale):
        assert type(items) is list
        return [function(item, by=scale) for item in items]

    source = "r = apply(lambda x, by: [x * by], [1, 2], scale = 3) + [type(apply)]"
    found = execute(source, predeclared={"apply": apply})
    assert found["r"] == [[3], [6], "builtin_function_or_method"]


def test_recursion_through_python_is_noticed():
    error = failure("def f(): apply(f)\nf()", predeclared={"apply": lambda function: function()})
    assert error.message == "function f called recursively"


def test_a_function_can_be_called_afterwards_but_its_globals_are_frozen():
    found = execute("seen = []\ndef double(x): return 2 * x\ndef note(x): seen.append(x)")
    assert found["double"]([1]) == [1, 1]
    with pytest.raises(StarlarkError, match="cannot append to frozen list"):
        found["note"](1)


def test_an_exception_from_python_fails_the_script_at_the_call():
    def broken():
        raise OSError("disk on fire")

    error = failure("\nbroken()", predeclared={"broken": broken})
    assert (error.message, error.line) == ("broken: disk on fire", 2)
    assert isinstance(error.__cause__, OSError)


def test_a_python_object_cannot_get_in():
    assert "no type for a Python object" in failure("leak()", predeclared={"leak": object}).message


def test_print_goes_to_stderr(capsys):
    execute("print('a', 1, [b'x'], b'y', sep = '|')")
    assert capsys.readouterr() == ("", 'a|1|[b"x"]|y\n')


def test_an_error_gives_place_source_line_and_call_stack():
    error = failure(
        "def inner(x):\n    return [10 // n for n in x]\n\ndef outer():\n    inner([1, 0])\nouter()"
    )
    assert isinstance(error, CuebookError)
    assert (error.filename, error.line, error.column) == ("job.star", 2, 16)
    assert str(error).splitlines() == [
        "job.star:2:16: division by zero",
        "    return [10 // n for n in x]",
        "               ^",
        "Call stack, outermost first:",
        "  job.star:6:6: in <toplevel>",
        "  job.star:5:10: in outer",
        "  job.star:2:16: in inner",
    ]


@pytest.mark.parametrize(
    ("source", "suggestion"),
    [
        ("def f(total): return totl", "total"),
        ("x = true", "True"),
        ("x = 'a'.startwith('a')", "startswith"),
        ("x = time.seconds", "second"),
        ("x = sorted([], revrse = True)", "reverse"),
    ],
)
def test_a_misspelling_gets_a_suggestion(source, suggestion):
    assert failure(source).message.endswith(f"(did you mean {suggestion}?)")


def test_an_error_shows_no_control_characters_and_only_part_of_a_long_line():
    error = failure(f"x = ['{'a' * 5000}\x1b[2J', nope]")
    assert "nope" in str(error).splitlines()[1]
    assert "\x1b" not in str(error)
    assert len(str(error)) < 500


CLEAN = 'text = """é\n😀"""  # ü\ndef f():\n    return "é" + \\\n        text + ("é" + 1)\n'


@pytest.mark.parametrize("as_bytes", [False, True])
@pytest.mark.parametrize("saved", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n")])
def test_a_file_runs_the_same_however_it_was_saved(saved, as_bytes):
    found = execute(saved.encode() if as_bytes else saved)
    assert found["text"] == "é\n😀"
    with pytest.raises(StarlarkError) as caught:
        found["f"]()
    assert (caught.value.line, caught.value.column) == (5, 21)


def test_source_that_is_not_utf8_is_refused_with_its_place():
    error = failure(b"x = 1\ny = 'caf\xe9'")
    assert (error.message, error.line, error.column) == ("the source is not UTF-8 text", 2, 9)


def test_a_sensitive_string_can_be_joined_but_prints_as_a_placeholder():
    source = "header = 'Bearer ' + token + '!'\nshown = [str(header), type(token), token == None]"
    found = execute(source, predeclared={"token": Sensitive("hunter2")})
    assert found["header"].reveal() == "Bearer hunter2!"
    assert found["shown"] == ["<sensitive>", "sensitive_string", False]


@pytest.mark.parametrize(
    "use",
    [
        "'%s' % token",
        "'%r' % [token]",
        "'{}'.format({'k': token})",
        "''.join([token])",
        "json.encode({'k': token})",
        "token[0]",
        "token[:1]",
        "len(token)",
        "token.upper()",
        "token * 2",
        "token < 'a'",
        "token == token + ''",
        "'a' in token",
        "token in {}",
        "{token: 1}",
        "bytes(token)",
        "'a'.replace('a', token)",
    ],
)
def test_any_other_use_of_a_sensitive_string_is_an_error_that_suggests_plus(use):
    error = failure(use, predeclared={"token": Sensitive("hunter2")})
    assert "joined with +" in error.message
    assert "hunter2" not in str(error)
