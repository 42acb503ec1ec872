"""Source text to tokens, with indentation made explicit and literals decoded."""

import re
from collections.abc import Iterator, Mapping
from math import isinf
from typing import Any

from cuebook.journal.limits import Limits
from cuebook.starlark_host.errors import StarlarkError, past_limit
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.numbers import int_from_digits
from cuebook.starlark_host.language.source import Source

_TOKEN = re.compile(
    r"""(?:[ \t]+|\\\n|\#[^\n]*)*+
    (?: (?P<string>(?:rb|r|b)?(?: "{3}(?:[^"\\]+|\\.|"(?!""))*+"{3} | "(?!"")(?:[^"\\\n]+|\\.)*+"
                                | '{3}(?:[^'\\]+|\\.|'(?!''))*+'{3} | '(?!'')(?:[^'\\\n]+|\\.)*+'))
      | (?P<word>[^\W\d]\w*)
      | (?P<number>0[xXoObB][0-9a-fA-F]*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]*)?)
      | (?P<symbol>(?:<<|>>|//|[-+*/%&|^<>=!])=|<<|>>|//|\*\*|[-+*/%&|^<>=~.,:;])
      | (?P<opener>[(\[{]) | (?P<closer>[)\]}])
      | (?P<newline>\n) | (?P<end>\Z) | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_INDENTATION = re.compile(r"[ \t]*")
_ESCAPE = re.compile(
    r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL
)
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"\n": ""}
_INT = re.compile(r"0[xX]([0-9a-fA-F]+)|0[oO]([0-7]+)|0[bB]([01]+)|(0+|[1-9][0-9]*)")
_FLOAT = re.compile(r"(?=.*[.eE])[0-9.]+(?:[eE][-+]?[0-9]+)?")

_CLASSES = {
    **dict.fromkeys(["+", "-"], "SIGN"),
    **dict.fromkeys(["/", "//", "%", "&", "|", "^", "<<", ">>"], "OPERATOR"),
    **dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], "OPERATOR"),
    **{f"{op}=": "AUGMENTED" for op in ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>"]},
}
_NO_EXCEPTIONS = "Starlark has no exceptions; use fail()"
_RESERVED = {
    "while": "Starlark has no while loops; use for with range() and break",
    "is": "use == instead",
    **dict.fromkeys(["import", "from"], "use load()"),
    **dict.fromkeys(["try", "except", "finally", "raise"], _NO_EXCEPTIONS),
    **dict.fromkeys(["as", "class", "del", "global", "nonlocal", "with", "yield"], ""),
}


class Token:
    __slots__ = ("at", "type", "value")

    def __init__(self, terminal: str, value: Any, at: int) -> None:
        self.type = terminal
        self.value = value
        self.at = at


class Lexer:
    """`terminals` gives the grammar's name for each keyword and punctuation mark."""

    def __init__(self, source: Source, limits: Limits, terminals: Mapping[str, str]) -> None:
        self._source = source
        self._limits = limits
        self._meter = Meter(limits)  # for converting huge int literals
        self._terminals = {**terminals, **_CLASSES}
        self._indents = [0]
        self.open_brackets: list[Token] = []

    def __iter__(self) -> Iterator[Token]:
        terminals, brackets = self._terminals, self.open_brackets
        in_line = False
        for match in _TOKEN.finditer(self._source.text):
            kind = match.lastgroup or ""
            text, at = match[kind], match.start(kind)
            if kind == "newline" or kind == "end":
                if in_line and not brackets:
                    in_line = False
                    yield Token("_NEWLINE", text, at)
                continue
            if not in_line:
                in_line = True
                yield from self._indentation(match.start(), at)
            if kind == "word":
                if text in _RESERVED or not text.isascii():
                    self._check_word(text, at)
                yield Token(terminals.get(text, "NAME"), text, at)
            elif kind == "string":
                yield Token("LITERAL", self._string(text, at), at)
            elif kind == "number":
                yield Token("LITERAL", self._number(text, at), at)
            elif kind == "other":
                problem = "unterminated string" if text in "'\"" else f"unexpected {text!a}"
                raise self._error(at, problem)
            else:
                token = Token(terminals[text], text, at)
                yield token
                if kind == "opener":
                    brackets.append(token)
                    self._check_depth(len(brackets), "brackets", at)
                elif kind == "closer":
                    brackets.pop()  # the parser has accepted it, so it matches
        if not brackets:
            yield from (Token("_DEDENT", "", at) for _ in self._indents[1:])

    def _indentation(self, line_start: int, at: int) -> Iterator[Token]:
        margin = _INDENTATION.match(self._source.text, line_start)
        width = len(margin[0].expandtabs(8)) if margin else 0
        if width > self._indents[-1]:
            self._check_depth(len(self._indents), "blocks", at)
            self._indents.append(width)
            yield Token("_INDENT", "", at)
        while width < self._indents[-1]:
            self._indents.pop()
            if width > self._indents[-1]:
                raise self._error(at, "unindent does not match any outer indentation level")
            yield Token("_DEDENT", "", at)

    def _check_depth(self, depth: int, what: str, at: int) -> None:
        if depth > self._limits.nesting:
            refusal = past_limit(f"{what} are nested too deeply", "nesting", self._limits.nesting)
            raise self._source.error(at, refusal.message)

    def _check_word(self, word: str, at: int) -> None:
        if word in _RESERVED:
            raise self._error(at, f"{word} is a reserved word; {_RESERVED[word]}".rstrip("; "))
        for index, char in enumerate(word):
            if not (char.isascii() or char.isalpha()):
                raise self._error(at + index, f"unexpected {char!a}")

    def _number(self, text: str, at: int) -> int | float:
        if match := _INT.fullmatch(text):
            group = match.lastindex or 0
            try:
                return int_from_digits(self._meter, match[group], (16, 8, 2, 10)[group - 1])
            except StarlarkError as error:
                raise self._source.error(at, error.message) from None
        if text.isdigit():
            raise self._error(at, "an int cannot start with 0; for octal, start with 0o")
        if not _FLOAT.fullmatch(text) or isinf(float(text)):
            raise self._error(at, "invalid number")
        return float(text)

    def _string(self, text: str, at: int) -> str | bytes:
        quoted = text.lstrip("rb")
        prefix = text[: len(text) - len(quoted)]
        quotes = 3 if quoted.startswith(quoted[0] * 3) else 1
        body = quoted[quotes:-quotes]
        is_bytes = "b" in prefix
        if "\\" in body and "r" not in prefix:
            start = at + len(prefix) + quotes
            body = _ESCAPE.sub(lambda m: self._unescape(m[0], start + m.start(), is_bytes), body)
        return body.encode(errors="surrogateescape") if is_bytes else body

    def _unescape(self, escape: str, at: int, is_bytes: bool) -> str:
        letter = escape[1]
        if letter in _SIMPLE_ESCAPES:
            return _SIMPLE_ESCAPES[letter]
        is_octal = letter in "01234567"
        if len(escape) == 2 and not is_octal:
            shown = escape if letter.isprintable() else "\\"
            raise self._error(at, f"invalid escape sequence {shown}; write \\\\ for a backslash")
        code = int(escape[1:], 8) if is_octal else int(escape[2:], 16)
        if letter in "uU":
            if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
                raise self._error(at, f"invalid Unicode code point U+{code:04X}")
        elif code > 0x7F:
            if not is_bytes or code > 0xFF:
                raise self._error(at, f"non-ASCII escape {escape}; use \\u{code:04X}")
            return chr(0xDC00 + code)  # which encodes as that one byte
        return chr(code)

    def _error(self, at: int, problem: str) -> StarlarkError:
        return self._source.error(at, f"syntax error: {problem}")
