"""Counters, gauges and histograms as the lines that Prometheus reads."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Labels = tuple[str, ...]


def new_histogram(bounds: Sequence[float]) -> list[float]:
    """A count for each bound, one for all above them, and the sum."""
    return [0] * (len(bounds) + 2)


class Family(NamedTuple):
    """Samples with the same labels are added up."""

    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: Labels = ()

    def value(self, value: float) -> Iterator[str]:
        return self.lines([((), value)])

    def lines(self, samples: Iterable[tuple[Labels, float]]) -> Iterator[str]:
        totals: dict[Labels, float] = {}
        for labels, value in samples:
            totals[labels] = totals.get(labels, 0) + value
        yield self._heading()
        for labels, value in totals.items():
            yield f"{self.name}{_braced(self._pairs(labels))} {value}\n"

    def buckets(
        self, bounds: Sequence[float], samples: Iterable[tuple[Labels, list[float]]]
    ) -> Iterator[str]:
        grouped: dict[Labels, list[list[float]]] = {}
        for labels, histogram in samples:
            if any(histogram):
                grouped.setdefault(labels, []).append(histogram)
        yield self._heading()
        for labels, histograms in grouped.items():
            *counts, total = map(sum, zip(*histograms, strict=True))
            pairs = self._pairs(labels)
            start = f"{self.name}_bucket{{{''.join(pair + ',' for pair in pairs)}"
            for bound, count in zip([*bounds, "+Inf"], accumulate(counts), strict=True):
                yield f'{start}le="{bound}"}} {count}\n'
            yield f"{self.name}_sum{_braced(pairs)} {total}\n"
            yield f"{self.name}_count{_braced(pairs)} {sum(counts)}\n"

    def _heading(self) -> str:
        return f"# HELP {self.name} {self.help}\n# TYPE {self.name} {self.kind}\n"

    def _pairs(self, values: Labels) -> list[str]:
        return [
            f'{name}="{value.translate(_ESCAPES)}"' for name, value in zip(self.labels, values, strict=True)
        ]


def counter(name: str, meaning: str, *labels: str) -> Family:
    return Family(f"warmgate_{name}_total", "counter", meaning, labels)


def gauge(name: str, meaning: str, *labels: str) -> Family:
    return Family(f"warmgate_{name}", "gauge", meaning, labels)


def histogram(name: str, meaning: str, *labels: str) -> Family:
    return Family(f"warmgate_{name}", "histogram", meaning, labels)


def _braced(pairs: list[str]) -> str:
    return f"{{{','.join(pairs)}}}" if pairs else ""
