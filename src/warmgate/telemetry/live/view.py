"""Watches the records of calls for the dashboard."""

from collections.abc import Callable, Sequence
from typing import Literal

from warmgate.core.records import Record
from warmgate.telemetry.live.recent import RecentCalls
from warmgate.telemetry.live.series import Series
from warmgate.telemetry.live.sums import Sums

Window = Literal["5m", "1h", "24h"]


class LiveView:
    wants_each = False
    wants_prompts = False

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall
        self._series: dict[Window, Series] = {
            "5m": Series(step=5, length=60),
            "1h": Series(step=60, length=60),
            "24h": Series(step=1200, length=72),
        }
        self.recent = RecentCalls()

    def observe(self, records: Sequence[Record]) -> None:
        """A call counts at the time when it ended."""
        now, sums = self._wall(), Sums()
        sums.add_all(records)
        self.recent.add_all(records)
        for series in self._series.values():
            series.add(now, sums)

    def traffic(self, window: Window) -> dict[str, object]:
        return self._series[window].describe(self._wall())

    def packed_traffic(self, window: Window) -> dict[str, object]:
        return self._series[window].pack(self._wall())
