"""A circuit breaker.

    closed     --- `failures` in a row -------> open
    open       --- its wait has passed -------> half-open
    half-open  --- its one probe fails -------> open, for twice as long
    half-open  --- its one probe is answered -> closed, ramping up

Each change starts an epoch, and a call counts only in the epoch in which it began: the calls that were under
way when a target died must not lengthen its wait, nor close the breaker by ending well.
"""

import math
from typing import Literal

from warmgate.core.config.routing import BreakerConfig

State = Literal["closed", "open", "half-open"]

_JITTER = 0.2


class Breaker:
    __slots__ = ("_wait", "closed_at", "due_at", "epoch", "failures", "is_closed", "is_probing", "settings")

    def __init__(self, settings: BreakerConfig) -> None:
        self.settings = settings
        self.is_closed = True
        self.is_probing = False
        self.failures = 0  # in a row
        self.epoch = 0
        self.due_at = self.closed_at = -math.inf
        self._wait = 0.0

    def state(self, now: float) -> State:
        return "closed" if self.is_closed else "open" if now < self.due_at else "half-open"

    def admits(self, now: float) -> bool:
        return self.is_closed or (now >= self.due_at and not self.is_probing)

    def on_answer(self, now: float) -> None:
        """The first content of an answer has come. Until one ends well, a single failure opens it again."""
        if not self.is_closed:
            self.is_closed, self.is_probing = True, False
            self.closed_at, self.due_at = now, -math.inf
            self.epoch += 1

    def on_success(self) -> None:
        self.failures, self._wait = 0, 0.0

    def on_failure(self, now: float, chance: float, is_probe: bool) -> bool:
        """True if this opened it. `chance` is from 0 to 1."""
        self.failures += 1
        if self.is_closed and self.failures < self.settings.failures:
            return False
        was_closed = self.is_closed
        # A call that was let through for want of any other target is no reason to wait longer.
        if was_closed or is_probe:
            longest = max(self.settings.max_open_for, self.settings.open_for)
            self._wait = min(2 * self._wait or self.settings.open_for, longest)
        self.is_closed = self.is_probing = False
        self.due_at = now + self._wait * (1 - _JITTER * chance)
        self.epoch += 1
        return was_closed
