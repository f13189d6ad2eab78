"""The cache's background work: loading it after a restart, reclaiming memory, and saving what is hot."""

import asyncio

from warmgate.cache.tiers import Tiers
from warmgate.core.tasks import Tasks

_USES_PER_SLICE = 256


class Upkeep:
    def __init__(self, tiers: Tiers, tasks: Tasks, checkpoint_every: float, now: float) -> None:
        self._tiers = tiers
        self._tasks = tasks
        self._checkpoint_every = checkpoint_every
        self._checkpoint_at = now + checkpoint_every
        self._working: asyncio.Task[None] | None = None
        tasks.spawn(tiers.load_hottest())

    def check_deadlines(self, now: float) -> None:
        if now >= self._checkpoint_at:
            self._checkpoint_at = now + self._checkpoint_every
            self._tasks.spawn(self.checkpoint())
        if (self._working is None or self._working.done()) and self._tiers.memory.maintain():
            self._working = self._tasks.spawn(self._maintain())

    async def checkpoint(self) -> None:
        disk = self._tiers.disk
        while disk is not None:
            uses = self._tiers.memory.drain_used(_USES_PER_SLICE)
            disk.note_use(uses)
            if len(uses) < _USES_PER_SLICE:
                return
            await asyncio.sleep(0)

    async def _maintain(self) -> None:
        while self._tiers.memory.maintain():  # noqa: ASYNC110 (it yields between slices, and waits for nothing)
            await asyncio.sleep(0)
