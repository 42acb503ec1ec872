"""Makes the requests of other processes take effect once, and in order.

A caller numbers its requests. When it loses its shard, it sends again all that have no answer. The
highest number taken is stored in the same commit as that request's effects, so one that is no
higher has had its turn: it is answered from the present state, and changes nothing.
"""

from cuebook.actors.kernel.tables import CALLERS
from cuebook.journal.packing import pack, unpack
from cuebook.journal.stores import Store

# A caller gives up within seconds of losing its shard, unless it is itself stopped.
_REMEMBERED_NS = 3600 * 10**9
_LOOKS_PER_NEWCOMER = 4


def take_turn(store: Store, caller: bytes, number: int, now: int) -> bool:
    """False if this request, or a later one, has been taken before."""
    row = CALLERS + caller
    if (stored := store.get(row)) is None:
        _forget_silent_neighbours(store, row, now)
    elif number <= unpack(stored)[0]:
        return False
    store.put(row, pack((number, now)))
    return True


def _forget_silent_neighbours(store: Store, row: bytes, now: int) -> None:
    """Callers' names are random, so this samples them evenly, and faster than they arrive."""
    for key, stored in store.scan(CALLERS, _LOOKS_PER_NEWCOMER, row):
        if now - unpack(stored)[1] > _REMEMBERED_NS:
            store.delete(key)
