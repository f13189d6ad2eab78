"""The metrics of several workers as those of one gateway.

A counter is kept as the sum of every rise that any worker has reported, so it does not fall when one is
replaced. A gauge is worked out from what the workers said last.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from types import MappingProxyType

MAX_SERIES = 50_000  # of one family

_STARTED = "process_start_time_seconds"
# Gauges are added up, except those that tell of something that the workers share.
_COMBINED: MappingProxyType[str, Callable[[list[float]], float]] = MappingProxyType(
    {
        "warmgate_targets": max,
        "warmgate_breakers_open": max,
        "warmgate_canary_rolled_back": max,
        "warmgate_cluster_nodes": max,
        "warmgate_valkey_up": min,
        "warmgate_postgres_up": min,
    }
)

_Series = dict[str, float]  # by name and labels, as they are written


class _Family:
    def __init__(self, heading: str, is_gauge: bool) -> None:
        self.heading, self.is_gauge = heading, is_gauge
        self.totals: _Series = {}


class MergedMetrics:
    def __init__(self, started: float) -> None:
        self._started = started
        self._families: dict[str, _Family] = {}
        self._last: dict[Hashable, dict[str, _Series]] = {}

    def take(self, worker: Hashable, text: str) -> None:
        """`text` is from `exposition`. One worker's texts must come in the order in which it made them."""
        before = self._last.get(worker, {})
        self._last[worker] = now = {}
        for block in ("\n" + text).split("\n# HELP ")[1:]:
            meaning, type_line, *samples = block.rstrip("\n").split("\n")
            name, kind = type_line.split()[2:]
            family = self._families.setdefault(
                name, _Family(f"# HELP {meaning}\n{type_line}\n", kind == "gauge")
            )
            now[name] = dict(map(_sample, samples))
            if not family.is_gauge:
                _add_rises(family.totals, before.get(name, {}), now[name])

    def forget(self, worker: Hashable) -> None:
        self._last.pop(worker, None)

    def lines(self, workers: Iterable[Hashable]) -> Iterator[str]:
        """With the gauges of `workers`."""
        reports = [self._last[each] for each in workers if each in self._last]
        for name, family in self._families.items():
            yield family.heading
            values = self._gauge(name, reports) if family.is_gauge else family.totals
            for series, value in values.items():
                yield f"{series} {value}\n"

    def _gauge(self, name: str, reports: list[dict[str, _Series]]) -> _Series:
        if name == _STARTED:
            return {name: self._started}
        values: dict[str, list[float]] = {}
        for report in reports:
            for series, value in report.get(name, {}).items():
                values.setdefault(series, []).append(value)
        return {series: _COMBINED.get(name, sum)(each) for series, each in values.items()}


def _sample(line: str) -> tuple[str, float]:
    series, _, value = line.rpartition(" ")
    return series, int(value) if value.isdigit() else float(value)


def _add_rises(totals: _Series, before: _Series, now: _Series) -> None:
    has_room = len(totals) < MAX_SERIES  # judged once, so that no histogram is cut short
    for series, value in now.items():
        if has_room or series in totals:
            counted = before.get(series, 0)
            # A value that fell has begun anew.
            totals[series] = totals.get(series, 0) + (value - counted if value >= counted else value)
