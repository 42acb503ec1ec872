"""The string methods about case and kinds of character.

As in starlark-go, case is mapped one code point to one: `"ß".upper()` is `"ß"`, not `"SS"`.
"""

from collections.abc import Callable
from unicodedata import category

from cuebook.starlark_host.language.attributes import method_of
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, SHORT
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.library.strings import WHITESPACE, charge_copy


def _title(char: str) -> str:
    mapped = char.title()
    return mapped if len(mapped) == 1 else char


def _upper(char: str) -> str:
    mapped = char.upper()
    return mapped if len(mapped) == 1 else _title(char)


def _lower(char: str) -> str:
    return char.lower()[0]


def _is_cased(char: str) -> bool:
    return category(char) in ("Lu", "Ll", "Lt") or _upper(char) != char or _lower(char) != char


def _all_upper(text: str) -> str:
    return "".join(map(_upper, text))


def _all_lower(text: str) -> str:
    return "".join(map(_lower, text))


def _titled(text: str) -> str:
    chars, in_word = [], False
    for char in text:
        chars.append(_lower(char) if in_word else _title(char))
        in_word = _is_cased(char)
    return "".join(chars)


def _is_titled(text: str) -> bool:
    return any(map(_is_cased, text)) and text == _titled(text)


def _define(name: str, on_ascii: Callable[[str], object], on_any: Callable[[str], object]) -> None:
    @method_of(str, name)
    def apply(text: str, thread: Thread, /) -> object:
        if len(text) <= SHORT and text.isascii():
            return on_ascii(text)
        charge_copy(thread.meter, text)
        if text.isascii():
            thread.meter.charge(len(text) // SCANNED_PER_STEP)
            return on_ascii(text)
        thread.meter.charge(2 + 2 * len(text))
        return on_any(text)


def _is_space(text: str) -> bool:
    return bool(text) and not text.strip(WHITESPACE)


_define("upper", str.upper, _all_upper)
_define("lower", str.lower, _all_lower)
_define("title", str.title, _titled)
_define("capitalize", str.capitalize, lambda text: _title(text[0]) + _all_lower(text[1:]))
_define("isupper", str.isupper, lambda s: any(map(_is_cased, s)) and s == _all_upper(s))
_define("islower", str.islower, lambda s: any(map(_is_cased, s)) and s == _all_lower(s))
_define("istitle", str.istitle, _is_titled)
_define("isalpha", str.isalpha, str.isalpha)
_define("isdigit", str.isdecimal, str.isdecimal)
_define("isalnum", str.isalnum, lambda text: all(c.isalpha() or c.isdecimal() for c in text))
_define("isspace", _is_space, _is_space)
