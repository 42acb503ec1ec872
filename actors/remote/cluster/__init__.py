"""Shards as Ray actors. Only `ActorSystem.on_ray` and `stop_shards` import this, and so Ray.

Ray places, restarts and carries bytes. A shard is an ordinary owner, and its actor relays the
owner's socket, so clients use the protocol that `connect` uses. Start at `shards.py`.
"""

from importlib.util import find_spec

from cuebook.journal.errors import CuebookError

if find_spec("ray") is None:
    raise CuebookError("running on Ray needs cuebook's ray extra: pip install 'cuebook[ray]'")
