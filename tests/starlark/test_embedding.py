import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from greenlet import getcurrent, greenlet

from cuebook.journal import codec
from cuebook.journal.errors import EncodingError
from cuebook.journal.limits import Limits
from cuebook.journal.values import Channel, Sensitive
from cuebook.starlark_host.language import (
    Callable,
    HostValue,
    Meter,
    SensitiveString,
    StarlarkError,
    Thread,
    Value,
    attribute,
    builtin,
    compile_program,
    decode_value,
    encode_value,
    method,
    new_list,
    starlark_dialect,
    to_repr,
)


@builtin
def park(thread: Thread) -> None:
    getcurrent().parent.switch()


class Inbox(HostValue):
    type_name = "inbox"

    def __init__(self, name):
        self._name = name

    @attribute
    def name(self):
        return self._name

    @method
    def subscribe(self, thread: Thread, handler: Callable, *, times: int = 1) -> Value:
        return new_list(thread.call(handler, [self._name]) for _ in range(times))

    def binary(self, meter, operator, other, reflected):
        return Inbox(f"{self._name}/{other}") if operator == "/" else NotImplemented

    def stored(self):
        return Channel(self._name)


def module_of(source, loader=None):
    return compile_program(source, "flow.star", ["park"]).run({"park": park}, loader)


def evaluate(expression, **values):
    main = module_of(f"def main({', '.join(values)}): return {expression}").globals["main"]
    return Thread(Meter()).call(main, kwargs=values)


_runners = weakref.WeakSet()


@pytest.fixture(autouse=True)
def unwind_what_is_left_parked():
    """As a host must: Python 3.15's collector clears a parked greenlet before unwinding it."""
    gc.disable()
    yield
    for runner in list(_runners):
        runner.throw()
    gc.enable()


def parked(function, *args, meter=None):
    thread = Thread(meter or Meter())
    runner = greenlet(lambda: thread.call(function, args))
    _runners.add(runner)
    runner.switch()
    return thread, runner


def test_loads_are_listed_without_running_anything():
    program = compile_program('fail("no")\nload("module:shop", "pay", undo = "refund-all")')
    (load,) = program.loads
    assert (load.module, load.names, load.place.line) == ("module:shop", ("pay", "refund-all"), 2)


def test_a_loaded_function_sees_its_own_globals_and_is_not_exported():
    library = module_of("rate = 2\ndef scale(x): return rate * x")
    source = 'load("lib", times = "scale")\nrate = 100\nr = times(3)'
    assert module_of(source, {"lib": library.globals}.get).globals == {"rate": 100, "r": 6}


def test_loading_a_missing_name_suggests_one():
    with pytest.raises(StarlarkError, match=r"lib has no chrage \(did you mean charge\?\)"):
        module_of('load("lib", "chrage")', lambda _: {"charge": None})


def test_only_a_files_own_top_level_defs_count_as_defined_by_it():
    library = module_of("def loaded(): pass")
    module = module_of(
        'load("lib", other = "loaded")\n'
        "def top():\n  def nested(): pass\n  return nested\n"
        "nested, anonymous, loaded = top(), lambda: 1, other",
        lambda _: library.globals,
    )
    assert [name for name, value in module.globals.items() if module.defines(value)] == ["top"]


def test_arguments_can_be_checked_without_a_call():
    main = module_of("def main(w, order): fail('ran')").globals["main"]
    main.check_arguments([None], {"order": 1})
    with pytest.raises(StarlarkError, match=r"main: missing 1 argument \(order\)"):
        main.check_arguments([None], {})


@pytest.mark.parametrize(
    "mutator",
    [
        "lambda: box[0]['k'].append(1)",
        "lambda x = {}: x.update(a = 1)",
        "(lambda captured: lambda: captured.add(1))(set())",
        "[].clear",
        "lambda: keyed.keys()[0][1]()",
    ],
)
def test_everything_that_the_globals_reach_is_frozen(mutator):
    source = f"box = ({{'k': []}},)\nkeyed = {{(True, [].clear): 0}}\nmutate = {mutator}"
    with pytest.raises(StarlarkError, match="frozen"):
        Thread(Meter()).call(module_of(source).globals["mutate"])


def test_the_top_level_has_no_clock_but_a_run_has_its_hosts():
    with pytest.raises(StarlarkError, match="no clock at the top level"):
        module_of("t = time.now()")
    lines = []
    main = module_of("def main(): print(time.now().unix_nano)").globals["main"]
    Thread(Meter(now=lambda: 123, on_print=lines.append)).call(main)
    assert lines == ["123"]


def test_a_host_type_shows_only_its_marked_members():
    inbox = Inbox("a")
    assert evaluate("dir(x)", x=inbox) == ["name", "subscribe"]
    assert evaluate("(x / 'b').name, type(x), str(x)", x=inbox) == ("a/b", "inbox", "<inbox>")
    assert evaluate("x.subscribe(lambda name: name * 2, times = 2)", x=inbox) == ["aa", "aa"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("x.subscribe(1)", "subscribe: for parameter handler: got int, want callable"),
        ("x.subscribe(len, times = True)", "subscribe: for parameter times: got bool, want int"),
        ("x.subscribe(len, times = lambda: 1)", "for parameter times: got lambda, want int"),
        ("x.subscribe()", "subscribe: missing 1 argument (handler)"),
        ("x.stored()", "inbox has no .stored field or method"),
        ("x * 2", "unknown binary op: inbox * int"),
    ],
)
def test_host_builtins_share_one_wording_for_errors(call, message):
    with pytest.raises(StarlarkError) as caught:
        evaluate(call, x=Inbox("a"))
    assert caught.value.message.endswith(message)


def test_a_bug_in_a_host_builtin_is_not_blamed_on_the_script():
    with pytest.raises(ZeroDivisionError):
        evaluate("broken()", broken=builtin(lambda thread: 1 // 0))


WAITS = """
shared = [1, 2]
def wait(items):
    return [park() for item in items]
def main(items = shared):
    label = "x" * 1000
    wait(items)
    return "done"
def add(items): items.append(0)
"""


def test_a_parked_thread_can_be_described():
    thread, _runner = parked(module_of(WAITS).globals["main"])
    assert thread.position() == ("flow.star", 4)
    main, wait = thread.stack(variables=True)
    assert [(main.function, main.line), (wait.function, wait.line)] == [("main", 7), ("wait", 4)]
    assert wait.variables == {"item": "1", "items": "[1, 2]"}
    assert main.variables["label"] == '"' + "x" * 196 + "..."


def test_greenlets_of_one_run_may_be_in_the_same_function_and_loop_at_once():
    module, meter, items = module_of(WAITS).globals, Meter(), new_list([1])
    (_, first), (_, second) = (parked(module["main"], items, meter=meter) for _ in range(2))
    assert first.switch() == "done"
    with pytest.raises(StarlarkError, match="during iteration"):
        Thread(meter).call(module["add"], [items])
    assert second.switch() == "done"
    Thread(meter).call(module["add"], [items])


def test_killing_a_parked_greenlet_releases_all_that_it_held():
    module, inbox = module_of(WAITS).globals, Inbox("a")
    items, alive = new_list([inbox]), weakref.ref(inbox)
    thread, runner = parked(module["main"], items)
    runner.throw()
    assert thread.stack() == ()
    Thread(thread.meter).call(module["add"], [items])
    del inbox, items, runner
    gc.collect()
    assert alive() is None


def test_one_module_serves_many_os_threads():
    source = "table = {n: n for n in range(2000)}\ndef main(k): return max([k * n for n in table])"
    main = module_of(source).globals["main"]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: Thread(Meter()).call(main, [k]), range(40)))
    assert found == [1999 * k for k in range(40)]


@pytest.mark.parametrize(
    "work", ["[n for n in range(5000)]", "sorted([[-n] for n in range(400)])", "repr([0] * 3000)"]
)
def test_the_host_gets_a_turn_at_regular_steps_even_within_builtins(work):
    turns = []
    meter = Meter(turn_steps=1000, on_turn=lambda: turns.append(meter.steps))
    Thread(meter).call(module_of(f"def main(): return {work}").globals["main"])
    assert len(turns) >= 4
    assert all(1000 < b - a < 1100 for a, b in zip([0, *turns], turns, strict=False))


def test_step_counts_are_fixed_because_replay_depends_on_them():
    source = """
def main():
    rows = [{"id": n, "tags": ["t%d" % (n * 37 % 11)]} for n in range(300)]
    ordered = sorted(rows, key = lambda row: row["tags"])
    return len(json.decode(json.encode(ordered))), str(rows).split(), "x" * 900000
"""
    meter = Meter(Limits(memory_bytes=2_000_000))
    Thread(meter).call(module_of(source).globals["main"])
    assert meter.steps == 36_443


@pytest.mark.parametrize(
    "change", ["xs.append(1)", "xs[0] = 1", "d['a'] = 1", "d.setdefault(1, 1)"]
)
def test_a_loop_cannot_change_a_frozen_global(change):
    main = module_of(f"xs, d = [0], {{}}\ndef main():\n  for _ in xs: {change}").globals["main"]
    with pytest.raises(StarlarkError, match="frozen"):
        Thread(Meter()).call(main)


def test_a_run_cannot_change_what_a_frozen_dict_costs_another():
    source = "d = {'a': 1}\ndef copy(): dict(d)\ndef spoil(): d[True] = 1"
    functions = module_of(source).globals
    before, after = Meter(), Meter()
    Thread(before).call(functions["copy"])
    with pytest.raises(StarlarkError, match="frozen"):
        Thread(Meter()).call(functions["spoil"])
    Thread(after).call(functions["copy"])
    assert before.steps == after.steps


@pytest.mark.parametrize(
    "use", ["'%s' % x", "'%r %d' % (x, 1)", "'{}'.format(x)", "'{k!r}'.format(k = [x])"]
)
def test_a_sensitive_string_cannot_fill_a_template(use):
    main = module_of(f"def main(x):\n  for _ in [0]: {use}").globals["main"]
    with pytest.raises(StarlarkError, match="can only be joined with"):
        Thread(Meter()).call(main, [SensitiveString((b"sealed",))])


def test_the_step_limit_starts_afresh_at_each_wait():
    source = "def main(wait):\n  for n in range(100):\n    wait()\n    [m for m in range(500)]"
    main, limits = module_of(source).globals["main"], Limits(steps=1000)
    Thread(Meter(limits)).call(main, [builtin(lambda thread: thread.meter.reset_steps())])
    with pytest.raises(StarlarkError, match="steps limit of 1,000"):
        Thread(Meter(limits)).call(main, [builtin(lambda thread: None)])


def test_held_bytes_follows_what_is_kept_not_what_was_made():
    source = "def main():\n  kept = 'k' * 500000\n  len('d' * 9000000)\n  park()"
    thread, _runner = parked(module_of(source).globals["main"])
    assert 500_000 <= thread.meter.held_bytes() < 510_000


def test_memory_counts_every_greenlet_of_a_run_and_the_hosts_roots():
    main = module_of("def main():\n  kept = 'k' * 400000\n  park()").globals["main"]
    meter = Meter(Limits(memory_bytes=1_000_000), roots=lambda: ["r" * 400_000])
    meter.note(400_000)
    _first = parked(main, meter=meter)
    with pytest.raises(StarlarkError, match="memory_bytes limit"):
        parked(main, meter=meter)


def test_values_come_back_from_the_codec_as_they_were():
    value = evaluate(
        "[None, 1 << 99, -0.0, b'x', (1, [2]), {1: 'a', True: 'b', (False,): {'z': 0, 'a': 1}},"
        " set([3, True, 1]), time.nanosecond, time.from_timestamp(1, 1).in_location('Asia/Tokyo')]"
    )
    copy = decode_value(encode_value(value))
    assert to_repr(Meter(), copy) == to_repr(Meter(), value)
    assert evaluate("a == b, b.append(1)", a=value, b=copy) == (True, None)


def test_a_sensitive_string_stays_sealed_through_a_script():
    token = decode_value(codec.encode(Sensitive("hunter2"), seal=lambda _: b"sealed"))
    header = evaluate("'Bearer' + (' ' + token)", token=token)
    assert codec.decode(encode_value(header)).sealed == ("Bearer ", b"sealed")


def test_the_host_can_add_a_stored_type():
    packed = encode_value(new_list([Inbox("a")]), channels=True)
    assert decode_value(packed, dialect=starlark_dialect(Inbox))[0].name() == "a"


def test_what_cannot_cross_the_boundary_is_named_with_its_path():
    with pytest.raises(EncodingError, match=r'result\["a"\]\[1\]: a value of type function'):
        encode_value(evaluate("{'a': [0, lambda: 1]}"), "result")
    with pytest.raises(EncodingError, match="Starlark has no type for a Decimal"):
        decode_value(codec.encode([Decimal(1)]))
