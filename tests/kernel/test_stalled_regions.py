"""A sender is told that its event is held, wherever in the tree the obstacle is."""

import pytest

from cuebook.actors import Event, definition_from_dsl

CHART = """
event Go {}
event Finish {}
machine m {
  initial Both
  orthogonal Both {
    state Only {
      initial A
      state A {}
      state B { on enter arrive }
      final C success
      from A to B on Go
      from B to C on Finish
    }
  }
  final Done success
  from Both to Done
}
"""


@pytest.mark.parametrize("obstacle", ["a missing action", "a suspension"])
def test_an_event_behind_a_stalled_region_is_held_and_later_handled(open_harness, obstacle):
    machine = definition_from_dsl(CHART, actions={"arrive": lambda stm, event: None})
    harness = open_harness(machines=[machine])
    (region,) = harness.system.start_machine("m", key="run").children()
    if obstacle == "a suspension":
        region.suspend()
    else:
        harness.restart(machines=[])

    harness.get("run").send(Event("Go"), timeout=10)
    assert harness.get("run").send(Event("Finish"), timeout=10).delivery == "held"

    harness.restart(machines=[machine]).get(region.key).resume()
    assert harness.get("run").result(10) == "success"
