"""`cuebook.actors`, but each call to a runner opens an LMDB store and closes it again.

It can stand in for that module wherever only the runner's names are used.
"""

from tempfile import TemporaryDirectory

from cuebook import actors


class DictStore:
    def __init__(self):
        self._folder = TemporaryDirectory()
        self.path = self._folder.name

    def load(self, execution_id):
        return actors.LmdbStore(self.path).load(execution_id)


class DurableRunner:
    def __init__(self, store, *args, **options):
        self._open = lambda: actors.DurableRunner(actors.LmdbStore(store.path), *args, **options)

    def close(self):
        """Nothing stays open between calls."""

    def __getattr__(self, verb):
        def call(*args, **options):
            with self._open() as runner:
                return getattr(runner, verb)(*args, **options)

        return call


def __getattr__(name):
    return getattr(actors, name)
