"""The library's working parts, put together. Importing this loads the index's libraries."""

import asyncio

from warmgate.core.clock import Clock
from warmgate.core.tasks import Tasks
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.files import Files
from warmgate.documents.library.filling import Filling
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.home import Home
from warmgate.documents.library.ingestion import Ingestion
from warmgate.documents.library.memory_index import MemoryIndex
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.parts import Parts
from warmgate.documents.library.reader import Reader
from warmgate.documents.library.scope import Scopes
from warmgate.documents.library.searches import Searches
from warmgate.documents.library.settings import Settings
from warmgate.documents.library.shared_catalog import SharedCatalog
from warmgate.documents.library.sources import Sources
from warmgate.documents.library.store_index import StoreIndex
from warmgate.documents.library.trimming import Trimming
from warmgate.documents.library.upkeep import Upkeep
from warmgate.documents.library.vector_stores import VectorStores
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.library.views import Views
from warmgate.documents.workers.pool import Workers


class Services:
    def __init__(self, catalog: Catalog, names: PartNames, workers: Workers, home: Home) -> None:
        vectors = Vectors(catalog)
        self._tasks = tasks = Tasks()
        self._workers = workers
        self._parts = parts = Parts(catalog, names, self._workers, vectors)
        self.catalog, self.files, self.stores = catalog, Files(catalog, names), VectorStores(catalog, names)
        self.sources = Sources(catalog, names, parts)
        scopes, views = Scopes(catalog), Views(catalog, names, parts, vectors, self.sources)
        self._in_memory = MemoryIndex(views, scopes, parts, self.sources)
        self._index: StoreIndex = self._in_memory
        if home.search_tables is not None:
            from warmgate.documents.library.database_index import DatabaseIndex

            self._index = DatabaseIndex(catalog, names, parts, scopes, home.search_tables)
        self.searches = Searches(catalog, self._index, self._in_memory, vectors, self.sources)
        self.reader = Reader(catalog, names, parts, vectors, self._index)
        self.ingestion = Ingestion(catalog, self.reader, tasks)
        self._filling = Filling(catalog, parts, vectors, tasks)
        self._trimming = Trimming(catalog, self._index, tasks)
        self.upkeep = Upkeep(catalog, tasks, self._at_sweep)
        catalog.on_change, self.sources.on_wanted = self.wake, self.ingestion.hurry

    def start(self) -> None:
        self._tasks.spawn(self.catalog.follow())
        self.wake()

    def expect_files(self) -> None:
        self._workers.warm()

    def wake(self) -> None:
        self.ingestion.wake()
        self._filling.wake()

    async def stop(self) -> None:
        self.ingestion.stop()
        self._filling.stop()
        await self._tasks.close()

    async def close(self) -> None:
        await self.stop()
        for each in (self.searches, self._index, self._in_memory, self._parts):
            await each.close()
        await self._workers.close()
        await self.upkeep.note_activity()

    def _at_sweep(self) -> None:
        self.wake()
        self._trimming.wake()


async def open_services(
    settings: Settings, home: Home, clock: Clock, workers: Workers, loads: bool
) -> Services:
    records = await home.storage.load() if loads else {}
    held = await asyncio.to_thread(lambda: [Holdings.of(*each) for each in records.items()])
    if home.shared is None:
        catalog = Catalog(settings, home.storage, clock, held)
    else:
        catalog = SharedCatalog(settings, home.shared, clock, held)
    services = Services(catalog, await asyncio.to_thread(PartNames), workers, home)
    await asyncio.to_thread(services.reader.queue_outdated)
    services.start()
    return services
