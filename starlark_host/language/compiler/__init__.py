"""Starlark source to a Python code object.

`lexer`, `parser` and `builder` make a `syntax` tree. One pass over it, in `statements`, `calling`
and `expressions`, resolves names, counts steps and builds Python from `emit`'s nodes. `guards`
explains the shortcuts in that code, and `knowledge` what lets them test less.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from cuebook.journal.limits import Limits
from cuebook.starlark_host.errors import TOP_LEVEL, shorten
from cuebook.starlark_host.language.compiler import emit, syntax
from cuebook.starlark_host.language.compiler.context import steps_for
from cuebook.starlark_host.language.compiler.knowledge import NOTHING
from cuebook.starlark_host.language.compiler.parser import parse
from cuebook.starlark_host.language.compiler.scopes import block_bindings
from cuebook.starlark_host.language.compiler.statements import StatementCompiler
from cuebook.starlark_host.language.program import Load, Program
from cuebook.starlark_host.language.source import Source


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Syntax trees hold no cycles, and scanning them as they grow would double the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def compile_source(source: Source, predeclared: frozenset[str], limits: Limits) -> Program:
    statements = parse(source, limits)
    compiler = StatementCompiler(source, predeclared, limits)
    try:
        compiler.scope.names = dict.fromkeys(_globals(source, statements), NOTHING)
        body = compiler.block(statements)
        loads = [statement for statement in statements if type(statement) is syntax.Load]
        del statements  # as what follows is the peak of memory
        tree = emit.module([*emit.spend(steps_for(compiler.scope.weight), 0), *body])
        code = compile(tree, "<starlark>", "exec", dont_inherit=True)
    except RecursionError:
        raise source.error(0, "the source is nested too deeply for the nesting limit") from None
    loaded = {name.name for load in loads for name, _ in load.bindings}
    return Program(
        source=source,
        limits=limits,
        loads=tuple(
            Load(load.module, tuple(name for _, name in load.bindings), source.frame_at(load.at))
            for load in loads
        ),
        global_names=tuple(name for name in compiler.scope.names if name not in loaded),
        predeclared_names=frozenset(compiler.used_predeclared),
        code=code.replace(co_name=TOP_LEVEL),
        constants=compiler.constants,
    )


def _globals(source: Source, statements: list[syntax.Statement]) -> list[str]:
    """Only one place in the text may bind each, whichever branches and loops come to run."""
    first_at: dict[str, int] = {}
    for at, name in block_bindings(statements):
        if name in first_at:
            line = source.line_at(first_at[name])
            raise source.error(at, f"cannot reassign global {shorten(name)}, bound on line {line}")
        first_at[name] = at
    return list(first_at)
