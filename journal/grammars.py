"""Each language's parser. Its table is slow to build, so it is kept beside Python's bytecode."""

from contextlib import suppress
from hashlib import blake2s
from importlib.util import cache_from_source
from pathlib import Path
from uuid import uuid4

import lark


def lalr_parser(grammar_file: Path, lexer: str | type, transformer: object) -> lark.Lark:
    """Lark's own cache writes in place, where two processes could leave half a table each."""
    grammar = grammar_file.read_text(encoding="utf-8")
    digest = blake2s(f"{lark.__version__} {lexer} {type(transformer)} {grammar}".encode())
    kept = Path(cache_from_source(grammar_file)).with_suffix(f".{digest.hexdigest()[:16]}.table")
    with suppress(Exception), kept.open("rb") as file:  # A damaged pickle can raise anything.
        return lark.Lark.load(file)
    parser = lark.Lark(grammar, parser="lalr", lexer=lexer, transformer=transformer)
    draft = kept.with_suffix(f".{uuid4().hex}")
    with suppress(OSError):
        try:
            with draft.open("xb") as file:
                parser.save(file)
            draft.replace(kept)
        finally:
            draft.unlink(missing_ok=True)
    return parser
