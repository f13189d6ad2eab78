"""Puts Valkey behind the memory cache. It is imported only with `cluster`."""

import asyncio
import logging
from contextlib import suppress

from warmgate.app.ground import Ground
from warmgate.cache import Cache
from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import PurgeQuestions, Purger
from warmgate.pipeline.relay_context import RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.shared.calls import SharedCalls
from warmgate.pipeline.shared.forwarder import SharedForwarder
from warmgate.pipeline.shared.keeper import SharedKeeper
from warmgate.pipeline.shared.purging import SharedPurger
from warmgate.pipeline.shared.updating import Updater
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.stores.cluster import Cluster
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.disk_cache.files import Files

logger = logging.getLogger("warmgate")


async def remove_disk_cache(folder: DataFolder) -> None:
    """It would miss the cluster's purges, and a single process might open it later. Raises SetupError."""
    files = Files(folder.path)
    try:
        with suppress(FileNotFoundError):  # another worker is at it
            if await asyncio.to_thread(files.database.exists):
                await asyncio.to_thread(files.remove)
                logger.info("The disk cache is removed, since Valkey takes its place.")
    except OSError as error:
        raise SetupError(f"Cannot remove {files.database}, which a cluster does not use: {error}.") from None


class SharedCaching:
    def __init__(
        self,
        ground: Ground,
        cluster: Cluster,
        memory: Cache,
        relays: RelayContext,
        responder: Responder,
        tasks: Tasks,
    ) -> None:
        clock, max_entry = ground.clock, ground.config.cache.max_entry
        self.tiers = tiers = SharedTiers(memory, cluster, tasks, clock)
        self.answers = StoredAnswers(tiers, responder, clock)
        self.forwarder = SharedForwarder(relays, responder, max_entry, tiers, self.answers, ground.tasks)
        self.keeper: Keeper = SharedKeeper(tiers, self.forwarder.leases, clock.wall)
        self.calls_type: type[CachedCalls] = SharedCalls
        self._ground = ground

    async def open_purger(self, purge_questions: PurgeQuestions, prewarmer: Prewarmer | None) -> Purger:
        tiers, tasks, cleanup = self.tiers, Tasks(), self._ground.cleanup
        purger = SharedPurger(tiers, purge_questions, self.forwarder, prewarmer, tasks)
        # A purge must not arrive once what it reaches has closed.
        cleanup.push_async_callback(tasks.close)
        cleanup.push_async_callback(tiers.purge_journal.close)
        cleanup.push_async_callback(tiers.update_journal.close)
        await asyncio.gather(purger.follow(), Updater(tiers, self.forwarder, purger.drop_all).follow())
        return purger
