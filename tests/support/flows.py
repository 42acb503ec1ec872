"""Runs scripts through an `ActorSystem` that is restarted at every second of the manual clock."""

from textwrap import dedent, indent

import pytest

from cuebook.actors import ActionError, ActorFailed, Module, Retry, Status, current_action

KEY = "flow"
PREAMBLE = 'load("module:lab", "note", "slow", "broken", "answer")\nSECOND = time.second\n'
_UNFINISHED = (Status.RUNNING, Status.CANCELLING)


class Lab:
    """Actions that take time on the manual clock, by spending it in a durable back-off."""

    def __init__(self, seconds):
        self.module = Module("lab")
        self.notes = []
        self.note_times = []
        self.started = []
        self.answers = []
        self._seconds = seconds
        self.module.action(self.note)
        self.module.action(self.answer)
        for action in (self.slow, self.broken):
            self.module.action(action, retry=Retry(attempts=2, delay=0))

    def note(self, value=None):
        self.notes.append(value)
        self.note_times.append(self._seconds())
        return value

    def answer(self):
        """The next of `answers`, and the last from then on. An exception is raised."""
        found = self.note(self.answers.pop(0) if len(self.answers) > 1 else self.answers[0])
        if isinstance(found, Exception):
            raise found
        return found

    def slow(self, seconds, value=None):
        self._take(seconds, value)
        return self.note(value)

    def broken(self, seconds, message="broken", data=None):
        self._take(seconds, message)
        raise ActionError(message, data)

    def _take(self, seconds, label):
        if current_action().attempt == 1:
            self.started.append(label)
            if seconds:
                raise ActionError("not yet", retry=True, retry_after=seconds)


def script(body, top=""):
    """A script whose `main(w)` has this body, with the lab's actions loaded."""
    return f"{PREAMBLE}{dedent(top)}\ndef main(w):\n{indent(dedent(body).strip(), '    ')}\n"


class Flows:
    def __init__(self, open_harness, modules=(), **options):
        self.lab = Lab(lambda: self.seconds)
        self.harness = open_harness(modules=[self.lab.module, *modules], **options)
        self._began = self.harness.clock()

    @property
    def system(self):
        return self.harness.system

    @property
    def seconds(self):
        return round(self.harness.clock() - self._began, 3)

    @property
    def root(self):
        return self.system.get(KEY)

    def start(self, flow, *args, **options):
        handle = self.system.start_workflow(flow, *args, **{"key": KEY} | options)
        self.harness.settle()
        return handle

    def advance(self, seconds):
        self.harness.settle()  # or an action that the restart cut off would rightly run twice
        for _ in range(seconds):
            self.harness.restart()
            self.harness.clock.advance(1)

    def finish(self, key=KEY, **where):
        self.harness.settle()
        while (handle := self.system.get(key, **where)).info().status in _UNFINISHED:
            assert self.seconds < 100, f"still waiting for {handle.info().waiting_for}"
            self.advance(1)
        return handle.result()

    def run(self, body, top="", **options):
        self.start(script(body, top), **options)
        return self.finish()

    def failure(self, body, top="", **options):
        with pytest.raises(ActorFailed) as caught:
            self.run(body, top, **options)
        return caught.value

    def effects(self, kind, key=KEY):
        """The fields of each effect of this kind in the current run's history."""
        history = self.system.get(key).history()
        return [e.fields for entry in history for e in entry.effects if e.kind == kind]

    def send(self, value, channel=None, key=KEY):
        tokens = self.system.get(key).channel_tokens
        (token,) = [tokens[channel]] if channel else tokens.values()
        self.system.send_to_channel(token, value)
        self.harness.settle()
