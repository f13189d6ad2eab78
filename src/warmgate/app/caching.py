"""Opens the cache's tiers, and divides `cache.memory` among all that takes some."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from warmgate.cache import Cache
from warmgate.cache.tiers import Tiers
from warmgate.cache.upkeep import Upkeep
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import CacheConfig
from warmgate.core.labels import Selector
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.disk_cache import DiskCache, has_files


class MemoryShares(NamedTuple):
    requests: int  # the shortcuts or, with prewarming, the requests to be repeated
    disk_buffers: int
    entries: int

    @classmethod
    def of(cls, config: CacheConfig) -> "MemoryShares":
        requests = min(config.memory // 32, 16 * MB)
        buffers = min(config.memory // 8, 48 * MB) if config.persist else 0
        # The Bloom filter takes about a hundredth of a disk that is full of small replies.
        key_filter = min(config.disk // 100, config.memory // 8) if config.persist else 0
        return cls(requests, buffers, config.memory - requests - buffers - key_filter)


@asynccontextmanager
async def open_tiers(config: CacheConfig, folder: DataFolder, sweeper: Sweeper) -> AsyncIterator[Tiers]:
    shares, clock, tasks = MemoryShares.of(config), sweeper.clock, Tasks()
    memory = Cache(
        shares.entries,
        policy=config.policy,
        growth=config.slab_growth,
        compress=config.compress,
        prune_idle=config.prune_idle,
        clock=clock.wall,
    )
    disk = DiskCache(folder.path, config.disk, clock.wall, shares.disk_buffers) if config.persist else None
    if disk is not None:
        disk.start()
    tiers = Tiers(memory, disk, clock.wall)
    upkeep = Upkeep(tiers, tasks, config.checkpoint, clock.monotonic())
    sweeper.watched.add(upkeep)
    try:
        yield tiers
    finally:
        sweeper.watched.discard(upkeep)
        await tasks.close()
        tiers.settle()
        if disk is not None:
            await upkeep.checkpoint()
            await asyncio.to_thread(disk.close)
        memory.close()


class StoredPurge:
    """Purges the tiers, and a disk cache left from when `persist` was on, which may be turned on again."""

    def __init__(self, tiers: Tiers, config: CacheConfig, folder: DataFolder) -> None:
        self._tiers = tiers
        self._config = config
        self._folder = folder
        self._one_at_a_time = asyncio.Lock()

    async def __call__(self, selector: Selector) -> int:
        count = await self._tiers.purge(selector)
        if self._tiers.disk is None:
            async with self._one_at_a_time:
                await asyncio.to_thread(self._purge_leftover, selector)
        return count

    def _purge_leftover(self, selector: Selector) -> None:
        if has_files(self._folder.path):
            disk = DiskCache(self._folder.path, self._config.disk, self._tiers.wall)
            disk.start()
            try:
                disk.purge(selector).result()
            finally:
                disk.close()
