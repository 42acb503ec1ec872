"""A real cluster of two nodes on this machine. The head holds shard 0, and the other shard 1."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import ray
from ray.cluster_utils import Cluster

from cuebook.actors import (
    ActorSystem,
    BadArgument,
    Channel,
    Event,
    Module,
    SecretError,
    Sensitive,
    StarlarkError,
    StoreError,
    Unavailable,
)
from cuebook.actors.remote.cluster.runtime import selector_for
from tests.support import shop
from tests.support.shards import keys_on, kill_shard, process_of

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(300)]

UNTIL_NONE = """
def main(w, inbox):
    seen = []
    for _ in range(1000000):
        n = gather(inbox)
        if n == None:
            return seen
        seen.append(n)
"""
_SMALL = {"num_cpus": 1, "object_store_memory": 100 << 20}


class TwoNodes:
    def __init__(self):
        ray.shutdown()
        head = {"labels": {"cuebook-node": "a"}, "include_dashboard": False, **_SMALL}
        self._cluster = Cluster(initialize_head=True, head_node_args=head)
        ray.init(self._cluster.address)
        self.start_b()

    def start_b(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUEBOOK_SECRET_KEY", "a key that only this node has")
            self._b = self._cluster.add_node(labels={"cuebook-node": "b"}, **_SMALL)

    def kill_b(self):
        self._cluster.remove_node(self._b, allow_graceful=False)

    def close(self):
        ray.shutdown()
        self._cluster.shutdown()


@pytest.fixture(scope="module")
def nodes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_worker_niceness", "0")
        nodes = TwoNodes()
        yield nodes
        nodes.close()


@pytest.fixture
def open_shop(nodes, store):
    opened = []

    def open_one(**options):
        options = {"nodes": ["a", "b"], "patience": shop.PATIENCE_S} | shop.OPTIONS | options
        opened.append(ActorSystem.on_ray(store, shards=2, **options))
        return opened[-1]

    yield open_one
    for system in opened:
        system.close()
    ActorSystem.stop_shards(store)


class Load:
    """Starts workflows and sends values to one shard, and notes what was acknowledged."""

    def __init__(self, system, shard):
        self._system = system
        self._keys = keys_on(shard, "load")
        self._stop = threading.Event()
        self._collector = system.start_workflow(
            UNTIL_NONE, [Channel("inbox")], key=next(self._keys)
        )
        self._token = self._collector.channel_tokens["inbox"]
        self.acknowledged = []

    def run(self):
        while not self._stop.wait(0.01):
            first, calls = len(self.acknowledged), []
            for n in range(first, first + 10):
                sent = self._system.send_to_channel(self._token, n, block=False)
                started = self._system.start_workflow(
                    "echo", [n], key=next(self._keys), block=False
                )
                calls.append((sent, started))
            self.acknowledged += [sent.get() and started.get() for sent, started in calls]

    def stop(self):
        self._stop.set()

    def goes_on(self):
        before = len(self.acknowledged)
        return shop.until(lambda: len(self.acknowledged) > before + 20)

    def check(self):
        wanted = list(range(len(self.acknowledged)))
        self._system.send_to_channel(self._token, None)
        assert self._collector.result() == wanted
        results = [run.result(block=False) for run in self.acknowledged]
        assert [result.get() for result in results] == wanted


@contextmanager
def under_load(system):
    loads = [Load(system, shard) for shard in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(load.run) for load in loads]
        try:
            yield loads
        finally:
            for load in loads:
                load.stop()
    for thread, load in zip(running, loads, strict=True):
        thread.result()
        load.check()


def test_killing_a_shard_and_then_a_node_loses_nothing_acknowledged(nodes, open_shop):
    system = open_shop(patience=200)

    with under_load(system) as (on_a, on_b):
        on_b.goes_on()
        killed = kill_shard(system, 1)
        on_b.goes_on()
        assert process_of(system, 1) != killed

        nodes.kill_b()
        try:
            on_a.goes_on()
            newcomer = open_shop(patience=1)
            assert newcomer.start_workflow("echo", [1], key=next(keys_on(0))).result() == 1
            with pytest.raises(Unavailable, match=r"shard 1 of .* is unavailable"):
                # A shard's process can outlive its node's raylet for a moment.
                shop.until(lambda: newcomer.get(on_b.acknowledged[0].key) is None)
        finally:
            nodes.start_b()
        on_b.goes_on()


def test_a_shard_never_comes_up_empty_and_comes_back_once_restored(open_shop, store, tmp_path):
    system, impatient = open_shop(), open_shop(patience=0)
    chart = system.start_machine("tally", key=next(keys_on(1)))
    chart.send(Event("Add", {"n": 1}))
    process = process_of(system, 1)

    def refusal():
        with pytest.raises(Unavailable) as caught:
            impatient.get(chart.key)
        return str(caught.value)

    (store / "shard-1").rename(tmp_path / "backup")
    os.kill(process, signal.SIGKILL)
    shop.until(lambda: "there is no cuebook store" in refusal())
    assert not (store / "shard-1").exists()

    shutil.copytree(store / "shard-0", tmp_path / "wrong", ignore=shutil.ignore_patterns("socket"))
    (tmp_path / "wrong").rename(store / "shard-1")
    shop.until(lambda: "holds shard 0 of 2" in refusal())
    assert open_shop().start_workflow("echo", [1], key=next(keys_on(0))).result() == 1

    (store / "shard-1").rename(tmp_path / "wrong")
    (tmp_path / "backup").rename(store / "shard-1")
    assert chart.send(Event("Add", {"n": 2})).context == {"seen": [1, 2]}

    assert ActorSystem.stop_shards(store) == 2
    assert "stopped" in refusal()
    shutil.rmtree(store / "shard-1")
    with pytest.raises(StoreError, match="there is no cuebook store"):
        open_shop()


def test_clients_ride_out_a_deployment(open_shop, store):
    system = open_shop()
    run = system.start_workflow("collect", [Channel("inbox")])
    result, token = run.result(block=False), run.channel_tokens["inbox"]

    ActorSystem.stop_shards(store)
    with pytest.raises(StarlarkError, match="oops"):
        open_shop(workflows={"echo": "def main(w): oops"})
    open_shop(workflows={"echo": "def main(w): return 'new'"})

    system.send_to_channel(token, "old")
    assert result.get() == ["old"]
    assert system.start_workflow("echo").result() == "new"


def test_clients_that_open_a_new_store_at_once_get_the_same_one(open_shop):
    with ThreadPoolExecutor(3) as pool:
        systems = list(pool.map(lambda _: open_shop(), range(3)))

    for shard in (0, 1):
        assert len({process_of(system, shard) for system in systems}) == 1


def test_the_key_in_the_clients_environment_goes_to_every_shard(open_shop, store, monkeypatch):
    monkeypatch.setenv("CUEBOOK_SECRET_KEY", "right")
    flow = 'load("module:shop", "reverse")\ndef main(w, x): return gather(reverse(x))'
    assert open_shop().start_workflow(flow, [Sensitive("abc")]).result() == "cba"
    assert list(store.rglob("secret.key")) == []

    ActorSystem.stop_shards(store)
    monkeypatch.setenv("CUEBOOK_SECRET_KEY", "wrong")
    with pytest.raises(SecretError):
        open_shop()


def test_a_nodes_own_key_does_not_replace_the_shared_one(open_shop, store):
    run = open_shop().start_workflow("collect", [Sensitive("abc")], key=next(keys_on(1)))
    ActorSystem.stop_shards(store)

    with ActorSystem(store / "shard-1") as with_the_key_file:
        assert with_the_key_file.get(run.key).key == run.key


def test_no_second_store_is_made_while_the_first_ones_shards_run(open_shop, store, tmp_path):
    open_shop(nodes=None)
    store.rename(tmp_path / "out of sight")

    with pytest.raises(StoreError, match="are running, but their store is not on the nodes given"):
        open_shop(nodes=["b"])
    assert not store.exists()


def test_shards_given_no_nodes_are_pinned_to_the_name_of_the_callers_node(nodes):
    assert selector_for(None) == {"cuebook-node": "a"}


def test_what_cannot_be_placed_or_sent_is_refused(open_shop, store):
    with pytest.raises(Unavailable, match="no living Ray node has the label cuebook-node=c"):
        open_shop(nodes=["a", "c"])
    assert not store.exists()

    locked, lock = Module("locked"), threading.Lock()
    locked.action(lambda: lock.locked(), name="peek")
    with pytest.raises(BadArgument, match="cannot send"):
        open_shop(modules=[locked])
