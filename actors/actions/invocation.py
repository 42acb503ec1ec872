"""One attempt at an action: from journaled bytes to a Python call, and from its outcome back."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from logging import DEBUG
from typing import Any, NamedTuple

from cuebook.actors.actions.context import ActionContext, ActionError
from cuebook.actors.actions.module import Retry
from cuebook.actors.actions.scrubbing import Scrubber
from cuebook.actors.event import Event
from cuebook.actors.kernel.head import Head
from cuebook.actors.kernel.log import about, is_logged, log_now
from cuebook.actors.kernel.mail import Attempted
from cuebook.actors.kernel.ports import Flight
from cuebook.actors.vault import Vault
from cuebook.journal.codec import (
    EMPTY_DICT,
    Dialect,
    Packed,
    decode,
    encode,
    might_hold_secret_or_channel,
)
from cuebook.journal.errors import CuebookError
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import Failure
from cuebook.journal.values import Channel, SealedParts, Sensitive

_LONGEST_MESSAGE = 8192


class Boundary(NamedTuple):
    """What values need on their way to and from actions."""

    limits: Limits
    vault: Vault
    channel_token: Callable[[Head, str], str]
    on_chart_error: Callable[[Flight, BaseException], None] | None = None


def failed_attempt(flight: Flight, failure: Failure, retry_after_ns: int = 0) -> Attempted:
    """Apply the action's `Retry` to a failure that may be retried."""
    retry: Retry | None = flight.binding.retry
    if retry is None or retry.is_last(flight.attempt):
        park = retry is not None and retry.then == "park"
        return Attempted(flight.op, flight.attempt, None, failure, park=park)
    delay_ns = max(retry.delay_ns(flight.attempt), retry_after_ns)
    return Attempted(flight.op, flight.attempt, None, failure, delay_ns)


class Invocation:
    """A workflow's action."""

    def __init__(self, context: ActionContext, boundary: Boundary) -> None:
        self._context = context
        self._flight = context.flight
        self._boundary = boundary
        self._secrets: list[str] = []

    def call(self) -> Any:
        args, kwargs = self._decode(self._flight.args)
        return self._flight.binding.function(*args, **kwargs)

    def returned(self, value: object) -> Attempted:
        flight = self._flight
        try:
            return Attempted(flight.op, flight.attempt, self._encode(value, "result"))
        except Exception as error:  # It has had its effect, so it is not tried again.
            return Attempted(flight.op, flight.attempt, None, self._failure(error))

    def raised(self, error: BaseException) -> Attempted:
        flight, failure = self._flight, self._failure(error)
        if not isinstance(error, ActionError):
            return failed_attempt(flight, failure)
        if error.retry:
            return failed_attempt(flight, failure, error.retry_after_ns)
        return Attempted(flight.op, flight.attempt, None, failure)

    def _decode(self, packed: Packed) -> Any:
        return (
            decode(packed, self._dialect)
            if might_hold_secret_or_channel(packed)
            else decode(packed)
        )

    @cached_property
    def _dialect(self) -> Dialect:
        flight, token = self._flight, self._boundary.channel_token
        return Dialect(
            make_sensitive=self._unseal,
            make_channel=lambda name: Channel(name, token(flight.head, name)),
        )

    def _unseal(self, sealed: SealedParts) -> Sensitive:
        unseal = self._boundary.vault.unseal
        parts = [part if isinstance(part, str) else unseal(part) for part in sealed]
        self._secrets += [
            text for text, part in zip(parts, sealed, strict=True) if text is not part
        ]
        return Sensitive.from_sealed(sealed, "".join(parts))

    def _encode(self, value: object, name: str) -> Packed:
        limits, seal = self._boundary.limits, self._boundary.vault.seal
        packed = encode(value, name, limits, seal=seal)
        if self._secrets and (scrubber := Scrubber(self._secrets)).finds_any(packed):
            return encode(scrubber.scrub(value), name, limits, seal=seal)
        return packed

    def _failure(self, error: BaseException) -> Failure:
        scrub = Scrubber(self._secrets).scrub
        try:
            message, data = "".join(str(error)), None
        except Exception:
            message, data = "(its text could not be made)", None
        if isinstance(error, ActionError) and error.data is not None:
            try:
                data = self._encode(error.data, "data")
            except CuebookError as refusal:
                message += f" (its {refusal})"
        if is_logged(DEBUG):
            calls = scrub("".join(traceback.format_tb(error.__traceback__)))
            log_now(DEBUG, "action_raised", **about(self._flight.head), traceback=calls)
        return Failure("failed", type(error).__name__, scrub(message)[:_LONGEST_MESSAGE], data)


@dataclass(slots=True)
class ChartScope:
    """The `stm` that a chart action is given."""

    execution_ctx: dict[str, Any]
    idempotency_key: str


class ChartInvocation(Invocation):
    """A chart's hook or selector. What it does to the context is kept even if it raises."""

    _scope: ChartScope | None = None
    _selects = False

    def call(self) -> Any:
        request = self._decode(self._flight.args)
        self._selects, self._context.given_key = request["selects"], request.get("key")
        self._scope = ChartScope(self._decode(self._before), self._context.idempotency_key)
        event = request["event"] and Event(**request["event"])
        return self._flight.binding.function(self._scope, event, **request["inputs"])

    def returned(self, value: object) -> Attempted:
        try:
            result = "".join(str(value)) if self._selects else None
        except Exception as error:
            return self.raised(error)
        return self._outcome(result, None)

    def raised(self, error: BaseException) -> Attempted:
        return self._outcome(None, error)

    @property
    def _before(self) -> Packed:
        return self._flight.context or EMPTY_DICT

    def _outcome(self, result: str | None, error: BaseException | None) -> Attempted:
        flight = self._flight
        try:
            value = self._encode({**self._changes(), "result": result}, "changes")
        except Exception as refusal:
            error = error or refusal
            value = encode({"set": {}, "unset": [], "result": None})
        if error is None:
            return Attempted(flight.op, flight.attempt, value)
        if self._boundary.on_chart_error is not None:
            self._boundary.on_chart_error(flight, error)
        return Attempted(flight.op, flight.attempt, value, self._failure(error))

    def _changes(self) -> dict[str, object]:
        if self._scope is None:
            return {"set": {}, "unset": []}
        packed = self._encode(self._scope.execution_ctx, "context")
        if packed == self._before:
            return {"set": {}, "unset": []}
        before, after, limits = decode(self._before), decode(packed), self._boundary.limits
        changed = {
            key: value
            for key, value in after.items()
            if key not in before or not _is_same(value, before[key], limits)
        }
        return {"set": changed, "unset": [key for key in before if key not in after]}


def _is_same(one: object, other: object, limits: Limits) -> bool:
    """As stored, where `1`, `1.0` and `True` all differ."""
    if type(one) is str or type(one) is int:
        return type(other) is type(one) and one == other
    return encode(one, "", limits) == encode(other, "", limits)
