"""Watches the records of calls for the dashboard."""

from collections.abc import Callable, Sequence
from typing import Literal

from warmgate.core.records import Record
from warmgate.telemetry.live.recent import RecentCalls
from warmgate.telemetry.live.series import Series
from warmgate.telemetry.live.sums import Sums

Window = Literal["5m", "1h", "24h"]
_SHORTEST_STEP = 5  # seconds, of which the others are multiples


class LiveView:
    wants_each = False
    wants_prompts = False

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall
        self._series: dict[Window, Series] = {
            "5m": Series(step=_SHORTEST_STEP, length=60),
            "1h": Series(step=60, length=60),
            "24h": Series(step=1200, length=72),
        }
        self.recent = RecentCalls()
        self._latest: Sums | None = None  # of one step, and not yet in the series
        self._latest_at = 0.0

    def observe(self, records: Sequence[Record]) -> None:
        """A call counts at the time when it ended."""
        now = self._wall()
        if self._latest is None or now // _SHORTEST_STEP != self._latest_at // _SHORTEST_STEP:
            self._settle()
            self._latest, self._latest_at = Sums(), now
        self._latest.add_all(records)
        self.recent.add_all(records)

    def traffic(self, window: Window) -> dict[str, object]:
        self._settle()
        return self._series[window].describe(self._wall())

    def packed_traffic(self, window: Window) -> dict[str, object]:
        self._settle()
        return self._series[window].pack(self._wall())

    def _settle(self) -> None:
        if (latest := self._latest) is not None:
            self._latest = None
            for series in self._series.values():
                series.add(self._latest_at, latest)
