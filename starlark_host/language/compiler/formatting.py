"""Compiles `%` and `.format` on a template that is known, as `Template.fill_short` written out."""

from collections.abc import Mapping

from cuebook.starlark_host.language.compiler import emit
from cuebook.starlark_host.language.compiler.context import STEP, Context
from cuebook.starlark_host.language.compiler.emit import Expr
from cuebook.starlark_host.language.compiler.guards import Operand, at_hand, held, shortcut
from cuebook.starlark_host.language.compiler.knowledge import NOTHING
from cuebook.starlark_host.language.meter import SHORT
from cuebook.starlark_host.language.templates import DECIMAL, Template


def filled(
    context: Context, template: Template, values: Mapping[int | str, Operand], general: Expr
) -> Expr:
    """`values` are held, and in the order of evaluation. `general` finds them evaluated."""
    tests, _ = at_hand(context, *values.values())
    parts: list[str | Expr] = [template.head]
    for argument, short_text, tail in template.fields:
        value = values[argument].evaluated()
        if not (value.known.is_small_int() and short_text in DECIMAL):
            value = held(context, Operand(context.helper(short_text, [value.code]), NOTHING))
            tests.append(emit.comparison("is not", [value.code, emit.NONE]))
        parts += value.evaluated().code, tail
    length = sum(len(part) for part in parts if isinstance(part, str))
    context.scope.weight += STEP * (len(template.fields) + length // SHORT)
    return shortcut(tests, emit.joined(parts), general)
