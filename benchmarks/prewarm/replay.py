"""A cache with a TTL and no size limit, prewarmed at every tick. A refresh takes no time."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from benchmarks.prewarm.workloads import Request
from warmgate.cache.demand import DemandGraph, HourlyBudget, Ranked, plan_refreshes

TICK = 60.0


@dataclass(frozen=True)
class Tick:
    requests: list[Request]
    end: float
    rankings: dict[str, list[Ranked]]


def rank_at_once(graph: DemandGraph, now: float) -> list[Ranked]:
    steps = graph.rank(now)
    while True:
        try:
            next(steps)
        except StopIteration as done:
            return done.value


def rank_each_tick(requests: list[Request]) -> list[Tick]:
    """Demand does not depend on the cache, so every run shares these. `frequency` reorders by plain count."""
    graph, counts, ticks = DemandGraph(), Counter[bytes](), []
    for number, group in groupby(requests, lambda request: request.time // TICK):
        batch, end = list(group), (number + 1) * TICK
        for time, caller, key in batch:
            graph.observe(caller, key, time)
            counts[key] += 1
        ranked = rank_at_once(graph, end)
        by_count = sorted(ranked, key=lambda entry: -counts[entry.key])
        ticks.append(Tick(batch, end, {"graph": ranked, "frequency": by_count}))
    return ticks


@dataclass
class Run:
    """Without `refresh`, a planned entry only gains the extra TTL, for nothing: that isolates its effect."""

    ttl: float
    cap: float
    ranking: str = "graph"
    max_multiplier: float = 1.0
    refresh: bool = True
    hits: int = 0
    calls: int = 0
    stored: dict[bytes, float] = field(default_factory=dict)
    expiries: dict[bytes, float] = field(default_factory=dict)

    def replay(self, ticks: list[Tick]) -> "Run":
        budget = HourlyBudget(self.cap)
        for tick in ticks:
            for request in tick.requests:
                if self.expiries.get(request.key, -1) > request.time:
                    self.hits += 1
                else:
                    self._fetch(request.key, request.time, 1.0)
            self._prewarm(tick, budget)
        return self

    def _prewarm(self, tick: Tick, budget: HourlyBudget) -> None:
        for key, multiplier in plan_refreshes(
            tick.rankings[self.ranking],
            lambda key: (self.expiries[key], self.ttl),
            tick.end,
            lead=TICK,
            calls_per_hour=self.cap,
            max_multiplier=self.max_multiplier,
        ):
            if not self.refresh:
                self.expiries[key] = max(self.expiries[key], self.stored[key] + self.ttl * multiplier)
            elif budget.try_spend(1, tick.end):
                self._fetch(key, tick.end, multiplier)

    def _fetch(self, key: bytes, now: float, multiplier: float) -> None:
        self.calls += 1
        self.stored[key] = now
        self.expiries[key] = now + self.ttl * multiplier
