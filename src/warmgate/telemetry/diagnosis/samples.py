"""The gateway's metrics, read back from the text of `/metrics`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

_Labels = frozenset[tuple[str, str]]

_SAMPLE = re.compile(r"^warmgate_(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\(.)")
_GROWING = ("_total", "_bucket", "_sum", "_count")


class Samples:
    """Names are without `warmgate_`. A metric that is not there sums to zero."""

    def __init__(self, text: str) -> None:
        self._values: dict[str, dict[_Labels, float]] = {}
        for name, labels, value in _SAMPLE.findall(text):
            pairs = frozenset((key, _ESCAPE.sub(r"\1", each)) for key, each in _LABEL.findall(labels))
            self._values.setdefault(name, {})[pairs] = float(value)

    def subtract(self, earlier: Self) -> None:
        for name, values in self._values.items():
            before = earlier._values.get(name, {}) if name.endswith(_GROWING) else {}
            for labels, value in values.items():
                if value >= (counted := before.get(labels, 0.0)):  # or else it has begun anew
                    values[labels] = value - counted

    def has(self, name: str) -> bool:
        return name in self._values

    def sum(self, name: str, **wanted: str) -> float:
        return sum(value for _, value in self._matching(name, wanted))

    def by(self, label: str, name: str, **wanted: str) -> dict[str, float]:
        """The sums that are not zero, the largest first."""
        sums: defaultdict[str, float] = defaultdict(float)
        for labels, value in self._matching(name, wanted):
            sums[dict(labels)[label]] += value
        return {key: value for key, value in sorted(sums.items(), key=lambda each: -each[1]) if value}

    def _matching(self, name: str, wanted: dict[str, str]) -> Iterator[tuple[_Labels, float]]:
        pairs = set(wanted.items())
        return (each for each in self._values.get(name, {}).items() if pairs <= each[0])
