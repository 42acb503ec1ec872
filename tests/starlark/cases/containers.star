a, b = set([3, 1, 2]), set([2, 4, 3])
eq([a | b, a & b, a - b, a ^ b], [set([3, 1, 2, 4]), set([3, 2]), set([1]), set([1, 4])])
eq([a.union([5], (6,)), a.intersection([2]), a.difference([2])], [set([3, 1, 2, 5, 6]), set([2]), set([3, 1])])
eq(a.symmetric_difference([2, 7, 7]), set([3, 1, 7]))
eq([a == set([1, 2, 3]), a <= a, a < a, a < b, a > b, a > set([1]), a >= b], [True, True, False, False, False, True, False])
eq([a.issubset(range(5)), a.issuperset([1, 9])], [True, False])
eq(list(set([1, True, 1.0])), [1, True])
fails(lambda: a | [1], r"unknown binary op: set \| list")
fails(lambda: set([[]]), "unhashable type: list")
fails(lambda: a.remove(9), "9 not in set")
fails(lambda: [a.add(9) for _ in a], "cannot insert into set during iteration")
fails(lambda: a.update([], 1), "update: for parameter 2: got int, want iterable")

a.add(0)
a.update([8], {9: None})
a.discard(7)
a.remove(1)
eq([a.pop(), a], [3, set([2, 0, 8, 9])])
a.clear()
fails(a.pop, "empty set")
---
d = {"b": 1, "a": 2}
eq(d | {"b": 3, "c": 4}, {"b": 3, "a": 2, "c": 4})
eq(d == {"a": 2, "b": 1}, True)
eq([d.popitem(), d.setdefault("z"), d.pop("q", 0), d], [("b", 1), None, 0, {"a": 2, "z": None}])
fails(lambda: {"colour": 1}["color"], r'key "color" not in dict \(did you mean colour\?\)')
fails(lambda: {1: 0, 1.0: 0}, "duplicate key: 1.0")
fails(lambda: dict([(1, 2, 3)]), "too many values")

queue = {n: -n for n in range(3000)}
eq([queue.popitem() for _ in range(2998)][-1], (2997, -2997))
eq(queue, {2998: -2998, 2999: -2999})
---
loop = [1]
loop.append({"self": loop})
eq(str(loop), '[1, {"self": [...]}]')
fails(lambda: loop == loop, "contain themselves")
fails(lambda: [1][1], "index 1 out of range for a list of length 1")
fails(lambda: [1][True], "list index: got bool, want int")
eq([range(10)[::-3], len(range(1 << 40)), range(0) == range(5, 5)], [range(9, -1, -3), 1 << 40, True])
---
# Equal keys keep their order, whether or not Python can do the comparing, and in long lists.
pairs = [(n * 7919 % 10, n) for n in range(20000)]
expected = [(k, n) for k in range(10) for j, n in pairs if j == k]
eq(sorted(pairs, key = lambda p: p[0]), expected)
eq(sorted(pairs[:50], key = lambda p: [p[0]]), [p for p in expected if p[1] < 50])
eq(sorted([(0, "a"), (1, "b"), (0, "c")], key = lambda p: p[0], reverse = True), [(1, "b"), (0, "a"), (0, "c")])
eq([max(pairs), min(pairs, key = lambda p: -p[0]), max(1, 1.0)], [expected[-1], (9, 1), 1])
fails(lambda: sorted([1, True]), "unsupported comparison")
fails(lambda: sorted(pairs, key = pairs.append), "during iteration")
