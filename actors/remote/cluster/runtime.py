"""Joining Ray or starting it, and finding nodes in it."""

import logging
import os
import secrets

import ray

from cuebook.actors.remote.errors import Unavailable

NODE_LABEL = "cuebook-node"
_NODE_ID_LABEL = "ray.io/node-id"

Selector = dict[str, str]


def join() -> bool:
    """Use the application's Ray, or else the one at `$RAY_ADDRESS`. False if there is neither."""
    if not ray.is_initialized() and (address := os.environ.get("RAY_ADDRESS")):
        try:
            ray.init(address)
        except ConnectionError as error:
            raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from None
    return bool(ray.is_initialized())


def start_privately() -> None:
    """A Ray for this process alone: on loopback, behind a token, and reporting to nobody."""
    os.environ |= {
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this is Ray's one switch for staying on loopback, on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("RAY_worker_niceness", "0")
    # Ray has read the environment already, when it was imported.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
    ray._raylet.Config.initialize("")  # type: ignore[attr-defined]
    ray.init("local", include_dashboard=False, logging_level=logging.WARNING)


def selector_for(node: str | None) -> Selector:
    """The labels of a named node, or of this one. A name outlasts a restart, and an id does not."""
    if node is not None:
        return {NODE_LABEL: node}
    context = ray.get_runtime_context()
    if (name := context.get_node_labels().get(NODE_LABEL)) is not None:
        return {NODE_LABEL: str(name)}
    return {_NODE_ID_LABEL: context.get_node_id()}


def living(selectors: list[Selector]) -> list[bool]:
    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return [any(each.items() <= node["Labels"].items() for node in nodes) for each in selectors]
