"""A secret, as a script holds it: sealed parts that it can join and pass on, but never read."""

from cuebook.journal.values import SealedParts, Sensitive
from cuebook.starlark_host.language.census import SLOT_BYTES, text_bytes
from cuebook.starlark_host.language.meter import SCANNED_PER_STEP, Meter
from cuebook.starlark_host.language.values import HostValue, Value, refusal


class SensitiveString(HostValue):
    """`sensitive_string`. It holds ciphertext only, so replay needs no key."""

    __slots__ = ("parts",)

    type_name = "sensitive_string"
    advice = 'a sensitive string can only be joined with +, as in "Bearer " + token'

    def __init__(self, parts: SealedParts) -> None:
        self.parts = parts

    def __repr__(self) -> str:
        return "<sensitive>"

    def __eq__(self, other: object) -> bool:
        if type(other) is SensitiveString and other is not self:
            raise refusal("cannot compare two sensitive strings", self)
        return other is self

    def references(self) -> SealedParts:
        return self.parts

    def stored(self) -> Sensitive:
        return Sensitive.from_sealed(self.parts)

    def binary(self, meter: Meter, operator: str, other: Value, reflected: bool) -> Value:
        if operator != "+" or type(other) not in (str, SensitiveString):
            return NotImplemented
        parts = (other,) if type(other) is str else other.parts
        left, right = (parts, self.parts) if reflected else (self.parts, parts)
        meter.allocate(SLOT_BYTES * (len(left) + len(right)))
        meter.charge(2 + (len(left) + len(right)) // SCANNED_PER_STEP)
        if left and right and isinstance(left[-1], str) and isinstance(right[0], str):
            meter.allocate(text_bytes(left[-1]) + text_bytes(right[0]))
            return SensitiveString((*left[:-1], left[-1] + right[0], *right[1:]))
        return SensitiveString(left + right)
