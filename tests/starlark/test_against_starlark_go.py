"""Seeded random programs must give the same `repr` as in starlark-go, or fail in both.

The oracle has no `json`, `math` or `time`, and of the set operations only `|`, `&` and `^`. The
programs stay clear of the differences that docs/starlark.md lists.
"""

import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from cuebook.starlark_host import StarlarkError, execute

INTS = ["0", "1", "-1", "2", "3", "-7", "255"]
LARGE = ["(1 << 53) + 1", "1 << 60", "-(1 << 64)", "(1 << 500) * (1 << 500) * (1 << 99)"]
FLOATS = ["0.0", "-0.0", "1.0", "2.5", "-3.0", "1e308", "5e-324", "9007199254740992.0"]
FLOATS += ["float('nan')", "float('inf')", "float('-inf')", "float(1 << 60)"]
NUMBERS = [*INTS, *LARGE, *FLOATS, "True", "False"]
STRINGS = ["''", "'a'", "'ab a'", "' a  b\\n'", "'aaa'", "'Ab cD1'", "'12'", "'-0x1f'", "'1e3'"]
LISTS = ["[]", "[1, 2, 1]", "['b', 'a']", "[(1, 2)]", "[[1], [0]]", "[True, 1, 1.0]"]
DICTS = ["{'a': 1}", "{1: 2, True: 3}", "{(1,): None, 2.5: []}"]
OTHERS = ["None", "b''", "b'a\\xff'", "()", "(1,)", "('a', 'b')", "range(3)", "'ab'.elems()", "len"]
VALUES = [*INTS, *FLOATS[:5], "True", *STRINGS, *LISTS, *DICTS, *OTHERS]
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "&", "|", "^"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
BUILTINS = ["abs", "all", "any", "bool", "bytes", "chr", "dict", "enumerate", "float", "hash"]
BUILTINS += ["int", "len", "list", "max", "min", "ord", "range", "repr", "reversed", "set"]
BUILTINS += ["sorted", "str", "tuple", "type", "zip"]
METHODS = execute("of = [dir(''), dir([]), dir({})]")["of"]


def arguments(rng, values):
    return ", ".join(rng.choices(values, k=rng.choice([0, 1, 1, 1, 2, 2, 3])))


def arithmetic(rng):
    a, b, c = rng.choices(NUMBERS, k=3)
    first, second = rng.choice(ARITHMETIC + COMPARISONS), rng.choice(ARITHMETIC)
    return f"a, b = {a}, {b}\n  r = a {first} b {second} ({c})"


def arithmetic_in_a_loop(rng):
    a, b, c = rng.choices([*NUMBERS, *FLOATS], k=3)
    left, right = rng.choice([("a", "b"), ("a", f"({c})"), (f"({c})", "b"), ("a", "i"), ("i", "b")])
    symbol = rng.choice(ARITHMETIC[:6] + COMPARISONS)
    return f"a, b = {a}, {b}\n  for i in range({rng.randrange(1, 3)}): r = {left} {symbol} {right}"


def elements_in_a_loop(rng):
    container = rng.choice([*LISTS, *DICTS, *DICTS, "(1, 2)", "([3], 4)", "'ab'", "None"])
    key = rng.choice(["i", "i", "0", "-1", "2", "'a'", "'a'", "'z'", "True"])
    uses = [f"r = x[{key}]", f"x[{key}] = i", f"x[{key}] += 1", f"r, x[{key}] = 1, 2", "r, _ = x"]
    lock = rng.choice(["[0]", "[0]", "x"])
    loops = f"for _ in {lock}:\n    for i in range({rng.randrange(-1, 2)}, 2)"
    return f"x, r = {container}, 0\n  {loops}: {rng.choice(uses)}\n  r = r, x"


def float_text(rng):
    (number,) = struct.unpack("d", rng.randbytes(8))
    number = rng.choice([number, round(rng.uniform(-9, 9), 3) * 10.0 ** rng.randrange(-8, 23)])
    uses = "x, '%s' % x, '{}'.format(x), '%g %e %f %d' % (x, x, x, x)"
    return f"x = float('{number}')\n  r = {uses}"


def keys_and_order(rng):
    items = ", ".join(rng.choices(NUMBERS[: rng.choice([-2, None])], k=rng.randrange(12)))
    use = rng.choice(["{k: 0 for k in x}", "set([(k,) for k in x])", "sorted(x)", "max(x), min(x)"])
    return f"x = [{items}]\n  r = {use}"


def operator(rng):
    symbol = rng.choice([*ARITHMETIC, *COMPARISONS, "in", "not in", "and", "or"])
    left = rng.choice([value for value in VALUES if symbol != "%" or value[0] != "'"])
    return f"r = ({left}) {symbol} ({rng.choice([v for v in VALUES if 'range' not in v])})"


def set_operator(rng):
    a, b = (rng.sample(range(6), rng.randrange(5)) for _ in range(2))
    return f"a, b = set({a}), set({b})\n  r = a | b, sorted(a & b), a ^ b, a == b, 1 in a"


def indexing(rng):
    bounds = rng.choices([*INTS, "", "", "None"], k=rng.choice([1, 2, 3]))
    sequence = rng.choice([*STRINGS, *LISTS, "b'abcd'", "(1, 2, 3, 4)", "None"])
    return f"r = {sequence}[{':'.join(bounds)}]"


def builtin_call(rng):
    return f"r = {rng.choice(BUILTINS)}({arguments(rng, VALUES)})"


def method_call(rng):
    receivers, names = rng.choice([*zip([STRINGS, LISTS, DICTS], METHODS, strict=True)])
    values = rng.choice([VALUES, STRINGS, [*STRINGS, *INTS, "None"]])
    return f"x = {rng.choice(receivers)}\n  r = x.{rng.choice(names)}({arguments(rng, values)}), x"


def formatting(rng):
    values = arguments(rng, [value for value in VALUES if value not in DICTS])
    if rng.random() < 0.5:
        pieces = ["%s", "%s", "%r", "%d", "%x", "%o", "%c", "%e", "%f", "%%", "-"]
        return f"r = {''.join(rng.choices(pieces, k=rng.randrange(3)))!r} % ({values})"
    pieces = ["{}", "{}", "{0}", "{1}", "{k}", "{!r}", "{{", "}}", "{", "}", "{0:}", "-"]
    template = "".join(rng.choices(pieces, k=rng.randrange(4)))
    return f"r = {template!r}.format({values}{', ' * bool(values)}k = 1)"


def binding(rng):
    parameters = [p for p in ["a", "b = 2", "*c", "d", "e = 5", "**f"] if rng.random() < 0.6]
    names = ", ".join(p.strip("*")[0] for p in parameters)
    given = ["1", "2", "3", "a = 4", "d = 5", "z = 6", "*[7]", "**{'b': 8}"]
    call = ", ".join(argument for argument in given if rng.random() < 0.35)
    return f"def g({', '.join(parameters)}): return [{names}]\n  for _ in 0, 1: r = g({call})"


def syntax(rng):
    words = [*"12xx()[],-:<*~", "not", "in", "if", "else", "for", "lambda", "and", "=="]
    valid = [
        "[ x for x in x if x ]",
        "1 if not x else - 2",
        "( lambda : x [ : 1 ] ) ( )",
        "1 < 2 , x",
    ]
    tokens = rng.choice(valid).split()
    at = rng.randrange(len(tokens))
    tokens[at : at + rng.randrange(2)] = rng.choices(words, k=rng.randrange(2))
    return f"x = [1]\n  r = {' '.join(tokens)}"


def outcome(source):
    try:
        return execute(source)["main"]()
    except StarlarkError:
        return None


@pytest.mark.parametrize(
    "generate",
    [
        *(arithmetic, float_text, keys_and_order, operator, set_operator, indexing),
        *(builtin_call, method_call, formatting, binding, syntax),
        *(arithmetic_in_a_loop, elements_in_a_loop),
    ],
)
def test_results_agree_with_starlark_go(generate):
    rng = random.Random(generate.__name__)
    sources = [f"def main():\n  {generate(rng)}\n  return repr(r)\n" for _ in range(200)]
    oracle = [sys.executable, str(Path(__file__).with_name("oracle.py"))]
    expected = json.loads(subprocess.check_output(oracle, input=json.dumps(sources), text=True))
    assert sum(result is not None for result in expected) > 10
    pairs = zip(sources, expected, strict=True)
    assert [(s, want, got) for s, want in pairs if (got := outcome(s)) != want] == []
