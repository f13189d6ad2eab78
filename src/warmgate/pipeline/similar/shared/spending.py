"""The judge's hourly budget, held for the whole cluster."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from warmgate.pipeline.similar.judge import Spending
from warmgate.stores.cluster import Cluster
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.judge_budget import JudgeBudget


class SharedSpending(Spending):
    """A node that is cut off has its share of what was left when it last heard from the others."""

    def __init__(self, cluster: Cluster, now: Callable[[], float]) -> None:
        super().__init__(now)
        self._cluster = cluster
        self._shared = JudgeBudget(cluster.valkey, cluster.node)
        self._used_by_others = self._used_when_heard = 0.0
        self._is_cut_off = False

    def left(self) -> float:
        return max(self._ceiling() - self._used(), 0)

    @asynccontextmanager
    async def set_aside(self, tokens: int) -> AsyncIterator[None]:
        async with super().set_aside(tokens):
            yield
        await self.refresh()

    async def refresh(self) -> None:
        """Tells the others what has been charged, or has passed out of the hour."""
        with suppress(ValkeyError):
            await self._claim(0)

    async def _fits(self, tokens: int) -> bool:
        try:
            return await self._claim(tokens)
        except ValkeyError:
            return self._used() <= self._ceiling()

    async def _claim(self, tokens: int) -> bool:
        """`tokens` are set aside here already."""
        used = self._used() - tokens
        try:
            is_granted, self._used_by_others = await self._shared.claim(used, tokens, self.budget.limit)
        except ValkeyError:
            self._is_cut_off = True
            raise
        self._is_cut_off, self._used_when_heard = False, used + tokens * is_granted
        return is_granted

    def _ceiling(self) -> float:
        ceiling = self.budget.limit - self._used_by_others
        if not self._is_cut_off:
            return ceiling
        if self._cluster.config.limits_when_cut_off == "refuse":
            return 0
        return min(ceiling, self._used_when_heard + (ceiling - self._used_when_heard) / self._cluster.nodes)
