"""Every tenant's holdings. A change is written down first, and then shows at once and as a whole."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.units import format_size
from warmgate.documents.library.claims import Claims
from warmgate.documents.library.held import Store
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.refusals import not_found, over_quota, storage_failures
from warmgate.documents.library.settings import Settings
from warmgate.stores.documents.records import FileRecord, MemberRecord, PurgeOwed, Record, StoreRecord
from warmgate.stores.documents.storage import LeftoversError, Storage


class Catalog:
    purge_grace = 0  # seconds, before a purge that is owed may be done by any process

    def __init__(self, settings: Settings, storage: Storage, clock: Clock, held: Iterable[Holdings]) -> None:
        self.settings, self.storage, self.clock = settings, storage, clock
        self.tenants = {each.tenant: each for each in held}  # bounded by the configuration's keys
        self.claims = Claims()
        self.on_change: Callable[[], None] = lambda: None
        self.on_gone: list[Callable[[Sequence[str]], None]] = []  # of files, stores and contents, by name
        self.shrunk: set[tuple[str, str]] = set()  # tenants' stores that files have left since the last sweep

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

    async def refresh(self, tenant: str) -> None:
        """Take in all that other processes have committed until now."""

    async def refresh_all(self) -> None:
        """The same for every tenant."""

    async def follow(self) -> None:
        """Keep doing so, to learn of work that others leave."""

    async def settle(self, tenant: str) -> None:
        """For one who finds a part gone: the commit that took it shows after this."""
        await self.refresh(tenant)
        async with self.of(tenant).lock:
            pass

    @asynccontextmanager
    async def changing(self, holdings: Holdings) -> AsyncIterator[None]:
        """Within it the holdings are current, and nobody else writes. A commit is the last thing written."""
        async with holdings.lock, self._held(holdings):
            yield

    async def commit(self, holdings: Holdings, put: Sequence[Record], drop: Sequence[Record] = ()) -> None:
        """Parts that nothing uses any more are erased."""
        with storage_failures():
            try:
                kept = holdings.kept_after(put, drop)
                holdings.revision = await self.storage.commit(holdings.tenant, put, drop, kept)
            except LeftoversError:
                self._show(holdings, put, drop)
                raise
        self._show(holdings, put, drop)

    async def remove(self, holdings: Holdings, choose: Callable[[], Sequence[Record]]) -> None:
        """Returns once no cached answer can quote what is removed."""
        async with holdings.lock:
            owed = PurgeOwed(f"purge-{secrets.token_hex(8)}", self.now() + self.purge_grace)
            async with self._held(holdings):
                if not (records := choose()):
                    return
                await self.commit(holdings, [owed], records)
            await self._purge_answers(holdings)

    async def purge_owed(self, holdings: Holdings) -> None:
        await self.refresh(holdings.tenant)
        async with holdings.lock:
            if holdings.purges:
                await self._purge_answers(holdings)

    def _held(self, holdings: Holdings) -> AbstractAsyncContextManager[None]:
        """Keeps other processes from writing."""
        return nullcontext()

    def _show(self, holdings: Holdings, put: Sequence[Record], drop: Sequence[Record]) -> None:
        holdings.apply(put, drop)
        self._announce(holdings, drop)

    def _announce(self, holdings: Holdings, dropped: Sequence[Record]) -> None:
        names = [each.id for each in dropped if isinstance(each, FileRecord | StoreRecord)]
        names += [each.content for each in dropped if isinstance(each, FileRecord)]
        if gone := [name for name in names if not holdings.has(name)]:
            for forget in self.on_gone:
                forget(gone)
        self.shrunk |= {
            (holdings.tenant, each.store_id) for each in dropped if isinstance(each, MemberRecord)
        }
        self.on_change()

    async def _purge_answers(self, holdings: Holdings) -> None:
        owed = list(holdings.purges.values())  # those that others add meanwhile are not covered
        try:
            if self.settings.on_removed is not None:
                await self.settings.on_removed(holdings.tenant)
        except OSError as error:
            message = f"It is deleted, but the cached answers will be purged only later: {error}."
            raise ApiError(503, "purge_not_durable", message) from None
        async with self._held(holdings):
            await self.commit(holdings, (), [each for each in owed if each.key in holdings.purges])
