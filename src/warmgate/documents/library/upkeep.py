"""What falls due with time: files that expire, purges that are owed, and noting when stores were used."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from math import inf

from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.holdings import Holdings
from warmgate.stores.documents.records import Record

logger = logging.getLogger("warmgate")

_RETRY_SECONDS = 30.0
_ACTIVITY_SECONDS = 60.0
_EXPIRED_AT_ONCE = 200


class Upkeep:
    def __init__(self, catalog: Catalog, tasks: Tasks, wake: Callable[[], None]) -> None:
        """`wake` is called at every sweep, for the work that has paused after a failure."""
        self._catalog, self._tasks, self._wake = catalog, tasks, wake
        self._running: asyncio.Task[None] | None = None
        self._not_before = -inf
        self._activity_due = catalog.clock.monotonic() + _ACTIVITY_SECONDS

    def check_deadlines(self, now: float) -> None:
        self._wake()
        if now < self._not_before or (self._running is not None and not self._running.done()):
            return
        wall, tenants = self._catalog.clock.wall(), self._catalog.tenants.values()
        if now >= self._activity_due or any(each.owes_purge or each.next_expiry <= wall for each in tenants):
            self._activity_due = now + _ACTIVITY_SECONDS
            self._running = self._tasks.spawn(self._for_each_tenant(self._tend))

    async def note_activity(self) -> None:
        await self._for_each_tenant(self._note_activity)

    async def _for_each_tenant(self, work: Callable[[Holdings], Awaitable[None]]) -> None:
        for holdings in list(self._catalog.tenants.values()):
            try:
                async with holdings.lock:
                    await work(holdings)
            except ApiError as error:
                logger.error("The upkeep of documents failed, and will be tried again. %s", error.message)
                self._not_before = self._catalog.clock.monotonic() + _RETRY_SECONDS

    async def _tend(self, holdings: Holdings) -> None:
        if holdings.next_expiry <= self._catalog.clock.wall():
            await self._expire(holdings)
        if holdings.owes_purge:
            await self._catalog.purge_answers(holdings)
        await self._note_activity(holdings)

    async def _note_activity(self, holdings: Holdings) -> None:
        stores = holdings.stores.values()
        if used := [each.record for each in stores if each.record.last_active_at != each.written_activity]:
            await self._catalog.commit(holdings, used)

    async def _expire(self, holdings: Holdings) -> None:
        now = self._catalog.clock.wall()
        expired = [each for each in holdings.files.values() if (each.expires_at or inf) <= now]
        records: list[Record] = []
        for file in expired[:_EXPIRED_AT_ONCE]:
            records += [*holdings.members_of(file.id), file]
        if records:
            await self._catalog.remove(holdings, records)
        holdings.next_expiry = min((each.expires_at or inf for each in holdings.files.values()), default=inf)
