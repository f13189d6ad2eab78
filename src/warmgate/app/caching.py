"""Opens the cache's tiers, and divides `cache.memory` among all that takes some."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol

from warmgate.app.ground import Ground
from warmgate.cache import Cache
from warmgate.cache.tiers import Tiers
from warmgate.cache.upkeep import Upkeep
from warmgate.core.config.schema import CacheConfig
from warmgate.core.labels import Selector
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import PurgeQuestions, Purger
from warmgate.pipeline.relay_context import RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.disk_cache import DiskCache, has_files


class MemoryShares(NamedTuple):
    requests: int  # the shortcuts or, with prewarming, the requests to be repeated
    disk_buffers: int
    entries: int

    @classmethod
    def of(cls, config: CacheConfig, is_in_cluster: bool = False) -> "MemoryShares":
        requests, has_disk = min(config.memory // 32, 16 * MB), config.persist and not is_in_cluster
        buffers = min(config.memory // 8, 48 * MB) if has_disk else 0
        # The Bloom filter takes about a hundredth of a disk that is full of small replies.
        key_filter = min(config.disk // 100, config.memory // 8) if has_disk else 0
        return cls(requests, buffers, config.memory - requests - buffers - key_filter)


class Caching(Protocol):
    """The parts in which a cluster's cache differs from that of one process."""

    @property
    def tiers(self) -> Tiers: ...

    @property
    def forwarder(self) -> Forwarder: ...

    answers: StoredAnswers
    keeper: Keeper
    calls_type: type[CachedCalls]

    async def open_purger(self, purge_questions: PurgeQuestions, prewarmer: Prewarmer | None) -> Purger: ...


class LoneCaching:
    def __init__(self, ground: Ground, memory: Cache, relays: RelayContext, responder: Responder) -> None:
        config, clock, disk = ground.config.cache, ground.clock, None
        if config.persist:
            buffers = MemoryShares.of(config).disk_buffers
            disk = DiskCache(ground.folder.path, config.disk, clock.wall, buffers)
            disk.start()
        self.tiers = Tiers(memory, disk, clock.wall)
        self.answers = StoredAnswers(self.tiers, responder, clock)
        self.forwarder = Forwarder(relays, responder, config.max_entry)
        self.keeper = Keeper(self.tiers, clock.wall)
        self.calls_type: type[CachedCalls] = CachedCalls
        self._purge_stored = StoredPurge(self.tiers, config, ground.folder)

    async def open_purger(self, purge_questions: PurgeQuestions, prewarmer: Prewarmer | None) -> Purger:
        return Purger(self._purge_stored, purge_questions, self.forwarder, prewarmer)


@asynccontextmanager
async def open_caching(ground: Ground, relays: RelayContext, responder: Responder) -> AsyncIterator[Caching]:
    config, sweeper, tasks = ground.config.cache, ground.sweeper, Tasks()
    memory = Cache(
        MemoryShares.of(config, ground.cluster is not None).entries,
        policy=config.policy,
        growth=config.slab_growth,
        compress=config.compress,
        prune_idle=config.prune_idle,
        clock=ground.clock.wall,
    )
    caching: Caching
    if ground.cluster is None:
        caching = LoneCaching(ground, memory, relays, responder)
    else:
        from warmgate.app.shared_caching import SharedCaching, remove_disk_cache

        await remove_disk_cache(ground.folder)
        caching = SharedCaching(ground, ground.cluster, memory, relays, responder, tasks)
    tiers = caching.tiers
    upkeep = Upkeep(tiers, tasks, config.checkpoint, ground.clock.monotonic())
    sweeper.watched.add(upkeep)
    try:
        yield caching
    finally:
        sweeper.watched.discard(upkeep)
        await tasks.close()
        tiers.settle()
        if tiers.disk is not None:
            await upkeep.checkpoint()
            await asyncio.to_thread(tiers.disk.close)
        if ground.cluster is None:  # in a cluster, Valkey's last replies may still reach it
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
