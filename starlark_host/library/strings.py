"""The string methods that search, split and join."""

import re
from collections.abc import Callable

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.attributes import method_of
from cuebook.starlark_host.language.census import SLOT_BYTES, TEXT_BYTES, text_bytes
from cuebook.starlark_host.language.indexing import span
from cuebook.starlark_host.language.iteration import FREE_SLOTS, elements
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import (
    Collection,
    List,
    Value,
    new_list,
    refusal,
    type_name,
    wrong_argument,
)

WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
"""Unicode's. Python adds four control characters."""

_ASCII_WHITESPACE = WHITESPACE[:6]
_SPACES = re.compile(f"[{WHITESPACE}]+")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def charge_copy(meter: Meter, text: str) -> None:
    """Pay for reading `text` once, and for a result as large."""
    if len(text) > SHORT:
        meter.allocate(text_bytes(text))
        meter.charge(len(text) // CHARS_PER_STEP)


def _charge_backward_search(meter: Meter, length: int, needle: str) -> None:
    """Python's forward search is linear, but backwards it may retry the needle at each place."""
    meter.charge(length * (len(needle) // 16) // CHARS_PER_STEP)


def _bounds(text: str, start: Value, end: Value) -> tuple[int, int]:
    if start is None and end is None:
        return 0, len(text)
    within = span(len(text), start, end)
    return within.start, max(within.start, within.stop)


def _searcher(name: str) -> None:
    backwards, must_find = name.startswith("r"), name.endswith("index")

    @method_of(str, name)
    def search(
        text: str, thread: Thread, sub: str, start: Value = None, end: Value = None, /
    ) -> int:
        if start is None and end is None and len(text) <= SHORT:
            found = text.rfind(sub) if backwards else text.find(sub)
            if found >= 0 or not must_find:
                return found
        start, end = _bounds(text, start, end)
        if backwards:
            _charge_backward_search(thread.meter, end - start, sub)
        found = text.rfind(sub, start, end) if backwards else text.find(sub, start, end)
        if found < 0 and must_find:
            raise StarlarkError(f"{name}: substring not found")
        searched = end - start if found < 0 else end - found if backwards else found - start
        thread.meter.charge(1 + (searched + len(sub)) // CHARS_PER_STEP)
        return found


def _affix_test(name: str, test: Callable[..., bool]) -> None:
    @method_of(str, name)
    def has_affix(
        text: str, thread: Thread, affix: Value, start: Value = None, end: Value = None, /
    ) -> bool:
        if start is None and end is None and type(affix) is str and len(affix) <= SHORT:
            return test(text, affix)
        start, end = _bounds(text, start, end)
        for candidate in affix if type(affix) is tuple else (affix,):
            if type(candidate) is not str:
                raise wrong_argument(name, "affix", candidate, "string or tuple of strings")
            thread.meter.charge(1 + len(candidate) // CHARS_PER_STEP)
            if test(text, candidate, start, end):
                return True
        return False


def _stripper(name: str, strip: Callable[[str, str], str]) -> None:
    @method_of(str, name)
    def stripped(text: str, thread: Thread, chars: str = "", /) -> str:
        if len(text) + len(chars) <= SHORT:
            return strip(text, chars or (_ASCII_WHITESPACE if text.isascii() else WHITESPACE))
        charge_copy(thread.meter, text)
        thread.meter.charge((1 + len(text)) * (len(chars) // 64) // CHARS_PER_STEP)
        result = strip(text, chars or WHITESPACE)
        thread.meter.charge((len(text) - len(result)) // 16 + len(chars) // CHARS_PER_STEP)
        return result


for _name in ("find", "rfind", "index", "rindex"):
    _searcher(_name)
_affix_test("startswith", str.startswith)
_affix_test("endswith", str.endswith)
_stripper("strip", str.strip)
_stripper("lstrip", str.lstrip)
_stripper("rstrip", str.rstrip)


@method_of(str)
def count(text: str, thread: Thread, sub: str, start: Value = None, end: Value = None, /) -> int:
    if start is None and end is None and len(text) <= SHORT:
        return text.count(sub)
    start, end = _bounds(text, start, end)
    thread.meter.charge(1 + 2 * (end - start) // CHARS_PER_STEP)
    return text.count(sub, start, end)


@method_of(str)
def removeprefix(text: str, thread: Thread, prefix: str, /) -> str:
    charge_copy(thread.meter, text)
    return text.removeprefix(prefix)


@method_of(str)
def removesuffix(text: str, thread: Thread, suffix: str, /) -> str:
    charge_copy(thread.meter, text)
    return text.removesuffix(suffix)


def _at_most(limit: int, text: str) -> int:
    """A count of replacements or splits, where negative means all, as one that Python takes."""
    return limit if 0 <= limit <= len(text) else len(text) + 1


@method_of(str)
def replace(text: str, thread: Thread, old: str, new: str, count: int = -1, /) -> str:
    if count == -1 and (len(text) + 1) * (len(new) + 1) <= 4 * SHORT:
        result = text.replace(old, new)
        if len(result) <= SHORT:
            return result
    meter = thread.meter
    count = min(text.count(old), _at_most(count, text))
    size = len(text) + count * (len(new) - len(old))
    meter.allocate(size if text.isascii() and new.isascii() else 4 * size)
    meter.charge(1 + 2 * len(text) // CHARS_PER_STEP + count // 8)
    return text.replace(old, new, count)


@method_of(str)
def join(separator: str, thread: Thread, iterable: Collection, /) -> str:
    meter = thread.meter
    parts: Value = iterable
    if type(parts) is List and len(parts) <= FREE_SLOTS:
        meter.fuel -= 1 + len(parts) // 4  # which the next statement checks
    else:
        parts = elements(meter, iterable)
        meter.charge(1 + len(parts) // 4)
    size = len(separator) * (len(parts) - 1)
    for part in parts:
        if type(part) is not str:
            raise refusal(f"join: got an element of type {type_name(part)}, want string", part)
        size += len(part)
    if size > SHORT:
        narrow = separator.isascii() and all(map(str.isascii, parts))
        meter.allocate(size if narrow else 4 * size)
    return separator.join(parts)


def _check_separator(name: str, separator: str) -> None:
    if not separator:
        raise StarlarkError(f"{name}: empty separator")


@method_of(str)
def partition(text: str, thread: Thread, sep: str, /) -> tuple[str, str, str]:
    _check_separator("partition", sep)
    charge_copy(thread.meter, text)
    return text.partition(sep)


@method_of(str)
def rpartition(text: str, thread: Thread, sep: str, /) -> tuple[str, str, str]:
    _check_separator("rpartition", sep)
    charge_copy(thread.meter, text)
    _charge_backward_search(thread.meter, len(text), sep)
    return text.rpartition(sep)


def _charge_pieces(meter: Meter, text: str, pieces: int) -> None:
    meter.allocate(text_bytes(text) + pieces * (SLOT_BYTES + TEXT_BYTES))
    meter.charge(1 + 2 * len(text) // CHARS_PER_STEP + pieces // 4)


def _words(meter: Meter, text: str, splits: int) -> list[str]:
    """Split at runs of whitespace, paying as it goes, since their number is not known."""
    rest = text.lstrip(WHITESPACE)
    charge_copy(meter, text)
    meter.charge(3 + len(text) // 16)
    words: list[str] = []
    start = 0
    for gap in _SPACES.finditer(rest):
        if len(words) == splits:
            break
        words.append(rest[start : gap.start()])
        start = gap.end()
        if len(words).bit_count() == 1:  # each time that they double
            meter.allocate(2 * len(words) * (SLOT_BYTES + TEXT_BYTES))
            meter.charge(len(words))
    return [*words, rest[start:]] if start < len(rest) else words


@method_of(str)
def split(text: str, thread: Thread, sep: str | None = None, maxsplit: int = -1, /) -> List:
    python_agrees = sep or (sep is None and text.isascii() and text.isprintable())
    if python_agrees and -1 <= maxsplit <= SHORT and len(text) <= SHORT:
        pieces = new_list(text.split(sep, maxsplit))
        thread.meter.fuel -= 1 + len(pieces) // 2  # which the next statement checks
        return pieces
    splits = _at_most(maxsplit, text)
    if sep is None:
        return new_list(_words(thread.meter, text, splits))
    _check_separator("split", sep)
    _charge_pieces(thread.meter, text, min(text.count(sep), splits))
    return new_list(text.split(sep, splits))


@method_of(str)
def rsplit(text: str, thread: Thread, sep: str | None = None, maxsplit: int = -1, /) -> List:
    splits = _at_most(maxsplit, text)
    if sep is None:
        words = _words(thread.meter, text[::-1], splits)
        return new_list(word[::-1] for word in reversed(words))
    _check_separator("rsplit", sep)
    # As in starlark-go, separators that overlap are matched from the left.
    pieces = split(text, thread, sep)
    surplus = len(pieces) - splits
    if surplus > 1:
        pieces[:surplus] = [sep.join(pieces[:surplus])]
    return pieces


@method_of(str)
def splitlines(text: str, thread: Thread, keepends: bool = False, /) -> List:
    _charge_pieces(thread.meter, text, text.count("\n"))
    if keepends:
        thread.meter.charge(len(text) // 16)
        return new_list(_LINE.findall(text))
    return new_list(text.removesuffix("\n").split("\n") if text else ())
