"""Makes the kernel's slices small, so that small trees reach the paths that huge ones take."""

from contextlib import contextmanager

from cuebook.actors.kernel import (
    delivery,
    post,
    purging,
    residents,
    shard,
    supervision,
    tables,
    waking,
)
from cuebook.journal.stores import store

# Each is a set of sizes that shrink together, and the least that they may be.
KNOBS = (
    (post, tuple(name for name in vars(post) if name.startswith("_WORK_")), 1),
    (shard, ("_INTAKE",), 1),
    (supervision, ("_OPS_PER_SLICE",), 1),
    (delivery, ("_RELEASED_PER_SLICE",), 1),
    (waking, ("_REPLAY_WORK_PER_SLICE",), 1),
    (waking, ("_FIRST_SNAPSHOT_AT",), 1),
    (residents, ("_MESSAGES_PER_SNAPSHOT",), 1),
    (tables, ("_INLINE_OPS", "_INLINE_SEEN"), 0),
    (purging, ("ACTORS_PER_SLICE",), 1),
    (purging, ("_ROWS_PER_SLICE",), 8),
    (store, ("_FOLD_AT_FRAMES", "_HISTORY_ROW_BYTES"), 1),
)

ONE_MESSAGE_PER_COMMIT = {(post, name): 1 for name in KNOBS[0][1]}


def random_sizes(random):
    chance = random.choice((0, 0.5, 0.5, 1))
    return {
        (module, name): least + random.choice((0, 0, 1, 3))
        for module, names, least in KNOBS
        if random.random() < chance
        for name in names
    }


@contextmanager
def tuned(sizes):
    before = {place: getattr(*place) for place in sizes}
    _apply(sizes)
    try:
        yield
    finally:
        _apply(before)


def _apply(sizes):
    for (module, name), size in sizes.items():
        setattr(module, name, size)
