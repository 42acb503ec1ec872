"""`string.format`. Fields name arguments and nothing inside them, unlike in Python."""

from cuebook.starlark_host.errors import StarlarkError, did_you_mean, shorten
from cuebook.starlark_host.language.attributes import method_of
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP
from cuebook.starlark_host.language.printing import TextBuilder, to_repr, to_str
from cuebook.starlark_host.language.templates import BRACE_TEMPLATES, Field, brace_pieces
from cuebook.starlark_host.language.thread import Thread
from cuebook.starlark_host.language.values import Value


def _argument(wanted: int | str, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    if isinstance(wanted, int):
        if wanted >= len(args):
            raise StarlarkError(f"format: index {wanted} out of range for {len(args)} arguments")
        return args[wanted]
    if wanted not in kwargs:
        hint = did_you_mean(wanted, kwargs)
        if "." in wanted or "[" in wanted:
            hint = "; a field cannot take an attribute or element"
        raise StarlarkError(f"format: keyword {shorten(wanted)} not found{hint}")
    return kwargs[wanted]


@method_of(str)
def format_(template: str, thread: Thread, /, *args: Value, **kwargs: Value) -> str:
    meter = thread.meter
    parsed = BRACE_TEMPLATES[template]
    if parsed is not None:
        values: Value = kwargs or args
        if args and kwargs:
            values = kwargs.copy()
            values.update(enumerate(args))
        result = parsed.fill_short(meter, values)
        if result is not None:
            return result
    meter.charge(4 + len(template) // SCANNED_PER_STEP)
    text = TextBuilder(meter)
    for piece in brace_pieces(template) if parsed is None else parsed.pieces:
        meter.charge(3)
        if isinstance(piece, Field):
            value = _argument(piece.argument, args, kwargs)
            piece = (to_repr if piece.verb == "r" else to_str)(meter, value, formatting=True)
        text.add(piece)
    return text.text()
