from itertools import permutations

import pytest

from cuebook import actors
from cuebook.actors import Event
from cuebook.actors.kernel.tables import SNAPSHOTS, Tables, one
from cuebook.dsl.chart.behaviour import ChartBehaviour
from cuebook.journal.packing import pack
from cuebook.journal.stores import LmdbBackend, MemoryBackend, Store
from tests.charts.random_charts import ChartWriter, Player, next_move
from tests.charts.rig import cleanup, region
from tests.support import reopening


@pytest.fixture
def turns(monkeypatch):
    """The messages that any chart handles, live or on replay."""
    handled, handle = [], ChartBehaviour.handle

    def counted(self, message, now):
        handled.append(message)
        return handle(self, message, now)

    monkeypatch.setattr(ChartBehaviour, "handle", counted)
    return handled


@pytest.mark.parametrize("seed", range(6))
def test_reopening_the_store_after_every_call_changes_nothing(seed):
    writer = ChartWriter(seed)
    steady, reopened = Player(actors, writer.source), Player(reopening, writer.source)
    move = ("create",)
    with steady.runner:
        for number in range(15):
            state = steady.play(*move)
            assert reopened.play(*move) == state
            move = next_move(writer, state, number)


class Filmed(actors.DictStore):
    """Keeps every commit, so that a store can be made as a crash after any one would leave it."""

    def __init__(self, frames=()):
        super().__init__()
        self.frames = []
        self._disk = MemoryBackend()
        for frame in frames:
            self._disk.append_frame(*frame)
        append = self._disk.append_frame
        self._disk.append_frame = lambda *frame: (self.frames.append(frame), append(*frame))

    def _backend(self, *, owner):
        return self._disk


def assert_any_crash_is_survived(rig, source, moves):
    """Gives the rig of the straight run. A move is an event, or a time to move the clock to."""

    def play(chart, first):
        for number, move in list(enumerate(moves))[first:]:
            marks.append(len(chart.store.frames))
            if isinstance(move, str):
                chart.send(move, id=f"e{number}")
            else:
                chart.advance(move - chart.now)

    marks = []
    straight = rig(source, Filmed())
    straight.create()
    play(straight, 0)
    begun = list(marks)
    for count in range(2, len(straight.store.frames)):
        crashed = rig(source, Filmed(straight.store.frames[:count]))
        if crashed.state is not None:
            crashed.runner.recover("m")
            play(crashed, max(sum(mark <= count for mark in begun) - 1, 0))
            ending = crashed.state
            assert (ending.status, ending.outcome) == ("DONE", straight.state.outcome)
            assert ending.context == straight.state.context
            assert len(set(crashed.keys)) == len(crashed.keys)
            assert set(crashed.keys) <= set(straight.keys)
        crashed.runner.close()
    return straight


@pytest.mark.parametrize("events", list(permutations("ABC")))
def test_a_final_region_beside_a_nested_block_joins_once_after_the_last_event(rig, events):
    source = f"""
        initial Top  final Z z {{ on enter count }}  from Top to Z
        orthogonal Top {{
          state Quick {{ initial F  final F success }}  {region("Ink", "A")}
          state Outer {{ initial Deep  final F success  from Deep to F
                         orthogonal Deep {{ {region("Pen", "B")} {region("Nib", "C")} }} }} }}"""

    chart = assert_any_crash_is_survived(rig, source, events)

    assert (chart.state.context["n"], chart.log[-1], len(chart.log)) == (1, "count", 4)


def test_timeouts_cleanup_held_events_and_re_entry_survive_any_crash(rig):
    inside = f"on exit count_ink  carry n  {cleanup('ink')}"
    source = f"""
        defer Note  initial B  state Out {{ on enter count }}  state Joined {{}}  final Z z
        orthogonal B {{ timeout 5  {region("Ink", "A", items=inside)} }}
        from B to Out on Timeout  from Out to B  from B to Joined  from Joined to Z on Note"""

    chart = assert_any_crash_is_survived(rig, source, ["Note", 1005, "A"])

    assert chart.log == ["count", "ink_undone", "count_ink", "ink_done", "count_ink"]


def test_a_crash_in_a_step_repeats_only_the_action_in_flight(open_harness, actions):
    machine = actions.build("""
        initial Box  final Z z { on enter last }
        state Box { on enter count  initial In  state In { on enter hang } }  from Box to Z""")
    harness = open_harness(machines=[machine])
    harness.system.start_machine("m", key="root")
    actions.wait_for("hang")

    harness.restart()
    actions.wait_for("hang", times=2)
    actions.release()

    assert harness.get("root").result(timeout=30) == "z"
    assert actions.log == ["count", "hang", "hang", "last"]
    assert actions.keys[1] == actions.keys[2]
    assert harness.get("root").info().context == {"n": 1, "hang": "landed"}


def test_waking_calls_no_action_and_needs_none_registered(open_harness, actions):
    machine = actions.build("""event Go {} machine m {
        initial A  state A { on enter count }  final Z z
        from A to Z on Go where context.n == 1 }""")
    harness = open_harness(machines=[machine])
    harness.system.start_machine("m", key="root")
    harness.settle()

    harness.restart(machines=[])

    assert harness.get("root").send(Event("Go")).outcome == "z"
    assert actions.log == ["count"]


def test_an_execution_and_its_later_children_finish_on_the_files_it_started_with(tmp_path):
    def runner(version):
        (tmp_path / "child.stm").write_text(f"machine child {{ initial A  final A {version} }}")
        (tmp_path / "m.stm").write_text(f"""machine m {{
            initial A  state A {{}}  state I {{ invoke child }}  final Z {version}
            from A to I on Go  from I to Z on Returned set context.child = event.outcome }}""")
        machines = {"m": actors.definition_from_dsl_file(tmp_path / "m.stm")}
        store = actors.LmdbStore(tmp_path / "store")
        return actors.DurableRunner(store, machines, resolver=actors.FileResolver([tmp_path]))

    with runner("old") as before:
        before.create("m", execution_id="old")
    with runner("new") as after:
        after.create("m", execution_id="new")
        for version in ("old", "new"):
            state = after.process(version, Event("Go"))
            assert (state.outcome, state.context) == (version, {"child": version})


def long_lived(open_harness):
    machine = actors.definition_from_dsl("""event Tick {} event Note {} event Open {} machine m {
        context { n: int = 0 }  defer Note  initial A  state A {}  state B {}  final Z z
        from A to A on Tick set context.n = context.n + 1
        from A to B on Open  from B to Z on Note }""")
    harness = open_harness(machines=[machine])
    chart = harness.system.start_machine("m", key="root")
    chart.send(Event("Note"))
    for sent in [chart.send(Event("Tick"), block=False) for _ in range(2000)]:
        sent.get()
    return harness, chart.info().summary.id


def test_a_long_history_wakes_from_its_snapshot(open_harness, turns):
    harness, _ = long_lived(open_harness)
    harness.restart()
    turns.clear()

    info = harness.get("root").send(Event("Open"))

    assert (info.outcome, info.context) == ("z", {"n": 2000})
    assert len(turns) < 300


@pytest.mark.parametrize("damage", [b"", b"\xc1 not msgpack", pack((1, ())), pack((99, ()))])
def test_a_damaged_snapshot_is_rebuilt_from_the_messages(open_harness, turns, damage):
    harness, actor = long_lived(open_harness)
    harness.stop()
    store = Store(LmdbBackend(harness.path))
    position, _ = Tables(store).snapshot(actor)
    store.put(one(SNAPSHOTS, actor), pack((position, damage)))
    store.commit()
    store.close()
    harness.restart()
    turns.clear()

    info = harness.get("root").send(Event("Open"))

    assert (info.outcome, info.context) == ("z", {"n": 2000})
    assert len(turns) > 2000


@pytest.mark.parametrize("count", [100, 1000])
def test_a_fan_out_is_linear_when_every_actor_is_evicted(open_harness, turns, count):
    machine = actors.definition_from_dsl("""machine m {
        initial Each  final Z z  final Bad bad  from Each join all to Z else to Bad
        state Each { with { wait: x }  invoke for x in waits {
          initial W  state W { timeout context wait }  final Ok success
          from W to Ok on Timeout } } }""")
    harness = open_harness(limits=actors.Limits(resident_bytes=1))
    chart = harness.system.start_machine(machine, {"waits": [1 + n // 10 for n in range(count)]})

    harness.clock.advance(count)

    assert chart.result(timeout=30) == "z"
    assert len(turns) < 8 * count
    assert max(len(entry.effects) for entry in chart.history()) < 80
