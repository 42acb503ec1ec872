"""Parses one file. Importing this module imports lark and loads the parser's table."""

from pathlib import Path
from typing import cast

from lark import Token

from cuebook.dsl.syntax.nodes import NodeBuilder
from cuebook.dsl.syntax.tree import SourceFile
from cuebook.dsl.syntax.words import WordReader
from cuebook.journal.grammars import lalr_parser

_GRAMMAR = lalr_parser(Path(__file__).with_name("grammar.lark"), "basic", NodeBuilder())
_READER = WordReader(_GRAMMAR)


def parse(text: str, file: str | None, nesting: int) -> SourceFile:
    """Raises `DslError` for whatever is wrong without looking up a name."""
    parser = _GRAMMAR.parse_interactive()
    words = _READER.read(text, file, nesting)
    for word in words:
        # The parser reads only a token's `type`, and passes the token on as it is.
        parsed: SourceFile = parser.feed_token(cast(Token, word))
    parsed.end = words[-1].place
    return parsed
