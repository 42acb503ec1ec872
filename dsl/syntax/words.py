"""Decides which words are keywords, and finds syntax errors.

No keyword is reserved: `from state to to on on` is a transition. An LALR parser cannot choose
between keyword and name by itself, so every *reading* of the words is first run through its table,
side by side and without building anything. A reading dies at a word that it cannot take, nearly
always within two words, so the work is linear. If several reach the end, the one that took
keywords first wins. When the last one dies, that is the first word that cannot fit.
"""

from collections.abc import Iterator
from typing import Any

from lark import Lark, Token, UnexpectedCharacters
from lark.parsers.lalr_analysis import Shift

from cuebook.dsl.definition import Place
from cuebook.dsl.errors import DslError, quote, suggestion, too_deep
from cuebook.dsl.syntax.tree import Word

_END = "$END"
_STRAY = "$STRAY"
_MOST_READINGS = 8
_BRACKETS = {"{": 1, "(": 1, "[": 1, "}": -1, ")": -1, "]": -1}
_DESCRIPTIONS = {
    "NAME": "a name",
    "PATH": "a dotted name",
    "STRING": "a string",
    "DIGITS": "a whole number",
    "DECIMAL": "a number",
    _END: "the end of the file",
}

# Readings share their past, so both of these are linked lists: (last, the rest).
_Stack = tuple[int, Any]
_Terminals = tuple[str, Any] | None


class WordReader:
    def __init__(self, grammar: Lark) -> None:
        self._grammar = grammar
        table = grammar.parse_interactive().parser_state.parse_conf
        self._actions = table.states
        self._start: _Stack = (table.start_state, None)
        self._accepting = table.end_state
        self._spellings = {
            terminal.name: terminal.pattern.value
            for terminal in grammar.terminals
            if terminal.pattern.type == "str"
        }
        self._meanings: dict[str, tuple[str, ...]] = {
            name: (name, "NAME") for name, text in self._spellings.items() if text.isidentifier()
        }
        self._meanings["ON"] = ("_HOOK", "ON", "NAME")
        self._spellings["_HOOK"] = "on"

    def read(self, text: str, file: str | None, nesting: int) -> list[Word]:
        """Words that the parser is sure to accept, and then one that marks the end."""
        words: list[Word] = []
        readings: list[tuple[_Stack, _Terminals]] = [(self._start, None)]
        depth = 0
        for word in self._split(text, file):
            survivors: list[tuple[_Stack, _Terminals]] = []
            for stack, terminals in readings:
                for terminal in self._meanings.get(word.type) or (word.type,):
                    after = self._take(stack, terminal)
                    if after and all(after != other for other, _ in survivors):
                        survivors.append((after, (terminal, terminals)))
            if not survivors:
                raise self._misfit(word, [stack for stack, _ in readings], depth)
            readings = survivors[:_MOST_READINGS]
            words.append(word)
            depth += _BRACKETS.get(word.text, 0)
            if depth > nesting:
                raise too_deep("brackets", nesting, word.place)

        chosen, index = readings[0][1], len(words)
        while chosen is not None:
            (terminal, chosen), index = chosen, index - 1
            if terminal != words[index].type:
                words[index] = words[index]._replace(type=terminal)
        return words

    def _split(self, text: str, file: str | None) -> Iterator[Word]:
        lexer: Any = self._grammar.parse_interactive(text).lexer_thread
        tokens: Iterator[Token] = lexer.lex(None)
        offset = 0
        try:
            for token in tokens:
                place = Place(file, token.line or 1, token.column or 1)
                yield Word(token.type, token.value, place, offset)
                offset += len(token) + 1
        except UnexpectedCharacters as error:
            yield Word(_STRAY, error.char, Place(file, error.line, error.column), offset)
        text = text.removesuffix("\n")  # which ends the last line, and starts no other
        end = Place(file, text.count("\n") + 1, len(text) - text.rfind("\n"))
        yield Word(_END, "", end, offset)

    def _take(self, stack: _Stack, terminal: str) -> _Stack | None:
        actions = self._actions
        while (action := actions[stack[0]].get(terminal)) is not None:
            verb, operand = action
            if verb is Shift:
                return operand, stack
            for _ in operand.expansion:
                stack = stack[1]
            stack = actions[stack[0]][operand.origin.name][1], stack
            if terminal == _END and stack[0] == self._accepting:
                return stack
        return None

    def _misfit(self, word: Word, stacks: list[_Stack], depth: int) -> DslError:
        def fitting(terminals: dict[str, str]) -> list[str]:
            return [
                text
                for terminal, text in terminals.items()
                if any(self._take(stack, terminal) for stack in stacks)
            ]

        keywords, others = sorted(set(fitting(self._spellings))), fitting(_DESCRIPTIONS)
        if "a number" in others:
            others.remove("a whole number")
        *most, last = [*map(repr, keywords), *others]
        expected = f"expected {', '.join(most)} or {last}" if most else f"expected {last}"
        if word.type == _END:
            found = "the file ends inside a bracket" if depth else "the file ends too soon"
        elif word.text == '"':
            found = "this string does not end on its line"
        else:
            found = f"unexpected {quote(word.text)}"
        return DslError(f"{found}: {expected}{suggestion(word.text, keywords)}", word.place)
