"""Tokens to a syntax tree, by Lark's LALR parser, which does not recurse however deep the text."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lark

from cuebook.journal.grammars import lalr_parser
from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.starlark_host.errors import StarlarkError, shorten
from cuebook.starlark_host.language.compiler.builder import Malformed, TreeBuilder
from cuebook.starlark_host.language.compiler.lexer import Lexer, Token
from cuebook.starlark_host.language.compiler.syntax import Statement
from cuebook.starlark_host.language.source import Source

_DESCRIPTIONS = {
    "NAME": "a name",
    "_NEWLINE": "the end of the line",
    "_INDENT": "an indented block",
    "_DEDENT": "the end of the block",
    "$END": "the end of the file",
}
# Of all that could come next, these are the likely omissions.
_WORTH_WANTING = ("_INDENT", "COLON", "COMMA", "RPAR", "RSQB", "RBRACE", "ELSE", "_NEWLINE")

# Roughly what each kind of token costs to compile, in time and memory. Any other is one unit.
_UNITS = {
    "NAME": 2,
    **dict.fromkeys(["OPERATOR", "SIGN", "STAR", "TILDE", "AUGMENTED", "EQUAL", "NOT", "IN"], 6),
    **dict.fromkeys(["LPAR", "LSQB", "LBRACE", "DOT", "IF", "ELIF", "AND", "OR"], 6),
    **dict.fromkeys(["_NEWLINE", "SEMICOLON"], 3),
    "DEF": 25,
    **dict.fromkeys(["LAMBDA", "FOR"], 35),
}


class _GivenTokens(lark.lexer.Lexer):
    """Keeps Lark from building a lexer, as tokens are fed to it one by one."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[lark.Token]:
        return iter(())


@cache
def _parser() -> lark.Lark:
    return lalr_parser(Path(__file__).with_name("grammar.lark"), _GivenTokens, TreeBuilder())


@cache
def _terminals() -> dict[str, str]:
    return {terminal.pattern.value: terminal.name for terminal in _parser().terminals}


def parse(source: Source, limits: Limits) -> list[Statement]:
    lexer = Lexer(source, limits, _terminals())
    state: Any = _parser().parse_interactive("").parser_state
    units_left = most_units = _most_units(limits)
    try:
        for token in lexer:
            units_left -= _UNITS.get(token.type, 1)
            if units_left < 0:
                raise _too_much_code(source, token, most_units)
            state.feed_token(token)
        token = Token("$END", "", len(source.text.rstrip()))
        statements: list[Statement] = state.feed_token(token, is_end=True)
    except lark.UnexpectedToken:
        raise _unexpected(source, lexer, token, state) from None
    except Malformed as malformed:
        raise source.error(malformed.at, malformed.problem) from None
    return statements


def _most_units(limits: Limits) -> int:
    """Programs as people write them come to about one unit a byte, and the densest to six."""
    return 3 * max(limits.source_bytes, DEFAULT_LIMITS.source_bytes) // 2


def _too_much_code(source: Source, token: Token, most_units: int) -> StarlarkError:
    limit = f"the {most_units:,} units that the source_bytes limit allows"
    return source.error(token.at, f"too much code in one file: over {limit}; split it")


def _unexpected(source: Source, lexer: Lexer, token: Token, state: Any) -> StarlarkError:
    if token.type == "$END" and lexer.open_brackets:
        bracket = lexer.open_brackets[-1]
        return source.error(bracket.at, f"syntax error: '{bracket.value}' is never closed")
    if token.type == "_INDENT":
        return source.error(token.at, "syntax error: unexpected indentation")
    if token.type == "LITERAL":
        found = "a string" if isinstance(token.value, str | bytes) else "a number"
    elif token.type == "NAME":
        found = shorten(token.value)
    else:
        found = _DESCRIPTIONS.get(token.type) or f"'{token.value}'"
    return source.error(token.at, f"syntax error: got {found}, want {_wanted(state)}")


def _wanted(state: Any) -> str:
    table = state.parse_conf.parse_table.states
    accepted = [name for name in table[state.position] if _accepts(state, name)]
    if "LITERAL" in accepted:
        return "a statement" if "RETURN" in accepted else "an expression"
    if "_NEWLINE" in accepted:
        return _DESCRIPTIONS["_NEWLINE"]
    likely = [name for name in (*_WORTH_WANTING, "IN") if name in accepted]
    if "NAME" in accepted or not likely:
        likely = ["NAME"] if "NAME" in accepted else accepted
    elif len(likely) > 1 and "IN" in likely and "OPERATOR" in accepted:
        likely.remove("IN")
    spellings = {name: f"'{text}'" for text, name in _terminals().items()} | _DESCRIPTIONS
    return " or ".join(spellings[name] for name in likely if name in spellings)


def _accepts(state: Any, terminal: str) -> bool:
    """LALR tables list more than can really follow, so try it on a copy of the stack."""
    table, stack = state.parse_conf.parse_table.states, list(state.state_stack)
    while terminal.isupper() and terminal in table[stack[-1]]:
        _, rule = table[stack[-1]][terminal]
        if not isinstance(rule, lark.grammar.Rule):
            return True
        del stack[len(stack) - len(rule.expansion) :]
        stack.append(table[stack[-1]][rule.origin.name][1])
    return False
