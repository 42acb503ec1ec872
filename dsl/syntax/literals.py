"""The values of strings and numbers."""

import re

from cuebook.dsl.errors import DslError, quote
from cuebook.dsl.syntax.tree import Word

# As in Python, a backslash before any other character stands for itself.
_ESCAPE = re.compile(r"""\\(?:[\\'"abfnrtv]|([0-7]{1,3})|x.{0,2}|u.{0,4}|U.{0,8}|N(?:{[^}]*})?)""")


def string_value(word: Word) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1]:
            return chr(int(match[1], 8))
        try:
            return match[0].encode("ascii").decode("unicode_escape")
        except UnicodeError:
            place = word.place._replace(column=word.place.column + 1 + match.start())
            raise DslError(f"bad escape {quote(match[0])} in a string", place) from None

    return _ESCAPE.sub(unescape, word.text[1:-1])


def number_value(word: Word) -> int | float:
    if not word.text.lstrip("+-").isdigit():
        return float(word.text)
    try:
        return int(word.text)
    except ValueError:
        raise DslError("this number has too many digits", word.place) from None
