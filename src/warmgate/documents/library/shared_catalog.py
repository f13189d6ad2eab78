"""The catalog of a process that shares its storage. Memory is a copy, which is checked before each use."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.catching_up import difference_of, take_in
from warmgate.documents.library.claims import SharedClaims
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.settings import Settings
from warmgate.stores.documents.sharing import SharedStorage
from warmgate.stores.documents.storage import StorageError

_FOLLOW_SECONDS = 1.0
_TRIM_ROUNDS = 60
_GIVE_WAY_ROUNDS = 600


class SharedCatalog(Catalog):
    purge_grace = 10

    def __init__(
        self, settings: Settings, storage: SharedStorage, clock: Clock, held: Iterable[Holdings]
    ) -> None:
        super().__init__(settings, storage, clock, held)
        self._shared, self.claims = storage, SharedClaims(storage)

    async def refresh(self, tenant: str) -> None:
        with storage_failures():
            await self._reach(self.of(tenant), await self._shared.revision(tenant))

    async def refresh_all(self) -> None:
        with storage_failures():
            for tenant, revision in (await self._shared.revisions()).items():
                await self._reach(self.of(tenant), revision)

    async def follow(self) -> None:
        rounds = 0
        while True:
            with suppress(ApiError, StorageError):  # callers hear of it, and the database logs its outages
                await self.refresh_all()
                if not (rounds := rounds + 1) % _TRIM_ROUNDS:
                    await self._shared.trim_log()
            if not rounds % _GIVE_WAY_ROUNDS:
                for holdings in (each for each in self.tenants.values() if each.has_given_way):
                    holdings.embed_in(holdings.space)
            await asyncio.sleep(_FOLLOW_SECONDS)

    @asynccontextmanager
    async def _held(self, holdings: Holdings) -> AsyncIterator[None]:
        with storage_failures():
            async with self._shared.hold(holdings.tenant) as revision:
                if revision != holdings.revision:
                    await self._catch_up(holdings)
                yield

    async def _reach(self, holdings: Holdings, revision: int) -> None:
        if revision == (known := holdings.revision):
            return
        async with holdings.lock:
            # Whoever had the lock may have gone that far. A revision that only fell is a restored backup.
            if holdings.revision == known or holdings.revision < revision:
                await self._catch_up(holdings)

    async def _catch_up(self, holdings: Holdings) -> None:
        changes = await self._shared.changes(holdings.tenant, holdings.revision)
        if changes.keys is None:
            difference = await asyncio.to_thread(difference_of, holdings, changes)
        else:
            difference = difference_of(holdings, changes)
        take_in(holdings, difference)
        holdings.revision = changes.revision
        self._announce(holdings, difference.drop)
