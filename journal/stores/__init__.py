"""Where a shard keeps its bytes: one `Store` over LMDB or over memory."""

from cuebook.journal.stores.lmdb_backend import LmdbBackend
from cuebook.journal.stores.memory_backend import MemoryBackend
from cuebook.journal.stores.store import DAMAGED, Backend, Store

__all__ = ["DAMAGED", "Backend", "LmdbBackend", "MemoryBackend", "Store"]
