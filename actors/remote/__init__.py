"""Reaching a shard from another process, or from another machine through Ray.

Start at `wire.py` for what is said, `server.py` for the owner's side and `client.py` for the other.
"""
