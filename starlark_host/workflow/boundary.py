"""Values on their way out of a script and back in, paid for by their size."""

from cuebook.journal.codec import EMPTY_DICT, Packed, list_of_two
from cuebook.journal.errors import EncodingError, LimitExceeded
from cuebook.journal.limits import over_limit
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
from cuebook.starlark_host.workflow.scheduler import PACKED_BYTES_PER_STEP, STEPS_PER_EFFECT

Positional = List | tuple[Value, ...] | None
Named = Dict | None


def export(meter: Meter, function: str, name: str, value: Value, channels: bool = False) -> Packed:
    try:
        packed = encode_value(value, name, meter.limits, channels)
    except (EncodingError, LimitExceeded) as error:
        raise StarlarkError(f"{function}: {error}") from error.with_traceback(None)
    meter.note(len(packed))
    meter.charge(STEPS_PER_EFFECT + len(packed) // PACKED_BYTES_PER_STEP)
    return packed


def export_call(meter: Meter, function: str, args: Value, kwargs: Value) -> Packed:
    """An action's arguments, as one value."""
    positional = export(meter, function, "args", [*args], True)
    if not kwargs:
        return list_of_two(positional, EMPTY_DICT)
    both = list_of_two(positional, export(meter, function, "kwargs", kwargs, True))
    if len(both) > (limit := meter.limits.value_bytes):
        raise StarlarkError(
            f"{function}: {over_limit('the call', len(both), 'value_bytes', limit)}"
        )
    return both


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
