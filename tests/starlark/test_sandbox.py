import random
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

from cuebook.journal.limits import Limits
from cuebook.starlark_host import StarlarkError, execute
from cuebook.starlark_host.language import Meter, Thread, compile_program

SMALL = Limits(memory_bytes=1_000_000, steps=10**9)

# Frozen, so that they are not part of what the code under test holds.
FIXTURES = (
    compile_program(
        """
text = "ab, c\\n" * 5000
wide = "é😀" * 2000
data = bytes(text)
items = list(range(2000))
row = tuple(items)
words = [str(n) for n in items]
table = {word: 0 for word in words}
members = set(items)
big = int("7" * 20000)
digits = str(big)
document = json.encode([table, items])
"""
    )
    .run()
    .globals
)


def compiled(body, limits=SMALL):
    source = "def main():\n" + "".join(f"  {line}\n" for line in body.splitlines())
    main = compile_program(source, predeclared=FIXTURES).run(FIXTURES).globals["main"]
    return lambda: Thread(Meter(limits)).call(main)


def assert_stopped_near_the_memory_limit(body, limit):
    run = compiled(body, Limits(memory_bytes=limit, steps=10**9))
    tracemalloc.start()
    try:
        with pytest.raises(StarlarkError, match=f"memory_bytes limit of {limit:,}"):
            run()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5 * limit


ALLOCATIONS = """
text + text; text * 2; text[1:]; wide[::-1]; data + data; data * 2; data[1:]; items + items
items * 2; items[:]; row + row; row * 2; row[1:]; big + 1; big * 3; big // 3; big << 1; -big
big & big; abs(-big); "%s." % text; "%x" % big; "{}.".format(text); "{!r}".format(text)
table | table; members | members; members & members; members - set(); members ^ set()
str(items); repr(text); repr(data); str(data); str(big); bytes(text); int(digits); list(row)
list(range(2000)); tuple(items); set(items); dict(table); dict(**table); sorted(items)
reversed(items); enumerate(items); zip(items, items); list(text.elems()); text.upper()
wide.upper(); text.title(); text.capitalize(); text.strip(); text.rstrip(); text.lstrip("a")
text.replace("a", "x"); text.removeprefix("a"); text.removesuffix("\\n"); text.partition(",")
text.rpartition(","); text.split(","); text.split(); text.rsplit(","); text.rsplit()
text.splitlines(); text.splitlines(True); ",".join(words); table.keys(); table.values()
table.items(); members.union(); members.difference([]); members.intersection(items)
members.symmetric_difference([]); json.encode(table); json.decode(document); json.indent(document)
(lambda *args: args)(*items); (lambda **kwargs: kwargs)(**table); [n for n in items]
"%s%r" % (text, 1); "{0}{0}".format(text); str([text]); items[5:]; words[1:1000]
{n: n for n in items}; {big: 0}; {(True,) + row: 0}; [[], [], [], []]; {"a": {}}; lambda: 0
(text + "x").elems(); (text + "x").upper; time.from_timestamp(0).format(digits[:5000])
"""
EXPRESSIONS = re.split(r"; |\n", ALLOCATIONS.strip())


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_keeping_the_results_of_any_operation_meets_the_memory_limit(expression):
    assert_stopped_near_the_memory_limit(f"kept = [({expression}) for _ in range(100000)]", 200_000)


@pytest.mark.parametrize(
    "body",
    [
        "'a' * 1000000000",
        "[0] * (1 << 62)",
        "'a' * big",
        "list(range(1 << 40))",
        "len(*range(1 << 40))",
        "enumerate(range(1 << 40))",
        "text.replace('', text)",
        "text.join(words)",
        "('%s' * 2000) % ((text,) * 2000)",
        "('{0}' * 2000).format(text)",
        "str([text] * 2000)",
        "print(*[text] * 2000)",
        "json.encode([text] * 2000)",
        "json.indent(document, indent = text)",
        "json.decode('[' + '{},' * 100000 + '0]')",
        "sorted(items, key = lambda n: text + str(n))",
        "x = 'a'\nfor _ in range(99): x += x",
        "x = [0]\nfor _ in range(99): x.extend(x)",
        "x = []\nfor n in range(1 << 40): x.append(n)",
        "x = {}\nfor n in range(1 << 40): x[n] = n",
        "x = {}\nfor n in range(1 << 40): x[n, n] = n",
        "x = {}\nfor n in range(1 << 40): x.setdefault(n, n)",
        "x, s = [], 'a' * 128\nfor n in range(1 << 40): x.append('" + "{0}" * 80 + "'.format(s))",
        "x, n = [], 1 << 255\nfor _ in range(1 << 40): x.append(n * n)",
        "x = set()\nfor n in range(1 << 40): x.add(n)",
        "x = ()\nfor n in range(1 << 40): x = (x,)",
        "[" + "text * 10, " * 50 + "]",
        "text * 10 + (" * 40 + "text" + ")" * 40,
    ],
    ids=lambda body: body[:40],
)
def test_one_huge_value_is_refused_before_it_is_made(body):
    assert_stopped_near_the_memory_limit(body, 500_000)


def test_the_top_levels_globals_count_as_its_memory():
    with pytest.raises(StarlarkError, match="memory_bytes"):
        execute("".join(f"x{n} = 'x' * 100000\n" for n in range(20)), limits=SMALL)


def test_values_that_are_dropped_never_add_up():
    body = "total = 0\nfor n in range(300):\n  total += len('x' * 700000)\nreturn total"
    assert compiled(body)() == 300 * 700_000


def test_a_large_value_counts_once_however_often_it_is_held():
    assert compiled("kept = ['x' * 300000] * 1000\nfor n in range(99): 'y' * 300000")() is None


DOUBLED = "x, y = (0,), (0,)\nfor _ in range(80): x, y = (x, x), (y, y)\n"


@pytest.mark.parametrize(
    "body",
    [
        "for n in range(1 << 60): pass",
        "[0 for n in range(1 << 60) if False]",
        "all(range(1, 1 << 60))",
        *(DOUBLED + use for use in ("x == y", "x < y", "{x: 0}", "str(x)", "json.encode(x)")),
        *(
            f"for _ in range(2000): {use}"
            for use in (
                *("'z' in text", "text.find('z')", "text.count('z')", "hash(text)", "-5 in items"),
                *("items == items", "max(items)", "table == table", "row in table", "big % 7"),
                *("text.isalnum()", "members <= members", "big * big", "items.index(1999)"),
                *("{}.get(text * 2)", "{}.get((row, 1))", "big + big", "big >> 1", "dict(table)"),
            )
        ),
    ],
    ids=lambda body: body[-30:],
)
def test_work_of_any_kind_meets_the_step_limit(body):
    with pytest.raises(StarlarkError, match="steps limit of 50,000"):
        compiled(body, Limits(steps=50_000))()


@pytest.mark.parametrize("use", ["('{{' * 100 + str(n)).format()", "('%%' * 100 + str(n)) % ()"])
def test_the_escapes_in_a_new_template_are_paid_for(use):
    with pytest.raises(StarlarkError, match="steps limit of 50,000"):
        compiled(f"for n in range(1000): {use}", Limits(steps=50_000))()


def test_an_int_cannot_grow_without_bound():
    with pytest.raises(StarlarkError, match="int is too large"):
        compiled("x = 3\nfor _ in range(99): x *= x", Limits())()


@pytest.mark.parametrize("use", ["str(x)", "x == x", "x < x", "{x: 0}", "json.encode(x)"])
def test_a_deep_value_meets_the_nesting_limit(use):
    with pytest.raises(StarlarkError, match="nesting limit of 100"):
        compiled(f"x = ()\nfor _ in range(101): x = (x,)\n{use}")()


def test_deep_json_meets_the_nesting_limit_even_with_a_default():
    assert compiled("return len(json.decode('[' * 100 + ']' * 100))")() == 1
    with pytest.raises(StarlarkError, match="nesting limit"):
        compiled("json.decode('[' * 101 + ']' * 101, None)")()


@pytest.mark.parametrize("wrap", ["[x]", "{0: x}", "(lambda y: lambda: y)(x)", "[x].append"])
def test_a_very_deep_value_can_be_frozen_and_freed(wrap):
    source = f"def nest():\n  x = 0\n  for _ in range(50000): x = {wrap}\n  return x\nx = nest()"
    assert list(execute(source)) == ["nest", "x"]


def test_a_long_chain_of_calls_meets_the_nesting_limit():
    chain = "".join(f"def f{n}(): return f{n + 1}()\n" for n in range(500)) + "def f500(): pass\n"
    assert execute(chain + "r = f400()")["r"] is None
    with pytest.raises(StarlarkError, match="calls are nested too deeply"):
        execute(chain + "f0()")


NESTINGS = {
    "lists": lambda n: "x = " + "[" * n + "]" * n,
    "signs": lambda n: "x = " + "- " * n + "len([])",
    "sums": lambda n: "def f(a): return " + "a + a + (" * n + "a" + ")" * n + "\nf(1)",
    "methods": lambda n: "x = ''" + ".strip()" * n,
    "conditionals": lambda n: "x = " + "0 if 0 else " * n + "0",
    "lambdas": lambda n: "x = " + "lambda: " * (n // 2) + "0",
    "comprehensions": lambda n: "x = " + "[" * (n // 2) + "0" + " for y in [0]]" * (n // 2),
    "blocks": lambda n: (
        "def f():\n" + "".join(f"{' ' * (i + 1)}if 1:\n" for i in range(n))[:-1] + " pass"
    ),
}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_source_may_nest_up_to_the_limit_and_no_further(nest):
    execute(nest(96))
    for depth in (104, 1200):
        with pytest.raises(StarlarkError, match="nesting limit of 100"):
            execute(nest(depth))


def test_the_deepest_loops_allowed_can_all_lock_their_lists():
    loops = "".join(f"{' ' * (n + 1)}for _ in x:\n" for n in range(16))
    source = f"def f(x):\n{loops}{' ' * 17}return x.index(0)\nx = [0]\nx.append(f(x))"
    assert execute(source)["x"] == [0, 0]


def test_long_flat_source_is_not_taken_for_deep():
    branches = "".join(f"  elif n == {n}: return {n}\n" for n in range(1, 1500))
    source = f"def f(n):\n  if n == 0: pass\n{branches}r = f(1499){' + 1' * 3000}"
    assert execute(source)["r"] == 4499


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[0" + " for y in x" * 17 + "]", "loops are nested too deeply"),
        ("[" + "lambda: 0, " * 4000 + "]", "too many inner functions"),
    ],
    ids=["loops", "lambdas"],
)
def test_a_function_that_python_cannot_compile_well_is_refused(body, message):
    with pytest.raises(StarlarkError, match=message):
        execute(f"def f(x): return {body}")


def test_functions_that_are_each_slow_to_compile_add_up():
    names = ", ".join(f"a{n}" for n in range(200))
    functions = [f"def f{n}({names}): return {'lambda: ' * 40}[{names}]\n" for n in range(40)]
    compile_program(functions[0])
    with pytest.raises(StarlarkError, match="too many inner functions"):
        compile_program("".join(functions))


def test_a_file_with_too_much_code_is_refused_where_it_passes_the_bound():
    with pytest.raises(StarlarkError, match="too much code in one file") as caught:
        compile_program("lambda: 0\n" * 100_000)
    assert 35_000 < caught.value.line < 45_000


@pytest.mark.parametrize(("item", "most_bytes_for_each"), [("7", 250), ("[12, 34]", 2000)])
def test_a_table_of_literals_takes_little_memory_to_compile(item, most_bytes_for_each):
    def peak(count):
        tracemalloc.start()
        try:
            compile_program(f"def f(a): return [{f'{item}, ' * count}]")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # which loads the compiler
    assert peak(2000) < 2000 * most_bytes_for_each


def calls_to_compile(source):
    """A measure of the compiler's work that no clock affects."""
    compile_program("")  # which loads the compiler
    events, before = [], sys.getprofile()
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    try:
        compile_program(source)
    finally:
        sys.setprofile(before)
    return events.count("call")


def test_a_call_with_a_misspelt_keyword_is_no_more_work_to_compile():
    define = f"def f({', '.join(f'colour{n} = 0' for n in range(30))}): pass\n"
    right, wrong = (define + f"f({keyword} = 1)\n" * 50 for keyword in ("colour1", "color1"))
    assert calls_to_compile(wrong) < 2 * calls_to_compile(right)


def test_assignments_deep_in_loops_are_no_more_work_to_compile():
    def within(blocks):
        heads = "".join(f"{' ' * depth}{block}:\n" for depth, block in enumerate(blocks, 1))
        return f"def f(a):\n{heads}{' ' * (len(blocks) + 1)}{'b, ' * 2000}b = a"

    deep = within(["for _ in a"] * 16 + ["if a"] * 70)
    assert calls_to_compile(deep) < 4 * calls_to_compile(within([]))


def test_source_past_the_size_limit_is_refused():
    with pytest.raises(StarlarkError, match="102 is over the source_bytes limit of 100"):
        execute("#é" * 34, limits=Limits(source_bytes=100))


@pytest.mark.parametrize(
    "value", ["''", "[]", "{}", "()", "1", "len", "''.join", "(lambda: 0)", "json", "time.second"]
)
def test_no_python_attribute_can_be_reached(value):
    names = ["__class__", "__globals__", "__dict__", "code", "locks", "call", "ns", "real", "sort"]
    assert execute(f"r = [n for n in {names} if hasattr({value}, n)]")["r"] == []


@pytest.mark.parametrize("name", ["__import__", "__builtins__", "open", "eval", "exec", "object"])
def test_no_python_builtin_can_be_named(name):
    with pytest.raises(StarlarkError, match=f"undefined: {name}"):
        execute(name)


@pytest.mark.filterwarnings("error")
def test_mangled_source_raises_only_starlark_errors():
    rng = random.Random(1)
    files = sorted(Path(__file__).with_name("cases").glob("*.star"))
    paragraphs = [p for f in files for p in re.split("---\n|\n\n", f.read_text(encoding="utf-8"))]
    pool = (
        re.findall(r"\w+|\s+|.", "".join(paragraphs)) + ["\0", "\\", "\x0c", "\ud800", "'''"] * 20
    )
    predeclared = {"eq": lambda *_: None, "fails": lambda function, *_: None}
    failures = 0
    for _ in range(600):
        tokens = re.findall(r"\w+|\s+|.", rng.choice(paragraphs))[:200]
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.randrange(3)] = rng.choices(pool, k=rng.randrange(3))
        try:
            execute("".join(tokens), predeclared=predeclared, limits=Limits(steps=20_000))
        except StarlarkError as error:
            failures += bool(error.line and str(error))
    assert 300 < failures < 600
