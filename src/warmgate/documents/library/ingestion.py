"""Parses files and indexes them, in the background. Tenants take turns.

The queue is the records themselves, so a restart goes on where the last run stopped. A job is claimed by
its content, so that one process does it, and copies of a file are read once.
"""

import logging
from math import inf

from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.reader import Reader
from warmgate.stores.documents.records import FileRecord, MemberRecord

logger = logging.getLogger("warmgate")

_RETRY_SECONDS = 10.0


class Ingestion:
    def __init__(self, catalog: Catalog, reader: Reader, tasks: Tasks) -> None:
        self._catalog, self._reader, self._tasks = catalog, reader, tasks
        self._free_lanes = catalog.settings.config.workers
        self._busy: set[str] = set()  # contents that are being worked on, here or elsewhere
        self._last_served: dict[str, int] = {}
        self._not_before = -inf

    def wake(self) -> None:
        while (
            self._free_lanes > 0
            and self._catalog.clock.monotonic() >= self._not_before
            and (turn := self._next())
        ):
            self._start(*turn)

    def hurry(self, holdings: Holdings, file: FileRecord) -> None:
        """A call is about to parse it. Its job shares that work, and no other process repeats it."""
        if file.content not in self._busy and self._catalog.clock.monotonic() >= self._not_before:
            self._start(holdings, file)

    def stop(self) -> None:
        self._not_before = inf

    def _start(self, holdings: Holdings, record: FileRecord | MemberRecord) -> None:
        self._free_lanes -= 1
        self._busy.add(content := holdings.content_name(record))
        self._tasks.spawn(self._take(holdings, record, content))

    def _next(self) -> tuple[Holdings, FileRecord | MemberRecord] | None:
        waiting = (each for each in self._catalog.tenants.values() if each.unread)
        for holdings in sorted(waiting, key=lambda each: self._last_served.get(each.tenant, 0)):
            free = (
                each for each in holdings.unread.values() if holdings.content_name(each) not in self._busy
            )
            if record := next(free, None):
                self._last_served[holdings.tenant] = max(self._last_served.values(), default=0) + 1
                return holdings, record
        return None

    async def _take(self, holdings: Holdings, record: FileRecord | MemberRecord, content: str) -> None:
        earlier, has_ended, is_taken = self._not_before, False, False
        try:
            is_taken = not await self._do_if_ours(holdings, record, content)
            has_ended = True
        except ApiError as error:
            if earlier == self._not_before:
                logger.error("Documents cannot be read for now. %s", error.message)
        finally:
            self._free_lanes += 1
            if not is_taken:
                self._busy.remove(content)
            if not has_ended:
                self._not_before = max(self._not_before, self._catalog.clock.monotonic() + _RETRY_SECONDS)
        self.wake()
        if is_taken:
            await self._catalog.claims.until_free(content)
            self._busy.remove(content)
            self.wake()

    async def _do_if_ours(self, holdings: Holdings, record: FileRecord | MemberRecord, content: str) -> bool:
        async with self._catalog.claims.on(content) as is_ours:
            if not is_ours():
                return False
            await self._catalog.refresh(holdings.tenant)  # whoever had it before may have done it
            await self._reader.do(holdings, record)
        return True
