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
        if now >= self._activity_due or any(_next_due(each) <= wall for each in tenants):
            self._activity_due = now + _ACTIVITY_SECONDS
            self._running = self._tasks.spawn(self._for_each_tenant(self._tend))

    async def note_activity(self) -> None:
        await self._for_each_tenant(self._note_activity)

    async def _for_each_tenant(self, work: Callable[[Holdings], Awaitable[None]]) -> None:
        for holdings in list(self._catalog.tenants.values()):
            try:
                await work(holdings)
            except ApiError as error:
                logger.error("The upkeep of documents failed, and will be tried again. %s", error.message)
                self._not_before = self._catalog.clock.monotonic() + _RETRY_SECONDS

    async def _tend(self, holdings: Holdings) -> None:
        if holdings.next_expiry <= self._catalog.clock.wall():
            await self._expire(holdings)
        if _next_purge(holdings) <= self._catalog.clock.wall():
            await self._catalog.purge_owed(holdings)
        await self._note_activity(holdings)

    async def _note_activity(self, holdings: Holdings) -> None:
        if _used_stores(holdings):
            async with self._catalog.changing(holdings):
                if used := _used_stores(holdings):
                    await self._catalog.commit(holdings, used)

    async def _expire(self, holdings: Holdings) -> None:
        def records() -> list[Record]:
            found: list[Record] = []
            now = self._catalog.clock.wall()
            expired = [each for each in holdings.files.values() if (each.expires_at or inf) <= now]
            for file in expired[:_EXPIRED_AT_ONCE]:
                found += [*holdings.members_of(file.id), file]
            return found

        await self._catalog.remove(holdings, records)
        holdings.next_expiry = min((each.expires_at or inf for each in holdings.files.values()), default=inf)


def _used_stores(holdings: Holdings) -> list[Record]:
    return [
        each.record
        for each in holdings.stores.values()
        if each.record.last_active_at != each.written_activity
    ]


def _next_purge(holdings: Holdings) -> float:
    return min((each.due_at for each in holdings.purges.values()), default=inf)


def _next_due(holdings: Holdings) -> float:
    return min(holdings.next_expiry, _next_purge(holdings))
