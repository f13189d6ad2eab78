"""Which process does a job. A claim is renewed while its work goes on, and runs out if its holder dies."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from warmgate.core.errors import ApiError
from warmgate.documents.library.refusals import storage_failures
from warmgate.stores.documents.sharing import SharedStorage
from warmgate.stores.documents.storage import StorageError

CLAIM_SECONDS = 10.0
_RENEWALS = 4  # within that time
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0

IsOurs = Callable[[], bool]


class Claims:
    """For a process that is alone, to which every job belongs."""

    @asynccontextmanager
    async def on(self, job: str) -> AsyncIterator[IsOurs]:
        """The job is not ours if another process has it, or has taken it over. Raises ApiError."""
        yield lambda: True

    async def is_taken(self, job: str) -> bool:
        return False

    async def until_free(self, job: str) -> None:
        """Or until that cannot be told."""
        pause = _FIRST_PAUSE
        with suppress(ApiError):
            while await self.is_taken(job):
                await asyncio.sleep(pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE)


class SharedClaims(Claims):
    def __init__(self, storage: SharedStorage) -> None:
        self._storage = storage

    @asynccontextmanager
    async def on(self, job: str) -> AsyncIterator[IsOurs]:
        with storage_failures():
            is_won = await self._storage.claim(job, CLAIM_SECONDS)
        if not is_won:
            yield lambda: False
            return
        ended = asyncio.Event()
        keeping = asyncio.create_task(self._keep(job, ended))
        try:
            yield lambda: not keeping.done()
        finally:
            ended.set()
            await keeping

    async def is_taken(self, job: str) -> bool:
        with storage_failures():
            return await self._storage.is_claimed(job)

    async def _keep(self, job: str, ended: asyncio.Event) -> None:
        while not await _is_set_within(ended, CLAIM_SECONDS / _RENEWALS):
            with suppress(StorageError):  # the work itself will fail, if the storage stays away
                if not await self._storage.claim(job, CLAIM_SECONDS):
                    return
        with suppress(StorageError):  # then it runs out
            await self._storage.release(job)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
