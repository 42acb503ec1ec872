"""Writes the store that every later version must open: each kind of record, and runs under way.

python -m tests.robustness.stored_data
"""

import gzip
import os
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event as Flag
from typing import get_args
from unittest.mock import patch
from uuid import UUID

from cuebook.actors import (
    Channel,
    Event,
    Module,
    Retry,
    Sensitive,
    current_action,
    definition_from_dsl,
)
from cuebook.actors.kernel import mail, tables
from cuebook.actors.kernel.purging import Purger
from cuebook.actors.kernel.resident import Resident
from cuebook.journal.effects import Effect
from cuebook.journal.entries import unpack_entry
from cuebook.journal.messages import Mark
from cuebook.journal.stores import LmdbBackend, Store
from cuebook.journal.stores.lmdb_backend import FORMAT
from tests.support.harness import Harness
from tests.support.shop import until

FOLDER = Path(__file__).with_name("stored")
SECRET_KEY = {"CUEBOOK_SECRET_KEY": "the key of the stored example"}
FAN_OUT, TICKS = 70, 260

MOMENT = datetime(2030, 1, 2, 3, 4, tzinfo=UTC)
VALUES = [None, True, -1, 1 << 70, 0.5, "é", b"\xff", (1,), {2}, {3: [4]}, MOMENT, timedelta(5)]
PYTHON_VALUES = [Decimal("1.5"), date(2030, 1, 2), datetime(2030, 1, 2), UUID(int=1), frozenset()]

CHARTS = """
event Tick {}
event Go {}

machine counter {
  context { ticks: int = 0  kept: any }
  initial Counting
  state Counting {}
  final Counted success
  from Counting to Counting on Tick set context.ticks = context.ticks + 1
  from Counting to Counted on Go
}

machine regions {
  initial Both
  orthogonal Both {
    state Timed { initial Wait  state Wait { timeout 7200 }  final Over success
                  from Wait to Over on Timeout }
    state Told { initial Wait  state Wait {}  final Over success  from Wait to Over on Go }
  }
  final Joined success { on enter stamp }
  final Broken failed
  from Both join all to Joined else to Broken
}
"""
FLOW = """
load("module:app", "hang", "flaky", "parks", "reveal")

def nap(w, seconds):
    sleep(seconds * time.second)
    return seconds

def waiter(w, inbox):
    return gather(inbox)

def values(w, inbox, values, secret):
    print("%r %d" % (values, hash("text")), w.random(), w.uuid(), time.now())
    return values, gather(inbox), gather(reveal("Bearer " + secret))

def fan(w, inbox, count):
    w.start_workflow(nap, [1])
    w.start_workflow(nap, [10800])
    return gather([w.execute_workflow(nap, [7200])[0] for _ in range(count)])

def long(w, inbox):
    return len([str(n) for n in range(200000) if n % 7 == 0]), gather(inbox)

def chart(w, inbox):
    future, key = w.execute_machine("regions")
    return gather(w.send(key, "Go")), gather(future)["outcome"]

def act(w, inbox, name):
    return gather({"flaky": flaky, "parks": parks}.get(name, lambda: hang(name))())

def impatient(w, inbox):
    future = hang("late")
    gather(inbox)
    future.cancel()
    return gather(inbox)

def cleans_up(w, inbox):
    w.on_abort(fail, "the cleanup failed")
    gather(inbox)

def main(w, inbox, name, *args):
    if name == "nap":
        return nap(w, *args)
    cases = dict(waiter = waiter, values = values, fan = fan, long = long, chart = chart)
    cases.update(act = act, impatient = impatient, cleans_up = cleans_up)
    return cases[name](w, inbox, *args)
"""
RENEWING = """
def main(w, inbox, runs):
    gather(inbox)
    return "%s" if runs == 1 else w.continue_as_new([inbox, runs - 1])
"""


def application(hang):
    """All the Python that the stored runs need. Their code is in the store."""

    def fails_once():
        if current_action().attempt == 1:
            raise RuntimeError("the first attempt fails")
        return current_action().attempt

    app = Module("app")
    app.action(hang, name="hang")
    app.action(lambda secret: secret.reveal()[::-1], name="reveal")
    app.action(fails_once, name="flaky", retry=Retry(attempts=2, delay=7200, max_delay=7200))
    app.action(lambda: fails_once(), name="parks", retry=Retry(attempts=1, then="park"))
    actions = {"stamp": lambda stm, _: stm.execution_ctx.update(stamped=True)}
    machines = [
        definition_from_dsl(CHARTS, name, actions=actions) for name in ("counter", "regions")
    ]
    return {"modules": [app], "machines": machines}


class Writer:
    def __init__(self, path):
        self.began, self.released = set(), {name: Flag() for name in ("late", "landed", "cut off")}
        workflows = {"flow": FLOW, "renewing": RENEWING % "old code"}
        self.harness = Harness(path, workflows=workflows, **application(self.hang))

    def hang(self, name):
        self.began.add(name)
        self.released[name].wait()
        return f"{name}, the first time"

    def start(self, key, *args, flow="flow", **options):
        return self.harness.system.start_workflow(flow, [Channel("in"), *args], key=key, **options)

    def send(self, key, value, **options):
        token = self.harness.get(key).channel_tokens["in"]
        self.harness.system.send_to_channel(token, value, **options)

    def write_histories(self):
        harness, start = self.harness, self.start
        start("renewed", 2, flow="renewing")
        start("between runs", 2, flow="renewing")
        system = harness.restart(workflows={"flow": FLOW, "renewing": RENEWING % "new code"})
        self.send("renewed", None)
        start("values", "values", VALUES, Sensitive("token"), annotations={"team": "a"})
        start("fan", "fan", FAN_OUT, timeout=86400)
        start("long", "long")
        start("chart", "chart")
        start("alarm", "nap", 3600)
        start("flaky", "act", "flaky")
        start("parked", "act", "parks")
        for key in ("held", "released", "to cancel", "to terminate", "to suspend", "to resume"):
            start(key, "waiter")
        for key in ("unread", "purged"):
            start(key, "waiter")
        for key in ("held", "released", "unread", "to resume"):
            harness.get(key).suspend()
            self.send(key, key)
        for key in ("unread", "purged"):
            harness.get(key).terminate()
        start("cleaned up", "cleans_up").cancel("a reason")
        counter = system.start_machine("counter", {"kept": PYTHON_VALUES}, key="counter")
        for number in range(TICKS):
            counter.send(Event(id=f"tick {number}", kind="Tick"))
        harness.clock.advance(1)
        start("impatient", "impatient")
        until(lambda: "late" in self.began)
        self.send("impatient", None)
        self.released["late"].set()
        until(lambda: harness.get("impatient").history()[-1].message.kind == "Late")
        harness.restart()
        with harness.system.connect(harness.path) as elsewhere:
            elsewhere.get("fan").suspend()

    def leave_work_under_way(self):
        """Mail is stored and not handled, as if each had just been sent when the process died."""
        get, kept, numbers = (
            self.harness.get,
            {mail.Sweep, mail.Release, mail.NextRun},
            count(1 << 32),
        )
        handle, seen = Resident.on_receive, set()

        def store_or_handle(actor, message):
            if type(message) not in kept:
                return handle(actor, message)
            row = tables.two(tables.MAILBOXES, next(numbers), actor.head.id)
            actor.shard.store.put(row, mail.pack_mail(actor.head.id, message))
            return seen.add(type(message))

        self.start("landed", "act", "landed")
        self.start("cut off", "act", "cut off")
        until(lambda: {"landed", "cut off"} <= self.began)
        with (
            patch.object(Resident, "on_receive", store_or_handle),
            patch.object(Purger, "work"),
            patch.object(Store, "empty_log"),
        ):
            get("fan").resume()
            get("released").resume()
            self.send("between runs", None)
            until(lambda: seen == kept)
            kept |= set(get_args(mail.Stored))
            get("to cancel").cancel()
            get("to terminate").terminate()
            get("to suspend").suspend()
            get("to resume").resume()
            get("parked").redrive()
            self.released["landed"].set()
            self.harness.clock.advance(3600, wait=False)
            until(lambda: {mail.Attempted, mail.Alarm} <= seen)
            get("purged").purge(block=False)
            self.harness.stop()


def missing_kinds(store):
    rows, found = list(tables.Tables(store).rows(b"")), set()
    for key, value in rows:
        if key.startswith(tables.MAILBOXES):
            found.add(type(mail.unpack_mail(value)[1]))
        elif key.startswith(tables.HEADS):
            position = 0
            while page := store.history(int.from_bytes(key[1:]), position):
                position += len(page)
                for entry in map(unpack_entry, page):
                    found.update(map(type, [entry.message, *entry.effects]))
    letters = {name: value for name, value in vars(tables).items() if type(value) is bytes}
    missing = [name for name, letter in letters.items() if not store.scan(letter, 1)]
    kinds = get_args(mail.Stored | Mark | Effect)
    return missing + [kind.__name__ for kind in kinds if kind not in found]


if __name__ == "__main__":
    os.environ.update(SECRET_KEY)
    with TemporaryDirectory() as scratch:
        writer = Writer(Path(scratch, "store"))
        writer.write_histories()
        writer.leave_work_under_way()
        with closing(Store(LmdbBackend(writer.harness.path, owner=False))) as store:
            missing = missing_kinds(store)
            store.backend.copy_to(Path(scratch))
        packed = gzip.compress(Path(scratch, "data.mdb").read_bytes(), mtime=0)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"format-{FORMAT}.mdb.gz").write_bytes(packed)
    sys.exit(f"written, but with no {', '.join(missing)}: add some" if missing else 0)
