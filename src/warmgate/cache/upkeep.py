"""The cache's background work: loading it after a restart, reclaiming memory, and saving what is hot."""

import asyncio

from warmgate.cache.tiers import Tiers
from warmgate.core.tasks import Tasks
from warmgate.stores.disk_cache import DiskCache

_RECORDS_PER_SLICE = 32
_USES_PER_SLICE = 256
# Loading further would evict hotter entries to make room for colder ones.
_FULL_ENOUGH = 0.9


class Upkeep:
    def __init__(self, tiers: Tiers, tasks: Tasks, checkpoint_every: float, now: float) -> None:
        self._tiers = tiers
        self._tasks = tasks
        self._checkpoint_every = checkpoint_every
        self._checkpoint_at = now + checkpoint_every
        self._working: asyncio.Task[None] | None = None
        if tiers.disk is not None:
            tasks.spawn(self._load_hottest(tiers.disk))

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

    async def _load_hottest(self, disk: DiskCache) -> None:
        tiers, cursor = self._tiers, None
        while True:
            purges = tiers.purges
            records, following = await asyncio.wrap_future(disk.hottest(cursor))
            for at, record in enumerate(records):
                if at % _RECORDS_PER_SLICE == 0:
                    await asyncio.sleep(0)
                if purges != tiers.purges:
                    break  # the page may hold what has just been purged, so it is read again
                if not record.pinned and self._is_full():
                    return
                tiers.promote(record)
            else:
                if (cursor := following) is None:
                    return

    def _is_full(self) -> bool:
        stats = self._tiers.memory.stats()
        return stats.evictions > 0 or stats.used_bytes > _FULL_ENOUGH * stats.max_bytes
