"""`cuebook replay`."""

from collections.abc import Iterable, Mapping
from typing import Any

from cuebook.actors.api.history import read_entry, read_item
from cuebook.actors.api.info import as_datetime
from cuebook.actors.cli.exits import WrongCall
from cuebook.actors.cli.inspection.new_code import NewCode
from cuebook.actors.cli.inspection.replaying import Check, Moment
from cuebook.actors.cli.output import terminal
from cuebook.actors.cli.output.progress import with_progress
from cuebook.actors.cli.output.terminal import Coloured, faint
from cuebook.actors.cli.output.values import counted, jsonable, time_text, value_text
from cuebook.actors.cli.views.actors import full_key
from cuebook.actors.cli.views.history import entry_json, item_json, item_text, print_entry
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.replay import Divergence
from cuebook.journal.effects import Effect

_LONGEST_EFFECT = 1000


def print_checks(
    checks: Iterable[Check | None], total: int | None, new_code: NewCode | None, as_json: bool
) -> bool:
    """Say whether every history agreed."""
    actors = messages = 0
    faulty: list[Check] = []
    for check in filter(None, with_progress(checks, "Replaying", total)):
        actors += 1
        messages += check.messages
        if not check.agrees:
            faulty.append(check)
    if new_code is not None and not actors:
        raise WrongCall(f"there is no history of {' or '.join(new_code.names)} to replay")
    if as_json:
        differences = [_check_json(check, new_code) for check in faulty]
        terminal.say_json(
            {"ok": not faulty, "actors": actors, "messages": messages, "differences": differences}
        )
        return not faulty
    for check in faulty:
        _print_check(check, new_code)
    verdict = f"{len(faulty):,} did not agree" if faulty else "every effect agrees with the record"
    histories = counted(actors, "history", "histories")
    of = f" of {' and '.join(new_code.names)} against {new_code.path}" if new_code else ""
    terminal.say(f"Replayed {histories}{of}, {counted(messages, 'message')}: {verdict}.")
    return not faulty


def print_moment(moment: Moment, new_code: NewCode | None, as_json: bool) -> bool:
    head, divergence = moment.head, moment.divergence
    entry = read_entry(moment.position, moment.entry)
    if as_json:
        difference = divergence and _divergence_json(head, divergence, new_code)
        about = {"key": head.key, "ok": divergence is None, "difference": difference}
        terminal.say_json(about | entry_json(entry) | {"state": jsonable(moment.state)})
    else:
        if divergence is not None:
            _print_divergence(head, divergence, new_code)
        terminal.say(f"{head.key} after message {moment.position} of 0 to {head.position - 1}")
        print_entry(entry)
        _print_state(moment.state)
    return divergence is None


def _check_json(check: Check, new_code: NewCode | None) -> dict[str, Any]:
    head = check.head
    about = {"key": head and head.key, "namespace": head and head.namespace}
    if head is not None and check.divergence is not None:
        return about | _divergence_json(head, check.divergence, new_code)
    return about | {"position": check.messages, "error": check.error}


def _divergence_json(head: Head, found: Divergence, new_code: NewCode | None) -> dict[str, Any]:
    return {
        "position": found.position,
        "file": str(new_code.path) if new_code else head.name,
        "line": _line(found),
        "recorded": found.recorded and item_json(read_item(found.recorded)),
        "new": found.replayed and item_json(read_item(found.replayed)),
    }


def _print_check(check: Check, new_code: NewCode | None) -> None:
    if check.head is not None and check.divergence is not None:
        _print_divergence(check.head, check.divergence, new_code)
    else:
        who = full_key(check.head) if check.head else "An actor"
        terminal.say(Coloured(f"{who} cannot be replayed at message {check.messages}", "red"))
        terminal.say_lines(check.error or "", "  ")


def _print_divergence(head: Head, found: Divergence, new_code: NewCode | None) -> None:
    line = _line(found)
    place = f"{new_code.path if new_code else head.name}:{line}" if line else ""
    heading = f"{full_key(head)} differs at message {found.position}"
    terminal.say(Coloured(heading, "red"), place and f", {place}")
    terminal.say("  recorded: ", *_effect(found.recorded))
    terminal.say("  new:      ", *_effect(found.replayed))


def _line(found: Divergence) -> int | None:
    """In the new code, or if its effect has none, in the old."""
    return getattr(found.replayed, "line", None) or getattr(found.recorded, "line", None) or None


def _effect(effect: Effect | None) -> list[terminal.Part]:
    if effect is None:
        return ["nothing"]
    line = getattr(effect, "line", 0)
    return [item_text(read_item(effect), _LONGEST_EFFECT), faint(f"  (line {line})" * (line > 0))]


def _print_state(state: Mapping[str, Any]) -> None:
    """A behaviour decides what is in it. Stacks are drawn, and the rest is listed."""
    for name, value in state.items():
        if name == "stack":
            _print_stack("call stack, outermost first", value)
        elif name == "tasks":
            for stack in value:
                _print_stack("a task beside it", stack)
        elif name == "timers":
            for path, due in value.items():
                terminal.say(f"timer: {path or 'the machine'}, due {time_text(as_datetime(due))}")
        elif name == "open":
            for each in value[:20]:
                terminal.say(f"open: #{each['op']} {each['name']}, from {each['started_at']}")
            if len(value) > 20:
                terminal.say(f"open: and {len(value) - 20:,} more")
        elif value or name == "context":
            shown = value if isinstance(value, str) else value_text(value, None)
            terminal.say(f"{name.replace('_', ' ')}: {shown}")


def _print_stack(title: str, frames: list[dict[str, Any]]) -> None:
    if frames:
        terminal.say(f"{title}:")
    for frame in frames:
        terminal.say(f"  {frame['file']}:{frame['line']} in {frame['function']}: {frame['source']}")
        for name, shown in frame["variables"].items():
            terminal.say(f"      {name} = {shown}")
