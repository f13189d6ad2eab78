"""What a number of calls add up to."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil, inf
from operator import attrgetter
from typing import Any, Self

from warmgate.core.records import Record, Stage

# Eight bins for each doubling put a quantile within 4.5% of the truth.
_BINS_PER_DOUBLING = 8
_LOWEST_BIN, _HIGHEST_BIN = -20 * _BINS_PER_DOUBLING, 13 * _BINS_PER_DOUBLING  # a microsecond, two hours
_bin_of = partial(
    bisect_right, tuple(2 ** (n / _BINS_PER_DOUBLING) for n in range(_LOWEST_BIN + 1, _HIGHEST_BIN + 1))
)
_likeness = attrgetter(
    "outcome", "detail", "upstream", "status", "has_failed", "has_left", "errand", "count", "is_stream"
)
_QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_UPSTREAM_FAULTS = frozenset({0, 401, 402, 403, 408, 429, *range(500, 600)})
_OUTCOMES = ("hit", "collapsed", "miss", "bypass", "failed")
_COUNTERS = ("outcomes", "tiers", "bypasses", "attempts", "faults")
_DURATIONS = ("hit", "upstream", "first_token")
_AMOUNTS = ("cost", "saved_cost", "saved_seconds", "saved_tokens", "unpriced")


def is_failure(record: Record) -> bool:
    """A caller's leaving is no failure of the gateway or its upstream."""
    return not record.has_left and (record.has_failed or record.status >= 400)


def _attempts(record: Record) -> list[Stage]:
    """One that was dropped for a hedge, or because its caller left, says nothing of its upstream."""
    attempts = [each for each in record.stages if each.name == "attempt"]
    if len(attempts) == 1 and not record.has_left:
        return attempts
    answered_from = min((each.start for each in attempts if each.status == 200), default=inf)
    return [each for each in attempts if each.status or not (record.has_left or each.end > answered_from)]


class Durations:
    __slots__ = ("_bins",)

    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()

    def add(self, seconds: float, count: int) -> None:
        self._bins[_bin_of(seconds)] += count

    def add_each(self, durations: Iterable[float]) -> None:
        self._bins.update(map(_bin_of, durations))

    def merge(self, other: "Durations") -> None:
        self._bins.update(other._bins)

    def pack(self) -> list[tuple[int, int]]:
        return list(self._bins.items())

    def add_packed(self, bins: Iterable[tuple[int, int]]) -> None:
        self._bins.update(dict(bins))

    def quantiles(self) -> dict[str, float] | None:
        total, seen, found = self._bins.total(), 0, {}
        for number, count in sorted(self._bins.items()):
            seen += count
            for name, share in _QUANTILES.items():
                if name not in found and seen >= ceil(share * total):
                    found[name] = round(2 ** ((number + _LOWEST_BIN + 0.5) / _BINS_PER_DOUBLING), 7)
        return found or None


class Sums:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.tiers: Counter[str] = Counter()  # tiers and reasons are the gateway's own few words
        self.bypasses: Counter[str] = Counter()
        self.attempts: Counter[str] = Counter()  # by upstream
        self.faults: Counter[str] = Counter()
        self.hit, self.upstream, self.first_token = Durations(), Durations(), Durations()
        self.cost = self.saved_cost = self.saved_seconds = 0.0
        self.saved_tokens = self.unpriced = 0

    def add_all(self, records: Sequence[Record]) -> None:
        """Plain calls that took one attempt are most of a busy run, and are added a group at a time."""
        groups: dict[object, list[Record]] = {}
        for record in records:
            stages = record.stages
            if (
                len(stages) == 2
                and stages[1].status == 200
                and not (stages[0].upstream or record.saved_tokens)
            ):
                groups.setdefault(_likeness(record), []).append(record)
            else:
                self.add(record)
        for group in groups.values():
            first, count = group[0], len(group)
            is_plain = not (is_failure(first) or first.has_left or first.errand or first.is_stream)
            if is_plain and first.outcome in ("miss", "bypass"):
                self.outcomes[first.outcome] += count
                self.attempts[first.upstream] += count
                if first.outcome == "bypass":
                    self.bypasses[first.detail] += count
                self.upstream.add_each([each.seconds for each in group])
                costs = [each.cost for each in group]
                self.cost += sum(filter(None, costs))
                self.unpriced += costs.count(None)
            else:
                for record in group:
                    self.add(record)

    def add(self, record: Record) -> None:
        count = record.count
        if record.cost is None:
            self.unpriced += count
        else:
            self.cost += record.cost * count
        for attempt in _attempts(record) if record.outcome != "collapsed" else ():
            self.attempts[attempt.upstream] += 1
            self.faults[attempt.upstream] += attempt.status in _UPSTREAM_FAULTS
        if record.errand:  # it costs money, but is nobody's traffic
            return
        if is_failure(record):
            self.outcomes["failed"] += count
            return
        self.outcomes[record.outcome] += count
        self.saved_cost += record.saved_cost * count
        self.saved_seconds += record.saved_seconds * count
        self.saved_tokens += record.saved_tokens * count
        if record.outcome == "hit":
            self.tiers[record.detail or "exact"] += count
            self.hit.add(record.seconds, count)
            return
        if record.outcome == "bypass":
            self.bypasses[record.detail] += count
        if not record.has_left:
            self.upstream.add(record.seconds, count)
        if record.first_token_seconds is not None:
            self.first_token.add(record.first_token_seconds, count)

    def merge(self, other: "Sums") -> None:
        self.outcomes.update(other.outcomes)
        self.tiers.update(other.tiers)
        self.bypasses.update(other.bypasses)
        self.attempts.update(other.attempts)
        self.faults.update(other.faults)
        self.hit.merge(other.hit)
        self.upstream.merge(other.upstream)
        self.first_token.merge(other.first_token)
        self.cost += other.cost
        self.saved_cost += other.saved_cost
        self.saved_seconds += other.saved_seconds
        self.saved_tokens += other.saved_tokens
        self.unpriced += other.unpriced

    def pack(self) -> dict[str, Any]:
        """As JSON can carry it to another process."""
        packed = {name: getattr(self, name) for name in (*_COUNTERS, *_AMOUNTS)}
        return packed | {name: getattr(self, name).pack() for name in _DURATIONS}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> Self:
        sums = cls()
        for name in _COUNTERS:
            getattr(sums, name).update(packed[name])
        for name in _DURATIONS:
            getattr(sums, name).add_packed(packed[name])
        for name in _AMOUNTS:
            setattr(sums, name, packed[name])
        return sums

    def describe(self) -> dict[str, object]:
        return {
            "calls": self.outcomes.total(),
            "outcomes": {name: self.outcomes[name] for name in _OUTCOMES},
            "tiers": dict(self.tiers),
            "bypasses": dict(self.bypasses),
            "upstreams": {
                name: {"attempts": count, "failed": self.faults[name]}
                for name, count in self.attempts.items()
            },
            "seconds": {
                "hit": self.hit.quantiles(),
                "upstream": self.upstream.quantiles(),
                "first_token": self.first_token.quantiles(),
            },
            "cost": self.cost,
            "unpriced": self.unpriced,
            "saved": {"cost": self.saved_cost, "seconds": self.saved_seconds, "tokens": self.saved_tokens},
        }
