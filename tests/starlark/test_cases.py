"""The language, tested in the language.

Each file in `cases/` is split at `---` into programs. A program must run to its end, unless a line
ends in `# error: PATTERN`: then it must fail on that line. `eq` compares by `repr`, so that types
and order count, and `fails` calls a function that must fail.
"""

import re
from pathlib import Path

import pytest

from cuebook.starlark_host import StarlarkError, execute

EQ = "def eq(got, want): repr(got) == repr(want) or fail('got %r, want %r' % (got, want))"


def programs():
    for path in sorted(Path(__file__).with_name("cases").glob("*.star")):
        lines_before = 0
        for text in path.read_text(encoding="utf-8").split("---\n"):
            source = "\n" * lines_before + text
            yield pytest.param(path.name, source, id=f"{path.stem}:{lines_before + 1}")
            lines_before += text.count("\n") + 1


def fails(function, pattern):
    with pytest.raises(StarlarkError) as caught:
        function()
    assert re.search(pattern, caught.value.message), caught.value.message


PREDECLARED = {"eq": execute(EQ)["eq"], "fails": fails}


@pytest.mark.parametrize(("filename", "source"), list(programs()))
def test_program_behaves_as_its_comments_say(filename, source):
    expected = re.search("# error: (.*)", source)
    if expected is None:
        execute(source, filename=filename, predeclared=PREDECLARED)
        return
    with pytest.raises(StarlarkError) as caught:
        execute(source, filename=filename, predeclared=PREDECLARED)
    assert re.search(expected[1], caught.value.message), caught.value.message
    assert caught.value.line == source.count("\n", 0, expected.start()) + 1
