"""`cuebook history`, and how any view shows a message or an effect."""

import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from cuebook.actors.api.history import HistoryEntry, Item, read_entry
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.terminal import Coloured, faint
from cuebook.actors.cli.output.values import SHORT, jsonable, shortened, time_text, value_text

_ONLY_IN_JSON = {
    "Start": {"run", "key", "code", "namespace", "annotations"},
    "Signal": {"id"},
    "ChannelValue": {"id"},
    "Delivery": {"id"},
    "Resolved": {"language"},
    "StartChild": {"by", "language"},
    "Restart": {"latest_code"},
}
_WORDS = frozenset({"status", "outcome", "verb", "kind", "channel", "name"})


def print_history(
    entries: Iterable[tuple[int, bytes]], *, live: bool, full: bool, as_json: bool
) -> None:
    decoded = (read_entry(position, data) for position, data in entries)
    if as_json and not live:
        terminal.say_json_list(map(entry_json, decoded))
        return
    for entry in decoded:
        if as_json:
            terminal.say_json(entry_json(entry))
        else:
            print_entry(entry, None if full else SHORT)
        if live:
            sys.stdout.flush()


def entry_json(entry: HistoryEntry) -> dict[str, Any]:
    return {
        "position": entry.position,
        "time": jsonable(entry.time),
        "message": item_json(entry.message),
        "effects": [item_json(effect) for effect in entry.effects],
    }


def item_json(item: Item) -> dict[str, Any]:
    return {"type": item.kind, **jsonable(item.fields)}


def print_entry(entry: HistoryEntry, most: int | None = SHORT) -> None:
    place = f"{entry.position:4}  {time_text(entry.time, 'milliseconds')}  "
    terminal.say(faint(place), _painted(entry.message, most))
    for effect in entry.effects:
        line = effect.fields.get("line")
        source = faint(f"  (line {line})" if line else "")
        terminal.say(faint("        -> "), _painted(effect, most), source)


def item_text(item: Item, most: int | None = SHORT) -> str:
    """Its kind, its op, and each field that says something."""
    fields, hidden = dict(item.fields), _ONLY_IN_JSON.get(item.kind, ())
    words = [item.kind]
    if (op := fields.pop("op", None)) is not None:
        words.append(f"#{op}")
    if item.kind == "CallAction":
        return " ".join([*words, _call_text(fields, most)])
    for name, value in fields.items():
        is_payload = name == "value" and not fields.get("failure")
        says_something = value not in (None, "", [], {}) and value is not False
        if name != "line" and name not in hidden and (is_payload or says_something):
            words.append(_field_text(name, value, most))
    if item.kind == "Retrying" and fields["due"] is None:
        words.append("parked until a redrive")
    return " ".join(words)


def _painted(item: Item, most: int | None) -> terminal.Part:
    text = item_text(item, most)
    return Coloured(text, "red") if item.fields.get("failure") else text


def _call_text(fields: dict[str, Any], most: int | None) -> str:
    args = fields["args"]
    positional, named = ((), args["inputs"]) if fields["step"] else (args, fields["kwargs"])
    arguments = [value_text(each, most) for each in positional]
    arguments += [f"{name}={value_text(each, most)}" for name, each in named.items()]
    return f"{fields['name']}({shortened(', '.join(arguments), most)})"


def _field_text(name: str, value: Any, most: int | None) -> str:
    if name == "failure":
        return shortened(f"({value['kind']}: {value['type']}: {value['message']})", most)
    if name in _WORDS:
        return shortened(value, most)
    if isinstance(value, datetime):
        return f"{name}={time_text(value, 'milliseconds')}"
    return f"{name}={value_text(value, most)}"
