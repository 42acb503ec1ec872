def classify(n):
    if n < 0:
        return "negative"
    elif n == 0:
        return "zero"
    elif n < 10:
        pass
    else:
        return "large"
eq([classify(n) for n in (-1, 0, 5, 50)], ["negative", "zero", None, "large"])

def odd_until(limit):
    found = []
    for n in range(100):
        if n > limit:
            break
        elif n % 2 == 0:
            continue
        found.append(n)
    return found
eq(odd_until(6), [1, 3, 5])

def unpacks():
    box = [0, 0]
    a, (b, [c, box[1]]) = 1, [2, (3, 4)]
    () = []
    (k,) = {"key": 0}
    return a, b, c, box, k
eq(unpacks(), (1, 2, 3, [0, 4], "key"))

def order_of_evaluation():
    log = []
    def note(tag, value):
        log.append(tag)
        return value
    note("target", {})[note("key", 0)] = note("value", 0)
    note("list", [1])[note("index", 0)] += note("addend", 1)
    note("callee", dict)(note("first", []), k = note("keyword", 0), **note("spread", {}))
    note("a", 1) + note("b", 2) * note("c", 3) - note("d", 4)
    return " ".join(log)
eq(order_of_evaluation(), "value target key list index addend callee first keyword spread a b c d")

def in_place():
    items, entries, pair = [1], {1: 1}, (1,)
    aliases = items, entries, pair
    items += (2,)
    items += items
    entries |= {2: 2}
    pair += (2,)
    return aliases
eq(in_place(), ([1, 2, 1, 2], {1: 1, 2: 2}, (1,)))

def unlocked_after_any_exit():
    items = [1, 2]
    def returns_early():
        for item in items:
            return item
    returns_early()
    for item in items:
        break
    fails(lambda: [1 // 0 for item in items], "division by zero")
    items.append(3)
    return items
eq(unlocked_after_any_exit(), [1, 2, 3])

def still_locked_by_the_outer_loop():
    items = [1]
    for a in items:
        for b in items:
            pass
        items.append(2)
fails(still_locked_by_the_outer_loop, "cannot append to list during iteration")
---
a, b = 1, 2, 3  # error: too many values to unpack \(got 3, want 2\)
---
a, b = "ab"  # error: got string, want iterable \(use .elems\(\)\)
---
def f(d):
    for k in d:
        d[k] = 0  # error: cannot insert into dict during iteration
f({1: 1})
---
json.encode = 1  # error: cannot assign to the .encode field of module
