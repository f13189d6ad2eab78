"""Every tenant's holdings. A change is written down first, and then shows at once and as a whole."""

import asyncio
from collections.abc import Callable, Iterable, Sequence

from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.units import format_size
from warmgate.documents.library.holdings import Holdings, Store
from warmgate.documents.library.refusals import not_found, over_quota, storage_failures
from warmgate.documents.library.settings import Settings
from warmgate.stores.documents.records import FileRecord, MemberRecord, PurgeOwed, Record
from warmgate.stores.documents.storage import Storage


class Catalog:
    def __init__(self, settings: Settings, storage: Storage, clock: Clock, held: Iterable[Holdings]) -> None:
        self.settings, self.storage, self.clock = settings, storage, clock
        self.tenants = {each.tenant: each for each in held}  # bounded by the configuration's keys
        self.on_change: Callable[[], None] = lambda: None

    def now(self) -> int:
        return int(self.clock.wall())

    def of(self, tenant: str) -> Holdings:
        if (holdings := self.tenants.get(tenant)) is None:
            holdings = self.tenants[tenant] = Holdings(tenant)
        return holdings

    def file(self, tenant: str, file_id: str) -> FileRecord:
        file = self.of(tenant).files.get(file_id)
        if file is None or (file.expires_at is not None and file.expires_at <= self.clock.wall()):
            raise not_found("file", file_id)
        return file

    def store(self, tenant: str, store_id: str) -> Store:
        if (store := self.of(tenant).stores.get(store_id)) is None:
            raise not_found("vector store", store_id)
        return store

    def live_store(self, tenant: str, store_id: str) -> Store:
        store = self.store(tenant, store_id)
        if store.is_expired(self.clock.wall()):
            message = f"The vector store {store_id} has expired. Put its files in a new one."
            raise ApiError(400, "vector_store_expired", message)
        return store

    def check_room(self, holdings: Holdings, size: int) -> None:
        if holdings.disk + size > (most := self.settings.config.per_tenant.disk):
            raise over_quota("disk", f"{format_size(most)} of files and indexes")

    async def commit(self, holdings: Holdings, put: Sequence[Record], drop: Sequence[Record] = ()) -> None:
        """The caller holds the lock. Parts that nothing uses any more are erased."""
        with storage_failures():
            await self.storage.commit(holdings.tenant, put, drop)
            files = map(holdings.files.get, {_file_id(each) for each in (*put, *drop)})
            contents = {file.content for file in files if file is not None}
            before = {content: _parts(holdings, content) for content in contents}
            holdings.apply(put, drop)
            self.on_change()
            for content, parts in before.items():
                if parts - (kept := _parts(holdings, content)):
                    await self.storage.keep_only(holdings.tenant, content, kept)

    async def remove(self, holdings: Holdings, records: Sequence[Record]) -> None:
        """The caller holds the lock. Returns once no cached answer can quote what is removed."""
        await self.commit(holdings, [PurgeOwed()], records)
        await self.purge_answers(holdings)

    async def purge_answers(self, holdings: Holdings) -> None:
        """The caller holds the lock."""
        try:
            if self.settings.on_removed is not None:
                await self.settings.on_removed(holdings.tenant)
        except OSError as error:
            message = f"It is deleted, but the cached answers will be purged only later: {error}."
            raise ApiError(503, "purge_not_durable", message) from None
        await self.commit(holdings, (), [PurgeOwed()])


async def open_catalog(settings: Settings, storage: Storage, clock: Clock) -> Catalog:
    records = await storage.load()
    held = await asyncio.to_thread(lambda: [Holdings.of(*each) for each in records.items()])
    return Catalog(settings, storage, clock, held)


def _file_id(record: Record) -> str:
    return record.file_id if isinstance(record, MemberRecord) else record.key


def _parts(holdings: Holdings, content: str) -> set[str]:
    return set(holdings.contents[content].users) if content in holdings.contents else set()
