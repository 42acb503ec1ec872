"""`x[i]`, `x[i] = v` and `x[i:j:k]`."""

from cuebook.starlark_host.errors import StarlarkError, did_you_mean
from cuebook.starlark_host.language.iteration import FREE_SLOTS, charge_slots
from cuebook.starlark_host.language.keys import key_of, key_to_insert
from cuebook.starlark_host.language.meter import CHARS_PER_STEP, SHORT, Meter
from cuebook.starlark_host.language.printing import brief
from cuebook.starlark_host.language.values import (
    WORD_BITS,
    Dict,
    Elements,
    List,
    Value,
    check_mutable,
    new_list,
    plain_dict,
    refusal,
    type_name,
)

_SEQUENCES = (str, List, tuple, bytes, range)
_INT32 = 1 << 31
_MOST_KEYS_SUGGESTED_FROM = 200


def get_index(meter: Meter, container: Value, index: Value) -> Value:
    kind = type(container)
    if kind is Dict:
        if (type(index) is str and len(index) <= SHORT) or (
            type(index) is int and index.bit_length() <= WORD_BITS
        ):
            return container[index]
        return container[key_of(meter, index)]
    if type(index) is int and (kind is List or kind is tuple or kind is str):
        try:
            return container[index]
        except IndexError:  # left for the general way to explain
            pass
    if kind not in _SEQUENCES and not (isinstance(container, Elements) and container.indexable()):
        raise refusal(f"cannot index a value of type {type_name(container)}", container)
    index = checked_index(container, index)
    return container[index : index + 1] if kind is bytes else container[index]


def missing_key(container: Dict, key: Value, function: str = "") -> StarlarkError:
    hint = ""
    if type(key) is str and len(container) <= _MOST_KEYS_SUGGESTED_FROM:
        names = [name for name in container if type(name) is str and len(name) <= SHORT]
        hint = did_you_mean(key, filter(str.isprintable, names))
    return StarlarkError(f"{function}key {brief(key)} not in dict{hint}")


def checked_index(sequence: Value, index: Value) -> int:
    """`index` counted from the start."""
    if type(index) is not int:
        raise refusal(f"{type_name(sequence)} index: got {type_name(index)}, want int", index)
    length = len(sequence)
    if not -length <= index < length:
        where = f"{type_name(sequence)} of length {length}"
        raise StarlarkError(f"index {brief(index)} out of range for a {where}")
    return index + length if index < 0 else index


def set_index(meter: Meter, value: Value, container: Value, index: Value) -> None:
    """`container[index] = value`, with the operands in the order that they are evaluated."""
    kind = type(container)
    if kind is Dict:
        index = key_to_insert(meter, container, index)
        if container.locks:
            check_mutable(container, "insert into")
    elif kind is List:
        if container.locks:
            check_mutable(container, "assign to an element of")
        if type(index) is not int or not 0 <= index < len(container):
            index = checked_index(container, index)
    else:
        raise refusal(f"{type_name(container)} does not support item assignment", container)
    container[index] = value


def dict_display(meter: Meter, keys_and_values: tuple[Value, ...]) -> Dict:
    made = plain_dict()
    for index in range(0, len(keys_and_values), 2):
        made[key_to_insert(meter, made, keys_and_values[index])] = keys_and_values[index + 1]
        if len(made) <= index // 2:
            raise StarlarkError(f"duplicate key: {brief(keys_and_values[index])}")
    return made


def _check_bound(bound: Value, role: str) -> None:
    if type(bound) is not int:
        raise refusal(f"invalid {role}: got {type_name(bound)}, want int", bound)
    if not -_INT32 <= bound < _INT32:
        raise StarlarkError(f"invalid {role}: {brief(bound)} out of range")


def span(length: int, start: Value, end: Value, step: Value = None) -> range:
    """The indices that a slice selects. Each bound is an int or `None`."""
    if start is not None:
        _check_bound(start, "start index")
    if end is not None:
        _check_bound(end, "end index")
    if step is not None:
        _check_bound(step, "slice step")
        if step == 0:
            raise StarlarkError("zero is not a valid slice step")
    return range(length)[start:end:step]


def get_slice(meter: Meter, sequence: Value, start: Value, end: Value, step: Value) -> Value:
    kind = type(sequence)
    if (
        (kind is str or kind is List)
        and step is None
        and (start is None or (type(start) is int and -_INT32 <= start < _INT32))
        and (end is None or (type(end) is int and -_INT32 <= end < _INT32))
    ):
        if kind is List:
            if not (start and end and 0 < start <= end <= start + FREE_SLOTS):
                charge_slots(meter, len(range(len(sequence))[start:end]))
            return new_list(sequence[start:end])
        if len(sequence) <= SHORT:
            return sequence[start:end]
    if kind not in _SEQUENCES:
        raise refusal(f"cannot slice a value of type {type_name(sequence)}", sequence)
    count = len(span(len(sequence), start, end, step))
    if kind is List or kind is tuple:
        charge_slots(meter, count)
    elif kind is not range and count > SHORT:
        meter.allocate(count if kind is bytes or sequence.isascii() else 4 * count)
        meter.charge(count // CHARS_PER_STEP if step else 0)
    part = sequence[start:end:step]
    if kind is range and abs(part.step) >= 1 << 63:
        raise StarlarkError("the step of the range is out of range")
    return new_list(part) if kind is List else part
