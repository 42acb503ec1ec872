"""Mailboxes, shards, supervision and timers, written once for every language.

Start at `shard.py` for the commit loop, `resident.py` for one actor, and `supervision.py` for how
runs start and end.
"""
