"""Time, and the one timer that checks every deadline."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from warmgate.core.turns import Turn

SWEEP_SECONDS = 0.25
_VISITS_IN_A_TURN = 256
# Beyond this many, sweeps come less often, so that idle connections cost a bounded share of a core.
_VISITS_IN_A_SECOND = 20_000
_LONGEST_PAUSE_SECONDS = 1.0


class Clock(NamedTuple):
    monotonic: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time


class Timed(Protocol):
    def check_deadlines(self, now: float) -> None: ...


class Sweeper:
    """Visits everything in `watched` a few times a second, which costs less than a timer per request."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.watched: set[Timed] = set()
        self.turn = Turn()
        self._timer: asyncio.Handle | None = None

    def start(self) -> None:
        pause = min(max(SWEEP_SECONDS, len(self.watched) / _VISITS_IN_A_SECOND), _LONGEST_PAUSE_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(pause, self._begin)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def sweep(self) -> None:
        """A whole sweep at once, for whoever moves the clock."""
        self._visit(tuple(self.watched))

    def _begin(self) -> None:
        self._go_on(tuple(self.watched), 0)

    def _go_on(self, everything: Sequence[Timed], first: int) -> None:
        following = first + _VISITS_IN_A_TURN
        if following < len(everything):
            self._timer = asyncio.get_running_loop().call_soon(self._go_on, everything, following)
        else:
            self.start()
        self._visit(everything[first:following])

    def _visit(self, some: Sequence[Timed]) -> None:
        self.turn.end()  # what has been read already is not late
        now = self.clock.monotonic()
        for timed in some:
            if timed in self.watched:
                timed.check_deadlines(now)
