"""Trades the size of a prompt's passages against the time to its first token."""

import math
from typing import NamedTuple

# How many calls make one look. Their p99 is then the slowest of them.
LOOK_EVERY = 20
WINDOW = 500
# Under this share of the goal there is room for a step back, which adds about a third.
_ROOM_TO_SPARE = 0.7


class Step(NamedTuple):
    tokens: float  # as a share of `passage_tokens`
    size: float  # of each passage, as a share of its chunk
    patience: float  # the life of a cached search, as a multiple


_STEPS = (Step(1, 1, 1), Step(0.75, 0.85, 2), Step(0.55, 0.7, 4), Step(0.4, 0.6, 8), Step(0.25, 0.5, 16))
FULL = _STEPS[0]


class Pace:
    def __init__(self, goal: float) -> None:
        self._goal = goal
        self._level = 0
        self._seconds: list[float] = []

    @property
    def step(self) -> Step:
        return _STEPS[self._level]

    def observe(self, step: Step, seconds: float) -> None:
        """Calls made at another step say nothing of this one."""
        if step is not self.step:
            return
        self._seconds.append(seconds)
        if len(self._seconds) % LOOK_EVERY:
            return
        del self._seconds[:-WINDOW]
        p99 = sorted(self._seconds)[math.ceil(0.99 * len(self._seconds)) - 1]
        change = 1 if p99 > self._goal else -1 if p99 < _ROOM_TO_SPARE * self._goal else 0
        if change and 0 <= self._level + change < len(_STEPS):
            self._level += change
            self._seconds = []
        elif change > 0:  # or old slow calls would hold it at the last step long after
            self._seconds = []
