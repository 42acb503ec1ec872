"""Where structlog's events go when this command is the application."""

import json
import logging
from collections.abc import Callable, MutableMapping
from datetime import UTC, datetime
from typing import Any, NoReturn

import structlog

from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.values import jsonable, time_text, value_text

Listener = Callable[[str, MutableMapping[str, Any]], None]
"""Is given a level and an event, on the thread that logged it."""


def listen(least_level: str, listener: Listener) -> None:
    def hand_over(_: object, level: str, event: MutableMapping[str, Any]) -> NoReturn:
        listener(level, event)
        raise structlog.DropEvent

    logging.getLogger("cuebook").setLevel(least_level.upper())
    structlog.configure(processors=[hand_over])


def write_line(level: str, event: MutableMapping[str, Any]) -> None:
    name = event.pop("event", "")
    details = (
        f" {key}={value_text(it, 1000)}" for key, it in event.items() if it not in (None, {})
    )
    terminal.note(f"{time_text(datetime.now(UTC), 'milliseconds')} {level} {name}", *details)


def write_json(level: str, event: MutableMapping[str, Any]) -> None:
    terminal.note(json.dumps(jsonable({"time": datetime.now(UTC), "level": level, **event})))
