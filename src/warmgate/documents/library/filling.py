"""Fills in the vectors of files that can already be searched by their words, one file at a time.

One process at a time does so for a tenant, since its files may have chunks in common.
"""

import asyncio
import logging
from math import inf

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.documents.chunking import indexed_text
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.claims import IsOurs
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.structure import Document, DocumentError
from warmgate.stores.documents.records import MemberRecord

logger = logging.getLogger("warmgate")

_RETRY_SECONDS = 30.0
_TAKEN_SECONDS = 0.5


class Filling:
    def __init__(self, catalog: Catalog, parts: Parts, vectors: Vectors, tasks: Tasks) -> None:
        self._catalog, self._parts, self._vectors, self._tasks = catalog, parts, vectors, tasks
        self._running: asyncio.Task[None] | None = None
        self._not_before = -inf
        self._is_failing = False

    def wake(self) -> None:
        space = self._catalog.settings.space
        for holdings in self._catalog.tenants.values():
            if holdings.space != space:
                holdings.embed_in(space)
        is_idle = self._running is None or self._running.done()
        if is_idle and self._catalog.clock.monotonic() >= self._not_before and self._round():
            self._running = self._tasks.spawn(self._run())

    def stop(self) -> None:
        self._not_before = inf

    def _round(self) -> list[tuple[Holdings, MemberRecord]]:
        """One of each tenant's. A file that waits for a new index gets its vectors after that."""
        firsts = (
            (
                holdings,
                next((each for key, each in holdings.unembedded.items() if key not in holdings.unread), None),
            )
            for holdings in self._catalog.tenants.values()
        )
        return [(holdings, member) for holdings, member in firsts if member is not None]

    async def _run(self) -> None:
        try:
            while turns := self._round():
                if not any([await self._fill_if_ours(*turn) for turn in turns]):
                    await asyncio.sleep(_TAKEN_SECONDS)
            self._is_failing = False
        except (ApiError, DocumentError) as error:
            if not self._is_failing:
                logger.warning(
                    "Documents get no vectors for now, and are searched by words. %s", error.message
                )
            self._is_failing = True
        finally:
            if self._round():
                self._not_before = max(self._not_before, self._catalog.clock.monotonic() + _RETRY_SECONDS)

    async def _fill_if_ours(self, holdings: Holdings, member: MemberRecord) -> bool:
        async with self._catalog.claims.on(f"vectors {holdings.tenant!a}") as is_ours:
            if not is_ours():
                return False
            await self._catalog.refresh(holdings.tenant)
            await self._fill(holdings, member, is_ours)
        return True

    async def _fill(self, holdings: Holdings, member: MemberRecord, is_ours: IsOurs) -> None:
        space = holdings.space

        def is_wanted() -> bool:
            is_current = member.key in holdings.unembedded and holdings.current(member) is not None
            return is_current and space == holdings.space and is_ours()

        if not is_wanted():
            return
        # To the back, so that a file which always fails does not hold up the rest.
        holdings.unembedded[member.key] = holdings.unembedded.pop(member.key)
        origin = Origin.of(holdings.tenant, holdings.files[member.file_id])
        try:
            outline = (await self._parts.index(origin, member.chunking)).outline
            parsed = await self._parts.parsed(origin)
        except DocumentError:
            if is_wanted():
                raise
            return

        def text_of(chunk: int) -> str:
            place = outline.place(chunk)
            text = parsed.text_at(place)
            return indexed_text(Document(text, []), replace(place.chunk, start=0, end=len(text)))

        await self._vectors.fill(origin.part(member.index), outline, text_of, is_wanted)
        async with self._catalog.changing(holdings):
            if is_wanted():
                await self._catalog.commit(
                    holdings, [replace(holdings.unembedded[member.key], embedded_in=space)]
                )
