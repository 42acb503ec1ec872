# Inside a loop, the compiler writes out the usual case of an operation. These are its edges.

def in_loop(x, k):
    for _ in range(1):
        return x[k]

def keys():
    d = {}
    for k in [1, True, 1.0, "a", "a" * 200, 1 << 60, float(1 << 60), (1, 2), (True, 2), None]:
        d[k] = d.get(k, 0) + 1
        eq([k in d, k not in d, d.setdefault(k, 9) == d[k], in_loop(d, k) == d[k]], [True, False, True, True])
    eq(d.values(), [2, 1, 1, 1, 2, 1, 1, 1])
    eq([k for k in d][:2], [1, True])
    for n in [1, True, 1 << 60]:
        eq([d.get((n, 2)), (n, 2) in d], [None, False] if n == 1 << 60 else [1, True])
    for n in range((1 << 60) - 1, (1 << 60) + 1):
        eq(d.get(n), 2 if n == 1 << 60 else None)
        eq([[] in d, d.get(1.5)], [False, None])

keys()
fails(lambda: in_loop({"colour": 1}, "color"), r'key "color" not in dict \(did you mean colour')
fails(lambda: in_loop({1: 1}, True), "key True not in dict")
fails(lambda: in_loop({}, []), "unhashable type: list")
fails(lambda: [{}.get([]) for _ in [0]], "unhashable type: list")
---
# However an unusual key gets into a dict, it comes out as it went in.
def check(add):
    d = {"a": 0}
    add(d)
    eq([[k for k in d], d.keys(), d.items()[1], list(dict(d))], [["a", True], ["a", True], (True, 1), ["a", True]])

def store(d):
    for k in [True]:
        d[k] = 1

def merge(d):
    d |= {True: 1}

[check(add) for add in [store, merge, lambda d: d.setdefault(True, 1), lambda d: d.update([(True, 1)])]]
eq([k for k in {k: 0 for k in [1, True, (True,)]}], [1, True, (True,)])
---
def indices():
    xs, row, text = [10, 20], (1, 2), "ab"
    eq([xs[i] for i in range(-2, 2)], [10, 20, 10, 20])
    eq([xs[i - 1] for i in range(2)], [20, 10])
    eq([xs[i] for i in range(1, -3, -1)], [20, 10, 20, 10])
    eq([(row[i], text[i], xs[-2], {0: 5, 1: 6}[i]) for i in range(2)], [(1, "a", 10, 5), (2, "b", 10, 6)])
    eq([list(range(20))[a:b] for a, b in [(1, 3), (18, 25), (3, 1), (-2, None)]], [[1, 2], [18, 19], [], [18, 19]])

indices()
fails(lambda: [[1][i] for i in range(2)], "index 1 out of range")
fails(lambda: [[1][i] for i in range(0, -3, -1)], "index -2 out of range")
fails(lambda: [[][-1] for _ in [0]], "index -1 out of range")
fails(lambda: [[1, 2][i] for i in [True]], "list index: got bool, want int")
fails(lambda: [True["a"] for _ in [0]], "cannot index a value of type bool")
fails(lambda: [len(x) for x in ["a", 1]], "len: for parameter x: got int")
fails(lambda: [].pop(), "out of range")
---
def missing(order):
    return (order["user"]
        ["name"])  # error: key "name" not in dict

missing({"user": {}})
---
# A loop locks its container until it ends, however it ends.
def changes(change):
    xs, d = [1], {"a": 1}
    for _ in xs:
        for k in d:
            if change == 0: xs.append(1)
            if change == 1: xs[0] = 1
            if change == 2: d[k] = 1
            if change == 3: d.setdefault("b", 1)
            if change == 4: xs.pop()
            if change == 5: d.pop(k)
            if change == 6: d.update(d)
            eq(d.setdefault(k, 2), 1)

[fails(lambda: changes(n), "during iteration") for n in range(7)]
changes(7)

def leave(xs, how):
    for _ in xs:
        for _ in xs:
            for _ in xs:
                if how == "return": return
                if how == "fail": fail("left")
                break

def unlocked():
    xs = [1]
    leave(xs, "return")
    leave(xs, "break")
    fails(lambda: leave(xs, "fail"), "left")
    xs.append(2)
    d = {"a": 1}
    for k, v in d.items():  # which is a copy
        d[k + k] = v
    eq(d, {"a": 1, "aa": 1})

unlocked()
---
def through_another_name():
    xs = sorted([1])
    ys = xs
    for _ in xs:
        ys.append(1)  # error: cannot append to list during iteration

through_another_name()
---
# What is known of a variable holds only until it may have been bound again.
def rebound(flag):
    x = 1
    if flag:
        x = "a"
    seen, y = [x + x], 1
    for _ in range(2):
        seen.append(y * 2)
        y = [0]
    z = 1
    for z in []:
        pass
    later = lambda: z * 2
    z = [1]
    seen += [later(), [n * 2 for n in range(1) for _ in range(2) for n in [n * 2, "b"][1:]]]
    for i in range(1):
        i, j = "c", i
        seen.append(i * 2 + str(j + 1))
    return seen

eq(rebound(True), ["aa", 2, [0, 0], [1, 1], ["bb", "bb"], "cc1"])
eq(rebound(False)[0], 2)
---
def bound_later_in_the_loop():
    x = 1
    for _ in range(2):
        x + 1  # error: unknown binary op: bool \+ int
        x = True

bound_later_in_the_loop()
---
def bound_in_a_later_clause():
    return [0 for n in range(1) for _ in range(2) if n + 1 for n in [True]]  # error: bool \+ int

bound_in_a_later_clause()
---
def bound_in_one_branch(flag):
    x = True
    if flag:
        x = 1
    return x + 1  # error: unknown binary op: bool \+ int

bound_in_one_branch(False)
---
def unassigned_comes_first():
    for _ in range(2):
        d[fail("too late")]  # error: local variable d referenced before assignment
        d = {}

unassigned_comes_first()
---
def numbers():
    nan = float("nan") * 1.0
    for i in range(2, 3):
        eq([-i, i << 60, -i >> 1, i * 0.5, 5.0 / i, -7 % i, -7 // i], [-2, 1 << 61, -1, 1.0, 2.5, 1, -4])
        eq([nan == nan, nan > i, 1.5 < nan, i == 2.0], [True, True, True, True])
    for x in [1 << 256, (1 << 256) - 1, (1 << 30) - 1, -(1 << 30)]:
        eq(x * x // x - x, 0)

numbers()
fails(lambda: [1 // i for i in range(2)], "division by zero")
fails(lambda: [1 % (i - 1) for i in range(2)], "modulo by zero")
fails(lambda: [1.5 / i for i in range(2)], "division by zero")
fails(lambda: [1 << i for i in range(-1, 0)], "negative shift count")
fails(lambda: [x * 0.5 for x in [(1 << 511) * (1 << 511) * 4]], "int too large to convert")
eq([x in ("a", "b") for x in ["a", "c", b"a", [], None]], [True, False, False, False, False])
eq([[x < "b", x >= "b"] for x in ["a", "b" * 200]], [[True, False], [False, True]])
eq([sorted([2, 1.0, 1], reverse = True), max([1, 2.0, 2]), min("b", "a", "c")], [[2, 1.0, 1], 2.0, "a"])
eq([sorted([float("nan"), 1]), max(1, float("nan"), 2)], [[1, float("nan")], float("nan")])
fails(lambda: max(1, 2, True), "unsupported comparison")
eq([int("007"), int("9" * 19), "a=b=c".split("=", 1), " a b ".split(None, 1)], [7, 9999999999999999999, ["a", "b=c"], ["a", "b "]])
fails(lambda: int("٣"), "invalid literal")
fails(lambda: "a".index("b"), "substring not found")
eq(["\x1ca ".strip(), "\u00a0a ".strip()], ["\x1ca", "a"])
---
# A template that the compiler can see gives the same text as one that it cannot.
def texts(x):
    return ["%s" % (x,), "%r" % (x,), "{}".format(x), "{k!r}".format(k = x)]

def hidden(x, templates):
    return [templates[0] % (x,), templates[1] % (x,), templates[2].format(x), templates[3].format(k = x)]

def compare():
    for x in ["", "a", 'é"\n', "a" * 129, -1, 1 << 70, True, None, 0.5, 1e6, float("nan"), (1,), [1, "a"], {"a": [1]}]:
        eq(texts(x), [str(x), repr(x)] * 2)
        eq(hidden(x, ["%s", "%r", "{}", "{k!r}"]), texts(x))
    for i in range(-1, 0):
        eq(["%d%%%x" % (i, 255), "%d" % 2.5, "%f" % i, "{{{1}{0}}}".format(i, "a"), "%s" % (i,)], ["-1%ff", "2", "-1.000000", "{a-1}", "-1"])
    row = (1, 2)
    eq(["%s%s" % row, "%(a)s" % {"a": 1}, "{}{k}".format(1, 2, k = 3), "" % ()], ["12", "1", "13", ""])
    eq([repr([1, "a", None]), str({"a": 1.5, 2: True}), repr({True: ""})], ['[1, "a", None]', '{"a": 1.5, 2: True}', '{True: ""}'])

compare()
fails(lambda: "%d" % True, "requires a number, not bool")
fails(lambda: "%s" % (1, 2), "too many arguments")
fails(lambda: [("%s" % x) for x in [(1, 2)]], "too many arguments")
fails(lambda: "%d %" % "a", "requires a number")
fails(lambda: "{k}".format(1), "keyword k not found")
fails(lambda: "{}".format(k = 1), "index 0 out of range")
---
# Calls bind alike whether or not the compiler knows the function.
def f(a, b = 2, *, c, d = 4):
    return [a, b, c, d]

def known():
    return [f(1, c = 3), f(d = 0, c = 3, a = 1), f(1, 0, c = 3)]

def unknown(g):
    return [g(1, c = 3), g(d = 0, c = 3, a = 1), g(1, 0, c = 3)]

eq(known(), [[1, 2, 3, 4], [1, 2, 3, 0], [1, 0, 3, 4]])
eq(unknown(f), known())
eq(unknown(lambda *args, **kwargs: kwargs)[1], {"d": 0, "c": 3, "a": 1})
eq((lambda g: g([1, 2], reverse = True))(sorted), [2, 1])
fails(lambda: f(1), r"missing 1 argument \(c\)")
fails(lambda: f(1, 2, 3), "accepts at most 2 positional arguments")
fails(lambda: f(1, a = 1, c = 3), "multiple values for parameter a")
fails(lambda: f(1, c = 3, thread = 0), "unexpected keyword argument thread")
fails(lambda: unknown(7), "invalid call of non-function")
fails(lambda: "a".replace(1, "b"), "replace: for parameter old: got int, want string")
fails(lambda: [[].append(x = 1) for _ in [0]], "unexpected keyword argument x")
fails(lambda: (7).strip(), "int has no .strip field or method")
