"""A machine on a runner, with a clock to move and actions that write a log."""

import re
import threading

from cuebook import actors
from cuebook.actors import Event, current_action
from tests.support.harness import PATIENCE_S


class Actions:
    """Every name is an action that logs itself. Some names do more:

    `boom...` raises, `count...` adds 1 to `context.n`, `hang...` waits for `release()`.
    Each returns `context.pick`.
    """

    def __init__(self):
        self.log = []
        self.events = {}
        self.keys = []
        self.flagged = []
        self.broken = True
        self._changed = threading.Condition()
        self._released = set()

    def build(self, source):
        source = source if "machine m " in source else f"machine m {{ {source} }}"
        names = re.findall(r"(?:on enter|on exit|on activity|select) +(\w+)\b(?!\.)", source)
        return actors.definition_from_dsl(source, "m", actions={n: self._make(n) for n in names})

    def take_log(self):
        log, self.log = self.log, []
        return log

    def wait_for(self, name, times=1):
        with self._changed:
            assert self._changed.wait_for(lambda: self.log.count(name) >= times, PATIENCE_S)

    def release(self, name="*"):
        with self._changed:
            self._released.add(name)
            self._changed.notify_all()

    def _make(self, name):
        def action(stm, event):
            with self._changed:
                self.log.append(name)
                self.events[name] = event
                self.keys.append((name, stm.idempotency_key))
                self._changed.notify_all()
                if name.startswith("hang"):
                    self._changed.wait_for(lambda: {name, "*"} & self._released, PATIENCE_S)
                    stm.execution_ctx[name] = "landed"
            if current_action().cancelled:
                self.flagged.append(name)
            if name.startswith("count"):
                stm.execution_ctx["n"] = stm.execution_ctx.get("n", 0) + 1
            if name.startswith("boom") and self.broken:
                raise OSError(f"{name} went off")
            return stm.execution_ctx.get("pick")

        return action


class Rig(Actions):
    """The execution's id is `root`."""

    def __init__(self, source, store=None, **options):
        super().__init__()
        self.now = 1000.0
        self.store = store or actors.DictStore()
        self.definition = self.build(source)
        self.runner = actors.DurableRunner(
            self.store, {"m": self.definition}, lambda: self.now, **options
        )

    @property
    def state(self):
        return self.store.load("root")

    @property
    def where(self):
        state = self.state
        return state.active_path, state.status.name

    def create(self, **context):
        return self.runner.create("m", context, "root")

    def send(self, *kinds, id=None, **data):
        for kind in kinds:
            state = self.runner.process("root", Event(kind, data, *[id] * (id is not None)))
        return state

    def advance(self, seconds):
        self.now += seconds
        return self.runner.fire_due_timers()


def region(name, on, outcome="success", items=""):
    """A region that waits for one event. Its final state logs `<name>_done`."""
    return f"""
        state {name} {{
          initial Wait
          state Wait {{}}
          final End {outcome} {{ on enter {name.lower()}_done }}
          from Wait to End on {on}
          {items}
        }}"""


def cleanup(name):
    """For `region`'s items: an `on Cancel` that logs `<name>_undone`."""
    return f"final Undone undone {{ on enter {name}_undone }}  from Wait to Undone on Cancel"
