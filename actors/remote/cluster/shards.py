"""Finding a sharded store's actors, starting those that are not running, and stopping them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from logging import WARNING
from os import fsencode
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from cuebook.actors.arguments import BadArgument
from cuebook.actors.kernel.log import log_now
from cuebook.actors.remote import layout
from cuebook.actors.remote.client import Client
from cuebook.actors.remote.cluster import disks, runtime
from cuebook.actors.remote.cluster.host import Application, ShardHost
from cuebook.actors.remote.cluster.runtime import Selector
from cuebook.actors.remote.cluster.stream import NAMESPACE, RayStream, find_host
from cuebook.actors.remote.errors import Unavailable, unpack_error
from cuebook.actors.remote.router import Router
from cuebook.journal.errors import CuebookError, StoreError

_STARTING_S = 120
_STOPPING_S = 10
_MOST_CALLS_AT_ONCE = 100_000  # Each client keeps a read waiting.


def open_shards(
    directory: Path, nodes: Sequence[str | None], application: Application, patience_s: float
) -> Router:
    """`nodes` has an entry for each shard: a node's name, or `None` for this node."""
    _check_sendable(application)
    disks.refuse_plain_store(directory)
    if (shard_ids := layout.read_manifest(directory)) is not None:
        disks.check_count(directory, shard_ids, len(nodes))
    if not runtime.join():
        runtime.start_privately()
    selectors = [runtime.selector_for(node) for node in nodes]
    if shard_ids is None:
        shard_ids = _find_stores(directory, selectors) or _make_stores(
            directory, selectors, with_key_files=application.secret_key is None
        )
        disks.check_count(directory, shard_ids, len(nodes))
        with suppress(StoreError, OSError):  # A client need not be able to write there.
            disks.publish(directory, shard_ids)
    _start_hosts(directory, shard_ids, selectors, application)

    def reach(index: int, shard_id: str) -> Client:
        dial = partial(RayStream, _name(directory, index), shard_id)
        return Client(dial, f"shard {index} of {directory}", patience_s)

    with ThreadPoolExecutor() as pool:  # Each shard that is down takes seconds to find so.
        return Router(list(pool.map(reach, range(len(nodes)), shard_ids)))


def stop_shards(directory: Path) -> int:
    if not runtime.join():
        raise Unavailable("this process is in no Ray cluster: call ray.init() or set $RAY_ADDRESS")
    hosts = [host for host in map(find_host, _host_names(directory)) if host is not None]
    _stop(hosts)
    return len(hosts)


def _check_sendable(application: Application) -> None:
    try:
        ray.cloudpickle.dumps(application)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise BadArgument(
            f"Ray cannot send the modules and machines to the shards: {error}; define their "
            "actions in a file that every node can import"
        ) from error


def _name(directory: Path, index: int | str) -> str:
    return f"{blake2b(fsencode(directory), digest_size=8).hexdigest()}-shard-{index}"


def _host_names(directory: Path) -> list[str]:
    return [
        each["name"]
        for each in ray.util.list_named_actors(all_namespaces=True)
        if each["namespace"] == NAMESPACE and each["name"].startswith(_name(directory, ""))
    ]


def _find_stores(directory: Path, selectors: list[Selector]) -> list[str] | None:
    """Any node's manifest will do, but only all nodes together can say that there is none."""
    is_running = bool(_host_names(directory))  # First, since a manifest is older than its shards.
    alive = runtime.living(selectors)
    for selector, is_alive in zip(selectors, alive, strict=True):
        if is_alive and (shard_ids := _run_on(selector, layout.read_manifest, directory)):
            return list(shard_ids)
    if not all(alive):
        ((label, value),) = selectors[alive.index(False)].items()
        raise Unavailable(
            f"cannot make {directory}: no living Ray node has the label {label}={value}"
        )
    if is_running:
        raise StoreError(
            f"the shards of {directory} are running, but their store is not on the nodes given: "
            "name theirs in nodes=, or call stop_shards if the store has been deleted"
        )
    return None


def _make_stores(directory: Path, selectors: list[Selector], with_key_files: bool) -> list[str]:
    shard_ids, key = [], None
    for index, selector in enumerate(selectors):
        shard_ids.append(_run_on(selector, disks.make_store, directory, index, len(selectors)))
        if with_key_files:
            key = _run_on(selector, disks.share_key, directory, index, key)
    for selector in selectors:
        _run_on(selector, disks.publish, directory, shard_ids)
    return shard_ids


def _run_on(selector: Selector, function: Callable[..., Any], *args: object) -> Any:
    task = ray.remote(function).options(num_cpus=0, label_selector=selector).remote(*args)
    try:
        return ray.get(task, timeout=_STARTING_S)
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, CuebookError):
            raise error.cause from None
        raise Unavailable(f"the node with the labels {selector} failed: {error}") from None


def _start_hosts(
    directory: Path, shard_ids: list[str], selectors: list[Selector], application: Application
) -> None:
    """A shard that is already running is left as it is, well or not, so that the rest can work."""
    started, checks = [], []
    alive = runtime.living(selectors)
    for index, selector in enumerate(selectors):
        name, own = _name(directory, index), layout.shard_directory(directory, index)
        host = (
            None if find_host(name) else _start(name, selector, own, shard_ids[index], application)
        )
        if host is not None:
            started.append(host)
        if not alive[index]:
            log_now(WARNING, "node_down", store=str(own), labels=selector)
        elif host is not None:
            checks.append((own, host.problem.remote()))
    try:
        for own, check in checks:
            _check_started(own, check)
    except BaseException:
        _stop(started)  # or the next opening would find them, with what was wrong this time
        raise


def _start(
    name: str, selector: Selector, own: Path, shard_id: str, application: Application
) -> Any:
    """`None` if another client has just started it."""
    host = ray.remote(ShardHost).options(
        name=name,
        namespace=NAMESPACE,
        lifetime="detached",
        label_selector=selector,
        num_cpus=0,
        max_restarts=-1,
        max_task_retries=0,
        max_concurrency=_MOST_CALLS_AT_ONCE,
        enable_task_events=False,
    )
    try:
        return host.remote(own, shard_id, application)
    except ray.exceptions.ActorAlreadyExistsError:
        return None


def _check_started(own: Path, check: Any) -> None:
    try:
        problem = ray.get(check, timeout=_STARTING_S)
    except RayError as error:
        raise Unavailable(f"the shard of {own} did not start: {error}") from None
    if problem is not None:
        raise unpack_error(problem)


def _stop(hosts: list[Any]) -> None:
    if hosts:
        ray.wait(
            [host.stop.remote() for host in hosts], num_returns=len(hosts), timeout=_STOPPING_S
        )
    for host in hosts:
        ray.kill(host, no_restart=True)
