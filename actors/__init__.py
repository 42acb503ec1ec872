"""cuebook's API: durable workflows and statecharts, as actors in your own process."""

# The names are listed in `exports`. They load on first use, so that the command line starts fast.

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cuebook.actors.exports import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__" or not name.startswith("_"):
            _load_exports()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        _load_exports()
        return list(globals())


def _load_exports() -> None:
    exports = import_module(f"{__name__}.exports")
    globals().update({name: getattr(exports, name) for name in ("__all__", *exports.__all__)})
