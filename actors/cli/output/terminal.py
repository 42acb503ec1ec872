"""Every line that the command writes. Whatever a terminal would act on is shown as an escape."""

import io
import json
import os
import re
import select
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple, TextIO

import click

# Control characters, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STDOUT = 1


class Coloured(NamedTuple):
    text: str
    colour: str


Part = str | Coloured


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def faint(text: str) -> Coloured:
    return Coloured(text, "bright_black")


def say(*parts: Part) -> None:
    """One line of the result."""
    _write(sys.stdout, parts)


def note(*parts: Part) -> None:
    """One line that is not the result."""
    _write(sys.stderr, parts)


def say_lines(text: str, indent: str = "") -> None:
    for line in text.split("\n"):
        say(indent, line)


def note_lines(text: str) -> None:
    for line in text.split("\n"):
        note(line)


def say_json(data: object) -> None:
    """JSON is written as ASCII, which is safe as it stands."""
    sys.stdout.write(json.dumps(data) + "\n")


def say_json_list(items: Iterable[object]) -> None:
    """An item a line, as they come."""
    opening = "["
    for item in items:
        sys.stdout.write(f"{opening}\n{json.dumps(item)}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def pause(seconds: float) -> None:
    """Sleep, unless the reader of the result leaves: with nothing to write, no write would tell."""
    watch = select.poll()
    watch.register(_STDOUT, 0)
    if any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0)):
        raise BrokenPipeError
    time.sleep(seconds)


def prepare_streams() -> None:
    """A result is the same under cron's bare locale as in a terminal."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _write(stream: TextIO, parts: Iterable[Part]) -> None:
    shown = [plain(part) if isinstance(part, str) else _paint(stream, part) for part in parts]
    stream.write("".join(shown).rstrip(" ") + "\n")


def _paint(stream: TextIO, part: Coloured) -> str:
    if os.environ.get("NO_COLOR") or not stream.isatty():
        return plain(part.text)
    return click.style(plain(part.text), fg=part.colour)
