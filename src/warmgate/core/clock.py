"""Time, and the one timer that checks every deadline."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

SWEEP_SECONDS = 0.25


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
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._tick)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def sweep(self) -> None:
        now = self.clock.monotonic()
        for timed in tuple(self.watched):
            if timed in self.watched:
                timed.check_deadlines(now)

    def _tick(self) -> None:
        self.start()
        self.sweep()
