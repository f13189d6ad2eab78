"""What was measured, round by round. `--json` writes exactly this."""

import math
from collections.abc import Callable
from statistics import median

from msgspec import Struct, field


class Latency(Struct, frozen=True):
    p50_us: float
    p99_us: float
    samples: int

    @classmethod
    def of(cls, seconds: list[float]) -> "Latency":
        ordered = sorted(seconds)
        p50, p99 = (ordered[math.ceil(len(ordered) * share) - 1] * 1e6 for share in (0.5, 0.99))
        return cls(p50, p99, len(ordered))


class Throughput(Struct, frozen=True):
    requests: int
    seconds: float
    cpu_seconds: float

    @property
    def cpu_us(self) -> float:
        return self.cpu_seconds / self.requests * 1e6

    @property
    def per_second(self) -> float:
        return self.requests / self.seconds

    @property
    def busy_share(self) -> float:
        return self.cpu_seconds / self.seconds


class Sample(Struct, frozen=True):
    """One contender in one round of one case."""

    throughput: Throughput
    latency: Latency
    direct_latency: Latency


class Footprint(Struct):
    version: str
    start_seconds: list[float]
    idle_bytes: int


class Results(Struct):
    machine: str
    method: str
    interference: float = 0  # the share of the two cores that other programs took
    footprints: dict[str, Footprint] = field(default_factory=dict)
    samples: dict[str, dict[str, list[Sample]]] = field(default_factory=dict)  # by case, then contender
    open_streams_bytes: dict[str, int] = field(default_factory=dict)  # by case
    missing: dict[str, str] = field(default_factory=dict)  # by contender
    failures: dict[str, dict[str, str]] = field(default_factory=dict)  # by case, then contender

    def fail(self, case: str, contender: str, reason: str) -> None:
        """One bad round discredits the others."""
        self.samples.get(case, {}).pop(contender, None)
        self.failures.setdefault(case, {})[contender] = reason

    def rounds(self, case: str, contender: str) -> list[Sample]:
        return self.samples.get(case, {}).get(contender, [])

    def median_of(self, case: str, contender: str, figure: Callable[[Sample], float]) -> float:
        return median(map(figure, self.rounds(case, contender)))

    def cpu_ratios(self, case: str, contender: str, peer: str, peer_case: str | None = None) -> list[float]:
        """One for each round, or none if either has no figures."""
        pairs = zip(self.rounds(case, contender), self.rounds(peer_case or case, peer), strict=False)
        return [ours.throughput.cpu_us / theirs.throughput.cpu_us for ours, theirs in pairs]
