"""Numbers as text, and the costs of large ints."""

from decimal import Decimal
from math import isfinite, isnan
from typing import Final

from cuebook.starlark_host.errors import StarlarkError
from cuebook.starlark_host.language.meter import Meter
from cuebook.starlark_host.language.values import WORD_BITS

MAX_INT_BITS: Final = 1 << 20
"""One operation cannot be interrupted, and at this size the slowest takes about a second."""

# Python refuses to convert more digits than a process-wide setting allows. This is its minimum.
_ALWAYS_CONVERTED_DIGITS = 640
_ALWAYS_CONVERTED = 10**_ALWAYS_CONVERTED_DIGITS


def check_int_bits(bits: int) -> None:
    if bits > MAX_INT_BITS:
        raise StarlarkError(
            f"int is too large: {bits:,} bits is over the limit of {MAX_INT_BITS:,}"
        )


def charge_linear(meter: Meter, bits: int) -> None:
    """Pay for one pass over an int, and for a result of its size."""
    meter.allocate(bits // 8)
    meter.charge(bits // 2048)


def charge_quadratic(meter: Meter, bits: int, other_bits: int) -> None:
    """Pay for multiplying, dividing or converting ints of these sizes."""
    charge_linear(meter, bits + other_bits)
    meter.charge(bits * other_bits // 200_000)


def int_text(meter: Meter, number: int) -> str:
    bits = number.bit_length()
    if bits <= WORD_BITS:
        return str(number)
    charge_quadratic(meter, bits, bits)
    return "-" * (number < 0) + _digits(abs(number))


def _digits(number: int) -> str:
    if number < _ALWAYS_CONVERTED:
        return str(number)
    half = number.bit_length() * 3 // 20
    high, low = divmod(number, 10**half)
    return _digits(high) + _digits(low).zfill(half)


def int_from_digits(meter: Meter, digits: str, base: int) -> int:
    """`digits` holds nothing but ASCII digits of that base."""
    if len(digits) <= _ALWAYS_CONVERTED_DIGITS:
        meter.charge(len(digits) // 32)
        return int(digits, base)
    check_int_bits(len(digits) * (base.bit_length() - 1))
    half = len(digits) // 2
    charge_quadratic(meter, 2 * half, 2 * half)
    high = int_from_digits(meter, digits[:-half], base)
    number: int = high * base**half + int_from_digits(meter, digits[-half:], base)
    check_int_bits(number.bit_length())
    return number


def to_float(number: int | float) -> float:
    try:
        return float(number)
    except OverflowError:
        raise too_large_for_float() from None


def too_large_for_float() -> StarlarkError:
    return StarlarkError("int too large to convert to float")


def to_int(number: int | float) -> int:
    """Rounds towards zero."""
    if isinstance(number, float) and not isfinite(number):
        raise StarlarkError(f"cannot convert float {float_text(number)} to int")
    return int(number)


def float_text(number: float) -> str:
    """The shortest text that reads back as `number`, and that no one would take for an int."""
    if not isfinite(number):
        return "nan" if isnan(number) else "+inf" if number > 0 else "-inf"
    text = repr(number)
    if abs(number) < 1e6 or "e" in text:
        return text
    mantissa, _, exponent = f"{Decimal(text):e}".partition("e+")
    return f"{mantissa.rstrip('0').rstrip('.')}e+{exponent:0>2}"
