"""Values on their way out of a script and back in, paid for by their size."""

from cuebook.journal.codec import NONE, Packed
from cuebook.journal.errors import EncodingError, LimitExceeded
from cuebook.journal.outcomes import Failure
from cuebook.starlark_host.language import (
    Dict,
    List,
    Meter,
    StarlarkError,
    Value,
    decode_value,
    encode_value,
    type_name,
)
from cuebook.starlark_host.workflow.channels import WITH_CHANNELS
from cuebook.starlark_host.workflow.futures import Future
from cuebook.starlark_host.workflow.scheduler import PACKED_BYTES_PER_STEP, STEPS_PER_EFFECT

Positional = List | tuple[Value, ...] | None
Named = Dict | None


def export(meter: Meter, function: str, name: str, value: Value, channels: bool = False) -> Packed:
    try:
        packed = encode_value(value, name, meter.limits, channels=channels)
    except (EncodingError, LimitExceeded) as error:
        raise StarlarkError(f"{function}: {error}") from error.with_traceback(None)
    meter.note(len(packed))
    meter.charge(STEPS_PER_EFFECT + len(packed) // PACKED_BYTES_PER_STEP)
    return packed


def export_call(meter: Meter, function: str, args: Value, kwargs: Value) -> Packed:
    """An action's arguments, as one value."""
    try:
        return export(meter, function, "the call", [[*args], kwargs], channels=True)
    except StarlarkError:
        # Once more in halves, for a path that the script's author will recognise.
        export(meter, function, "args", args, channels=True)
        export(meter, function, "kwargs", kwargs, channels=True)
        raise


def keywords(function: str, parameter: str, given: Named) -> dict[str, Value]:
    named = dict(given.pairs()) if given else {}
    for key in named:
        if type(key) is not str:
            raise StarlarkError(
                f"{function}: for parameter {parameter}: got a key of type {type_name(key)}, "
                "want string keys"
            )
    return named


def receive(meter: Meter, packed: Packed) -> Value:
    meter.charge(2 + len(packed) // PACKED_BYTES_PER_STEP)
    return decode_value(packed, meter, WITH_CHANNELS)


def result_of(meter: Meter, future: Future) -> Value:
    """A copy of a settled future's value. One that Starlark cannot hold fails the future."""
    if future.unread:
        # Whether a result came before or during the wait for it must not decide the step limit.
        future.unread = False
        meter.reset_steps()
    if future.failure is not None:
        return None
    packed = future.value or NONE
    meter.charge(2 + len(packed) // PACKED_BYTES_PER_STEP)
    try:
        return decode_value(packed, meter, WITH_CHANNELS)
    except (EncodingError, StarlarkError) as error:
        future.value, future.failure = None, Failure("failed", "EncodingError", f"result: {error}")
        return None
