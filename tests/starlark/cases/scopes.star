def counter():
    count = [0]
    def step():
        count[0] += 1
        return count[0]
    return step
step = counter()
eq([step(), step(), counter()()], [1, 2, 1])

def uses_a_later_global():
    return later
later = "bound by now"
eq(uses_a_later_global(), "bound by now")

x = [1, 2]
eq([x for x in x], [1, 2])
eq(x, [1, 2])
eq([f() for f in [lambda: i for i in range(3)]], [2, 2, 2])
eq([(a, b) for a in range(3) if a for b in range(a)], [(1, 0), (2, 0), (2, 1)])
eq({k: v for k, v in [("a", 1), ("a", 2)]}, {"a": 2})

def shadows(range, len):
    return [i + len("") for i in range(1)]
eq(shadows(lambda n: ["a"], lambda s: "b"), ["ab"])

def rebinds_its_counter():
    for i in range(1):
        i = True
        return i + 1
fails(rebinds_its_counter, r"bool \+ int")
---
def f():
    return undefined_name  # error: undefined: undefined_name
fail("nothing runs")
---
x = 1
x = 2  # error: cannot reassign global x, bound on line \d+
---
x = []
x += [1]  # error: cannot reassign global x
---
x = len  # error: global variable len referenced before assignment
len = 1
---
x = 1
def f():
    y = x  # error: local variable x referenced before assignment
    x = 2
f()
---
def f():
    def g():
        return x  # error: local variable x referenced before assignment
    g()
    x = 1
f()
---
REGISTRY = {}
for name, cents in [("tea", 250), ("skip", 0), ("cake", 400), ("stop", 0), ("late", 1)]:
    if name == "skip":
        continue
    elif name == "stop":
        break
    def price(count, cents = cents):
        return count * cents
    REGISTRY[name] = price
eq({name: price(2) for name, price in REGISTRY.items()}, {"tea": 500, "cake": 800})
eq(name, "stop")
if len(REGISTRY) > 1:
    several = True
eq(several, True)
---
if False:
    x = 1
x  # error: global variable x referenced before assignment
---
if True:
    x = 1
else:
    x = 2  # error: cannot reassign global x
---
total = 0
for n in [1]:
    total += n  # error: cannot reassign global total
---
items = [1]
for n in items:
    items.append(n)  # error: during iteration
---
if True:
    load("m", "x")  # error: within an if or for statement
---
for n in [1]:
    return  # error: not within a function
---
return 1  # error: not within a function
---
def f():
    for x in []:
        def g():
            break  # error: not within a loop
---
def f():
    load("m", "x")  # error: within a function
