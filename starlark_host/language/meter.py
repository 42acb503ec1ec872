"""What a run may spend: steps and memory, counted so that replay stops at the very same place.

Compiled code subtracts from `fuel` at each call and each turn of a loop, and builtins charge for
their work. Fuel is handed out in small leases, so the limits and the host's turn are checked only
when one runs out.

Memory is not tracked as it is freed. Allocations are added up instead, and when the sum could be
past the limit a census measures what the run still reaches. Each step also adds an allowance,
which covers the small values that are not worth charging one by one.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Final

from cuebook.journal.limits import DEFAULT_LIMITS, Limits
from cuebook.starlark_host.errors import past_limit
from cuebook.starlark_host.language.census import measure
from cuebook.starlark_host.language.values import Value

if TYPE_CHECKING:
    from cuebook.starlark_host.language.thread import Thread

SHORT: Final = 128
"""Text or a number of up to this many bytes is covered by the step that makes or reads it."""
BYTES_PER_STEP: Final = 1024
"""Copying or comparing this much memory takes about as long as a statement."""
SCANNED_PER_STEP: Final = 32
"""So does looking at this many elements, one at a time, in C."""
CHARS_PER_STEP: Final = 128
"""And searching or converting this much text."""

_LEASE_STEPS = 4096
_STALE_ESTIMATE_BYTES = 64 * 1024
_LARGE_BYTES = 16 * 1024


class Meter:
    """One run's budget, shared by its `Thread`s. Only one of them may run at a time.

    The hooks run on the script's greenlet, on replay too, and what they raise ends the script:

    - `on_turn()` is called once `turn_steps` have passed since it was last called, or since
      `start_turn()`, and during a long census. It may park the greenlet.
    - `on_print(text)` gets each line from `print`; without it they are dropped.
    - `now()` gives `time.now()` in nanoseconds since 1970; without it that call is an error.
    - `roots()` gives the Starlark values that the host holds for the run, to count as its memory.
    """

    __slots__ = (
        "_allocated",
        "_allowed_until",
        "_census_at",
        "_estimate",
        "_estimated_at",
        "_large_bytes",
        "_lease_end",
        "_limit_at",
        "_missed_bytes",
        "_turn_at",
        "fuel",
        "limits",
        "now",
        "on_print",
        "on_turn",
        "roots",
        "threads",
        "turn_steps",
    )

    def __init__(
        self,
        limits: Limits = DEFAULT_LIMITS,
        turn_steps: int = 100_000,
        *,
        on_turn: Callable[[], object] | None = None,
        on_print: Callable[[str], object] | None = None,
        now: Callable[[], int] | None = None,
        roots: Callable[[], Iterable[Value]] = tuple,
    ) -> None:
        self.limits = limits
        self.turn_steps = turn_steps
        self.on_turn = on_turn
        self.on_print = on_print
        self.now = now
        self.roots = roots
        self.threads: dict[Thread, None] = {}  # those inside a call, running or parked
        # Each mark is a value of `steps`.
        self._limit_at = limits.steps
        self._turn_at = turn_steps
        self._allowed_until = 0
        self.fuel = self._lease_end = min(_LEASE_STEPS, limits.steps, turn_steps)
        # And each of these is a value of `_allocated`, which only grows.
        self._census_at = limits.memory_bytes
        self._allocated = self._estimated_at = self._estimate = 0
        self._large_bytes = self._missed_bytes = 0  # for `held_bytes`

    @property
    def steps(self) -> int:
        """All the steps taken so far."""
        return self._lease_end - self.fuel

    def reset_steps(self) -> None:
        """Start the step limit afresh, as the run has waited."""
        self._limit_at = self._lease_end - self.fuel + self.limits.steps

    def start_turn(self) -> None:
        """Put off `on_turn` until `turn_steps` from now."""
        self._turn_at = self._lease_end - self.fuel + self.turn_steps

    def charge(self, steps: int) -> None:
        """Pay for work, before doing it. This may call `on_turn`."""
        self.fuel -= steps
        if self.fuel < 0:
            self.refuel()

    def allocate(self, size: int) -> None:
        """Pay for `size` bytes, before making them. This may call `on_turn`."""
        self._allocated += size
        if self._allocated > self._census_at:
            self._take_census(size)
        if size >= BYTES_PER_STEP:
            if size >= _LARGE_BYTES:
                self._large_bytes += size
            self.charge(size // BYTES_PER_STEP)

    def note(self, size: int) -> None:
        """Record that at most `size` bytes were made. It never fails, and calls no hook."""
        self._allocated += size
        if size >= _LARGE_BYTES:
            self._large_bytes += size

    def refuel(self) -> None:
        """Check the limits, let the host end the turn, and take the next lease."""
        self._add_allowance()
        if self.steps > self._limit_at:
            raise past_limit("too many steps without a wait", "steps", self.limits.steps)
        if self._allocated > self._census_at:
            self._take_census(0)
        if self.steps > self._turn_at:
            self.start_turn()
            if self.on_turn is not None:
                self.on_turn()
        steps = self.steps
        self._lease_end = min(steps + _LEASE_STEPS, self._limit_at, self._turn_at)
        self.fuel = self._lease_end - steps

    def held_bytes(self) -> int:
        """Roughly what the run's values take. Asking is cheap, and changes nothing it can see."""
        allocated = self._allocated + (self.steps - self._allowed_until) * SHORT
        if allocated - self._estimated_at > max(_STALE_ESTIMATE_BYTES, 4 * self._estimate):
            limit = self.limits.memory_bytes
            sampled, _ = measure(self._reachable(), limit, roughly=True)
            # A sample can miss a few large values, so look at everything if they could matter.
            if self._large_bytes > sampled + self._missed_bytes:
                self._missed_bytes = max(measure(self._reachable(), limit)[0] - sampled, 0)
                self._large_bytes = 0
            self._estimate, self._estimated_at = sampled + self._missed_bytes, allocated
        return self._estimate

    def _add_allowance(self) -> None:
        self._allocated += (self.steps - self._allowed_until) * SHORT
        self._allowed_until = self.steps

    def _take_census(self, wanted: int) -> None:
        limit = self.limits.memory_bytes
        held, visited = measure(self._reachable(), limit - wanted, give_way=self.on_turn)
        if held + wanted > limit:
            self._allocated -= wanted
            size = f"{held + wanted:,}" if wanted < 1 << 64 else "2^64"
            raise past_limit(f"out of memory, needing {size} bytes or more", "memory_bytes", limit)
        self.fuel -= visited // 4
        self._allowed_until = self.steps
        # The floor keeps a script that sits just under its limit from being measured at every step.
        self._census_at = self._allocated + max(limit - held - wanted, limit // 4)

    def _reachable(self) -> Iterator[Value]:
        yield from self.roots()
        for thread in self.threads:
            yield from thread.held_values()
