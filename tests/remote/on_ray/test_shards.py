"""Shards on the Ray that cuebook starts. Tests share one store, since each shard is a process."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
import ray

from cuebook.actors import (
    ActorSystem,
    BadArgument,
    Channel,
    Event,
    Sensitive,
    StoreError,
    Unavailable,
    http_module,
)
from cuebook.actors.remote.cluster.shards import _name
from cuebook.actors.remote.cluster.stream import RayStream
from cuebook.actors.remote.layout import read_manifest
from tests.support import shop
from tests.support.shards import keys_on, kill_shard, process_of

REVERSE = 'load("module:shop", "reverse")\ndef main(w, x): return gather(reverse(x))'


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sharded")


@pytest.fixture(scope="module")
def system(path):
    options = shop.OPTIONS | {"modules": [shop.shop, http_module("web", "http://127.0.0.1:1")]}
    with ActorSystem.on_ray(path, shards=2, patience=shop.PATIENCE_S, **options) as system:
        yield system
    ActorSystem.stop_shards(path)


def test_clients_share_shards_that_outlive_them(system, path):
    with ActorSystem.on_ray(path, shards=2) as second:
        run = second.start_workflow("collect", [Channel("inbox")])
        token = run.channel_tokens["inbox"]
        processes = [process_of(second, shard) for shard in (0, 1)]

    with ActorSystem.connect(path) as on_the_same_machine:
        on_the_same_machine.send_to_channel(token, "shared")

    assert system.get(run.key).result() == ["shared"]
    assert [process_of(system, shard) for shard in (0, 1)] == processes
    assert len({os.getpid(), *processes}) == 3


def test_a_killed_shard_is_restarted_and_resumes(system):
    chart = system.start_machine("tally", key=next(keys_on(1, "killed")))
    chart.send(Event("Add", {"n": 1}))

    killed = kill_shard(system, 1)

    assert chart.send(Event("Add", {"n": 2})).context == {"seen": [1, 2]}
    assert process_of(system, 1) != killed


@pytest.mark.cluster
def test_a_call_to_a_frozen_shard_does_not_wait_for_ever(system, path):
    with ActorSystem.on_ray(path, shards=2, patience=0) as impatient:
        os.kill(process := process_of(impatient, 1), signal.SIGSTOP)
        try:
            with pytest.raises(Unavailable, match="shard 1"):
                impatient.get(next(keys_on(1)), block=False).get(timeout=30)
        finally:
            os.kill(process, signal.SIGCONT)


def test_a_call_that_ray_repeats_or_reorders_ends_its_session(system, path):
    for number in (0, 2):
        stream = RayStream(_name(path, 0), read_manifest(path)[0])
        stream.send(b"")

        assert not ray.get(stream._host.write.remote(stream._session, number, b"again"))
        assert stream.receive() == b""


def test_an_actor_serves_no_other_store_at_its_path(system, path):
    with pytest.raises(ConnectionError, match="another store"):
        RayStream(_name(path, 0), "a later store's shard")


def test_a_store_is_opened_only_in_the_way_that_it_was_made(system, path, tmp_path):
    ActorSystem(tmp_path).close()

    with pytest.raises(StoreError, match="made with shards=2, and cannot be opened with shards=3"):
        ActorSystem.on_ray(path, shards=3)
    with pytest.raises(StoreError, match=r"on_ray\(path, shards=2\)"):
        ActorSystem(path)
    with pytest.raises(StoreError, match="not sharded"):
        ActorSystem.on_ray(tmp_path, shards=2)
    with pytest.raises(BadArgument, match="shards"):
        ActorSystem.on_ray(path, shards=0)


def test_shards_share_one_key_and_ray_records_neither_it_nor_a_secret(system, path):
    for shard in (0, 1):
        key = next(keys_on(shard, "secret"))
        assert system.start_workflow(REVERSE, [Sensitive("hunter2")], key=key).result() == "2retnuh"

    (secret_key,) = {file.read_bytes().strip() for file in path.glob("shard-*/secret.key")}
    session = Path(ray._private.worker._global_node.get_session_dir_path())
    recorded = [file.read_bytes() for file in session.rglob("*") if file.is_file()]
    recorded.append(repr(ray.util.list_named_actors(all_namespaces=True)).encode())
    assert not any(secret_key in each or b"hunter2" in each for each in recorded)


def test_the_ray_that_cuebook_starts_is_on_loopback_and_wants_a_token(system):
    listing = subprocess.run(["ss", "-Hltun"], capture_output=True, text=True, check=True).stdout
    addresses = [line.split()[4] for line in listing.splitlines()]

    assert addresses
    assert [each for each in addresses if "127.0.0.1" not in each] == []
    assert ray._raylet.get_authentication_mode() == ray._raylet.AuthenticationMode.TOKEN
    assert not any(each.endswith(":8265") for each in addresses)  # the dashboard's port
