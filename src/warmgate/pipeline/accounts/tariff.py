"""The prices of targets and of plans, remembered for as long as `Prices` would give the same."""

from collections.abc import Iterator
from functools import lru_cache

from warmgate.dialects.prices import Price, Prices
from warmgate.routing.plans import Plan, Target

_MAX_REMEMBERED = 4096


class Tariff:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self.of = lru_cache(_MAX_REMEMBERED)(self._of)
        self.across = lru_cache(_MAX_REMEMBERED)(self._across)
        prices.on_change += (self.of.cache_clear, self.across.cache_clear)

    def _of(self, target: Target) -> Price | None:
        upstream = target.upstream
        return self._prices.of(upstream.config.provider, upstream.name, target.name)

    def _across(self, plan: Plan) -> tuple[Price | None, ...]:
        """Each price once: the replicas of a pool mostly share one."""
        return tuple(dict.fromkeys(map(self.of, _reached_by(plan))))


def _reached_by(plan: Plan) -> Iterator[Target]:
    if plan.only is not None:
        yield plan.only
    for stage in (*plan.stages, *plan.roomier):
        yield from stage.targets.values()
