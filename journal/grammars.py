"""Each language's parser. Its table is slow to build, so it is kept beside Python's bytecode."""

from contextlib import suppress
from hashlib import blake2s
from importlib.util import cache_from_source
from io import BytesIO
from pathlib import Path

import lark

_CHECK_BYTES = 32


def lalr_parser(grammar_file: Path, lexer: str | type, transformer: object) -> lark.Lark:
    """The transformer is kept with the table, so it must have no state.

    Lark's own cache has no checksum, and two processes could each write half of it.
    """
    grammar = grammar_file.read_text(encoding="utf-8")
    name = blake2s(f"{lark.__version__} {lexer} {type(transformer)} {grammar}".encode())
    kept = Path(cache_from_source(grammar_file)).with_suffix(f".{name.hexdigest()[:16]}.table")
    with suppress(OSError), kept.open("rb") as file:
        check, table = file.read(_CHECK_BYTES), file.read()
        if check == blake2s(table).digest():
            return lark.Lark.load(BytesIO(table))
    parser = lark.Lark(grammar, parser="lalr", lexer=lexer, transformer=transformer)
    parser.save(saved := BytesIO())
    table = saved.getvalue()
    with suppress(OSError):
        kept.write_bytes(blake2s(table).digest() + table)
    return parser
