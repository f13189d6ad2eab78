"""The way in. Nothing is loaded, started or created until documents are first used."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from warmgate.core.clock import Clock
from warmgate.core.config.documents import DocumentsConfig
from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra
from warmgate.documents.library.home import Home
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.results import Extracted, Found, Source
from warmgate.documents.library.search_request import SearchRequest
from warmgate.documents.library.settings import Settings

if TYPE_CHECKING:
    from warmgate.documents.library.services import Services

logger = logging.getLogger("warmgate")

_WATCH_SECONDS = 2.0


class Library(Settings):
    """Its methods raise ApiError. Another tenant's id is as unknown as one that was never made."""

    def __init__(self, config: DocumentsConfig, home: Home, clock: Clock) -> None:
        super().__init__(config)
        self._home, self._clock, self._tasks = home, clock, Tasks()
        self._services: Services | None = None
        self._opening = asyncio.Lock()

    async def search(
        self,
        tenant: str,
        stores: Sequence[str],
        query: str | Sequence[str],
        count: int,
        filters: Mapping[str, Any] | None = None,
        min_score: float = 0.0,
        patience: float = 1.0,
        rerank: bool = True,
    ) -> Found:
        """`stores` are ids or names. `patience` multiplies the life of cached searches."""
        request = SearchRequest.of(query, count, filters, min_score, rerank)
        return await (await self.services()).searches.in_stores(tenant, stores, request, patience)

    async def search_in(self, tenant: str, sources: Sequence[Source], query: str, count: int) -> Found:
        request = SearchRequest.of(query, count)
        return await (await self.services()).searches.in_sources(tenant, sources, request)

    async def extracted(self, tenant: str, source: Source) -> Extracted:
        return await (await self.services()).sources.extracted(tenant, source)

    async def services(self) -> "Services":
        return self._services or await self._open(loads=self._home.shared is None)

    async def services_for(self, tenant: str) -> "Services":
        """With all that any process has acknowledged of the tenant's changes."""
        services = await self.services()
        await services.catalog.refresh(tenant)
        return services

    async def is_in_use(self) -> bool:
        with storage_failures():
            return await self._home.storage.is_in_use()

    async def resume(self) -> None:
        """Go on with what an earlier run left."""
        if not await self._open_if_in_use() and self._home.shared is not None:
            self._tasks.spawn(self._watch())

    def check_deadlines(self, now: float) -> None:
        if self._services is not None:
            self._services.upkeep.check_deadlines(now)

    async def stop(self) -> None:
        """End the background work before the embedder goes away, so that no file fails for want of it."""
        await self._tasks.close()
        if self._services is not None:
            await self._services.stop()

    async def close(self) -> None:
        await self._tasks.close()
        if self._services is not None:
            await self._services.close()
        await self._home.storage.close()

    async def _watch(self) -> None:
        """Another process may be the first to use documents, and die with work undone."""
        while self._services is None:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(ApiError):
                if await self._open_if_in_use():
                    return

    async def _open_if_in_use(self) -> bool:
        if not await self.is_in_use():
            return False
        if has_extra():
            await self._open(loads=True)
        else:
            logger.warning("The stored documents are not served. %s", MISSING_EXTRA)
        return True

    async def _open(self, loads: bool) -> "Services":
        """A shared storage can be read later, tenant by tenant. A file sent in a request does without it."""
        async with self._opening:
            if self._services is None:
                if not await asyncio.to_thread(has_extra):
                    raise ApiError(501, "missing_extra", MISSING_EXTRA, headers=b"x-should-retry: false\r\n")
                self._services = await self._start(loads)
            return self._services

    async def _start(self, loads: bool) -> "Services":
        pool = await asyncio.to_thread(import_module, "warmgate.documents.workers.pool")
        workers = pool.Workers(self.config.workers, self.config.worker_time, self.config.worker_memory)
        async with AsyncExitStack() as on_failure:
            on_failure.push_async_callback(workers.close)
            workers.warm()  # so that its imports run beside ours
            module = await asyncio.to_thread(import_module, "warmgate.documents.library.services")
            with storage_failures():
                services: Services = await module.open_services(self, self._home, self._clock, workers, loads)
            on_failure.pop_all()
        return services
