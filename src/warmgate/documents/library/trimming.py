"""Takes files that have left a store out of its view in memory, without waiting for the next search."""

import asyncio

from warmgate.core.tasks import Tasks
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.store_index import StoreIndex


class Trimming:
    """It runs at a sweep, so a burst of deletions costs few passes over a view."""

    def __init__(self, catalog: Catalog, index: StoreIndex, tasks: Tasks) -> None:
        self._catalog, self._index, self._tasks = catalog, index, tasks
        self._running: asyncio.Task[None] | None = None

    def wake(self) -> None:
        if self._catalog.shrunk and (self._running is None or self._running.done()):
            self._running = self._tasks.spawn(self._run())

    async def _run(self) -> None:
        shrunk, self._catalog.shrunk = self._catalog.shrunk, set()
        for tenant, store_id in shrunk:
            if (store := self._catalog.of(tenant).stores.get(store_id)) is not None:
                await self._index.trim(tenant, store)
