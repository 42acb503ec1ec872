def every_kind(a, b = 2, *rest, c, d = 4, **more):
    return a, b, rest, c, d, more
eq(every_kind(1, c = 3), (1, 2, (), 3, 4, {}))
eq(every_kind(1, 5, 6, c = 3, z = 0, *[7], **{"d": 8}), (1, 5, (6, 7), 3, 8, {"z": 0}))
eq(every_kind(c = 3, a = 1, rest = 0), (1, 2, (), 3, 4, {"rest": 0}))
fails(lambda: every_kind(), r"every_kind: missing 2 arguments \(a, c\)")
fails(lambda: every_kind(1, a = 1), "multiple values for parameter a")
fails(lambda: every_kind(1, c = 1, **{"c": 2}), "multiple values for keyword argument c")
fails(lambda: every_kind(**{1: 2}), "keywords must be strings")
fails(lambda: every_kind(*1), r"after \*: got int, want iterable")
fails(lambda: every_kind(**[]), "got list, want dict")

def keyword_only(a, *, timeout = 1):
    return a, timeout
fails(lambda: keyword_only(1, 2), r"accepts 1 positional argument \(2 given\)")
fails(lambda: keyword_only(1, timeuot = 2), r"did you mean timeout\?")

def remembers(item, seen = []):
    seen.append(item)
    return seen
eq([list(remembers(1)), remembers(2), remembers(3, [])], [[1], [1, 2], [3]])

eq(str(remembers), "<function remembers>")
eq(repr(len), "<built-in function len>")
eq(repr([].pop), "<built-in method pop of list value>")
eq([type(remembers), type(len)], ["function", "builtin_function_or_method"])
eq({remembers: 1}[remembers], 1)
eq(dict(thread = 1, self = 2, pairs = 3), {"thread": 1, "self": 2, "pairs": 3})
fails(lambda: 1(), r"invalid call of non-function \(int\)")
fails(lambda: "a".split(sep = ","), "give it by position")
fails(lambda: "a".split(1), "split: for parameter sep: got int, want string or None")
fails(lambda: list(1), "list: for parameter x: got int, want iterable")
---
def even(n):
    return n == 0 or odd(n - 1)
def odd(n):
    return n != 0 and even(n - 1)
eq(even(1), False)
fails(lambda: even(2), "function even called recursively")
---
def f(x):
    return sorted([1], key = f)
fails(lambda: f(0), "function f called recursively")
---
def countdown(n):
    return n and countdown(n - 1)  # error: function countdown called recursively
countdown(1)
---
fail("stop", 1, [None], sep = "; ")  # error: fail: stop; 1; \[None\]
---
# One call in the text serves every kind of callee, each time with that function's own defaults.
def adder(step):
    return lambda a, b = step, *, c = 0: (a, b, c)
callees = [adder(1), adder(2), lambda c, a: (a, c), lambda **named: named, dict]
eq([f(c = 3, a = 4) for f in callees], [(4, 1, 3), (4, 2, 3), (4, 3)] + [{"c": 3, "a": 4}] * 2)
eq([f([1]) for f in (len, lambda x: x, lambda x, y = 2: y, lambda *x: x)], [1, [1], 2, ([1],)])
fails(lambda: [f(1) for f in [1]], "non-function")
---
# Words that mean something to Python are keywords like any other.
eq(dict(thread = 1, self = 2, None = 3), {"thread": 1, "self": 2, "None": 3})
eq(dict(__debug__ = 1), {"__debug__": 1})
eq("{template}{thread}".format(template = 1, thread = True), "1True")
eq([module.decode(default = 1, x = "?") for module in [json]], [1])
eq(sorted(reverse = True, iterable = [1, 2]), [2, 1])
fails(lambda: sorted([1], reverse = 1), "for parameter reverse: got int, want bool")
fails(lambda: sorted([1], revers = True), "did you mean reverse")
---
def leaves_a_long_loop_early():
    items = list(range(20))
    for item in items:
        fails(lambda: items.append(0), "during iteration")
        break
    items.append(20)
    return len(items)
eq(leaves_a_long_loop_early(), 21)
