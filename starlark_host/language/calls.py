"""Calling a value."""

from functools import partial
from typing import TYPE_CHECKING

from cuebook.starlark_host.errors import StarlarkError, shorten
from cuebook.starlark_host.language.builtin import Builtin, Code
from cuebook.starlark_host.language.functions import CallShape, Function
from cuebook.starlark_host.language.iteration import elements
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.values import Callable, Dict, Value, refusal, type_name

if TYPE_CHECKING:
    from cuebook.starlark_host.language.thread import Thread

_MOST_REMEMBERED = 8


def call(
    thread: "Thread", function: Value, args: tuple[Value, ...], kwargs: dict[str, Value]
) -> Value:
    if not isinstance(function, Callable):
        raise refusal(f"invalid call of non-function ({type_name(function)})", function)
    return function.call(thread, args, kwargs)


def entry(function: Value, count: int) -> Code:
    """The Python function to call with the thread and `count` positional arguments."""
    if type(function) is Function:
        if function.fewest <= count <= function.most:
            return function.code
    elif type(function) is Builtin:
        if (code := function.by_count.get(count)) is None:
            code = function.entry(CallShape(count))
            if count <= _MOST_REMEMBERED:
                function.by_count[count] = code
        return code
    if isinstance(function, Callable):
        return function.call_by_position
    return lambda thread, *args: call(thread, function, args, {})


def keyword_entry(function: Value, shape: CallShape) -> Code:
    """The same for a call with keywords, each given as its `parameter_name`."""
    if type(function) is Function:
        signature = function.signature
        if shape in signature.fitting or signature.fits(function.defaults, shape):
            return function.code
    return partial(_call_with_keywords, function, shape.keywords)


def _call_with_keywords(
    function: Value, keywords: tuple[str, ...], thread: "Thread", /, *args: Value, **named: Value
) -> Value:
    thread.meter.charge(2)
    return call(thread, function, args, dict(zip(keywords, named.values(), strict=True)))


def call_spread(
    thread: "Thread",
    function: Value,
    args: tuple[Value, ...],
    kwargs: dict[str, Value],
    more_args: Value,
    more_kwargs: Value,
) -> Value:
    """`function(args..., kwargs..., *more_args, **more_kwargs)`."""
    args = (*args, *elements(thread.meter, more_args, "the argument after *"))
    _add_keywords(thread.meter, kwargs, more_kwargs)
    return call(thread, function, args, kwargs)


def _add_keywords(meter: Meter, kwargs: dict[str, Value], more: Value) -> None:
    if type(more) is not Dict:
        raise refusal(f"the argument after **: got {type_name(more)}, want dict", more)
    meter.charge(len(more))
    for keyword, value in more.pairs():
        if type(keyword) is not str:
            raise StarlarkError(f"keywords must be strings, not {type_name(keyword)}")
        if keyword in kwargs:
            raise StarlarkError(f"got multiple values for keyword argument {shorten(keyword)}")
        kwargs[keyword] = value
