"""Counts of recent events: the retry budget, the hedging budget, and a member's success rate."""

import math

_WINDOW_SECONDS = 10.0
LEAST_RETRIES = 3
HEDGE_SHARE = 0.05
_MOST_HEDGES_SAVED = 20.0


class Tally:
    """How many events there were in the last ten seconds or so, and how many of them were marked."""

    __slots__ = ("_earlier", "_earlier_marked", "_since", "count", "marked")

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.count = self.marked = self._earlier = self._earlier_marked = 0
        self._since = -math.inf

    def slide(self, now: float) -> None:
        """Drop the earlier half of the window, if its time has come."""
        passed = now - self._since
        if passed < _WINDOW_SECONDS / 2:
            return
        if passed >= _WINDOW_SECONDS and math.isfinite(passed):
            self.count = self.marked = 0
        else:
            self.count -= self._earlier
            self.marked -= self._earlier_marked
        self._earlier, self._earlier_marked, self._since = self.count, self.marked, now


def may_retry(calls: Tally, share: float) -> bool:
    """`calls` has a mark for each retry."""
    return calls.marked < LEAST_RETRIES or calls.marked + 1 <= share * calls.count


class HedgeBudget:
    """Each call earns a twentieth of a hedge, so hedges never exceed that share of the calls so far."""

    __slots__ = ("saved",)

    def __init__(self) -> None:
        self.saved = 0.0

    def earn(self) -> None:
        self.saved = min(self.saved + HEDGE_SHARE, _MOST_HEDGES_SAVED)
