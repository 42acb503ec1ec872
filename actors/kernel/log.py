"""structlog events, over the standard logger `cuebook`. The application decides where they go."""

import logging
from contextlib import suppress
from functools import cache
from typing import Any

from cuebook.actors.kernel.head import Head

_logger = logging.getLogger("cuebook")
_logger.addHandler(logging.NullHandler())
is_logged = _logger.isEnabledFor


class EventLog:
    """Events wait for their commit, so each is logged once, and never on replay."""

    def __init__(self) -> None:
        self._pending: list[tuple[int, str, dict[str, Any]]] = []
        self.is_verbose = False
        """Whether routine events may be wanted, so that they cost nothing if they are not."""

    def begin_batch(self) -> None:
        self.is_verbose = is_logged(logging.INFO)

    def event(self, level: int, name: str, head: Head, **details: Any) -> None:
        if is_logged(level):
            self._pending.append((level, name, about(head) | details))

    def committed(self) -> None:
        if self._pending:
            pending, self._pending = self._pending, []
            for level, name, details in pending:
                log_now(level, name, **details)

    def roll_back(self) -> None:
        self._pending.clear()


def about(head: Head) -> dict[str, Any]:
    """What every event of an actor carries."""
    return {
        "key": head.key,
        "parent": head.parent_key,
        "namespace": head.namespace,
        "annotations": dict(head.annotations),  # A processor may change what it is given.
    }


def log_now(level: int, name: str, **details: Any) -> None:
    if is_logged(level):
        with suppress(Exception):  # As in `logging`: a broken processor must not break the work.
            _structured_logger().log(level, name, **details)


def _structured_logger() -> Any:
    import structlog  # slow to import, and unused while nothing is logged

    if structlog.is_configured():
        return structlog.wrap_logger(_logger, wrapper_class=structlog.stdlib.BoundLogger)
    return _plain_logger()


@cache
def _plain_logger() -> Any:
    import structlog

    renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
    return structlog.wrap_logger(_logger, [renderer], structlog.stdlib.BoundLogger)
