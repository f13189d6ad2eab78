"""A file's parse and its indexes: from memory, else from storage, else made by a worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from warmgate.documents import jobs
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.shared_work import SharedWork
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.packed import Index, Parsed, is_intact
from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.pool import Workers
from warmgate.stores.documents.records import Chunking, FileRecord
from warmgate.stores.documents.storage import ORIGINAL, Part

T = TypeVar("T", Parsed, Index)

logger = logging.getLogger("warmgate")

_MEMORY_SHARE = 4


class Origin(NamedTuple):
    tenant: str
    content: str
    filename: str
    file_id: str | None
    data: bytes | None = None  # of a file that is not stored
    is_text: bool = False

    @classmethod
    def of(cls, tenant: str, file: FileRecord) -> "Origin":
        return cls(tenant, file.content, file.filename, file.id)

    def part(self, name: str) -> Part:
        return Part(self.tenant, self.content, name)

    def sources(self) -> tuple[str, ...]:
        """What its text may stay in memory no longer than."""
        return () if self.file_id is None else (self.content,)


class Parts:
    """It writes a part only to mend it. Its methods raise DocumentError and ApiError."""

    def __init__(self, catalog: Catalog, names: PartNames, workers: Workers, vectors: Vectors) -> None:
        self._catalog, self._names, self._workers, self._vectors = catalog, names, workers, vectors
        self._recent: Recent[Parsed | Index] = Recent(catalog, _MEMORY_SHARE)
        self._work: SharedWork[Parsed | Index] = SharedWork()

    async def parsed(self, origin: Origin) -> Parsed:
        part = origin.part(self._names.parsed(origin.filename))
        return await self._get(origin, part, Parsed, lambda: self._parse(origin), keeps=True)

    async def index(self, origin: Origin, chunking: Chunking, keeps: bool = False) -> Index:
        """A view holds what it needs of an index, so as a rule none is kept here."""
        part = origin.part(self._names.index(origin.filename, chunking))
        return await self._get(origin, part, Index, lambda: self._index(origin, chunking, part), keeps)

    async def close(self) -> None:
        await self._work.close()

    async def _get(
        self, origin: Origin, part: Part, kind: type[T], make: Callable[[], Awaitable[bytes]], keeps: bool
    ) -> T:
        async def fetch() -> T:
            made = kind(await self._data(part, make))
            if keeps:
                self._recent.put(part, made, len(made.data), origin.tenant, origin.sources())
            return made

        if (found := self._recent.get(part)) is None:
            found = await self._work.result(part, fetch)
        assert isinstance(found, kind)
        return found

    async def _data(self, part: Part, make: Callable[[], Awaitable[bytes]]) -> bytes:
        if not self._is_stored(part):
            return await make()
        if (data := await self._read(part)) is not None and await asyncio.to_thread(is_intact, data):
            return data
        data = await make()
        async with self._catalog.changing(self._catalog.of(part.tenant)):
            if self._is_stored(part):
                logger.warning("The stored %s of %s was damaged, and is made anew.", part.name, part.content)
                with storage_failures():
                    await self._catalog.storage.write(part, data)
        return data

    def _is_stored(self, part: Part) -> bool:
        content = self._catalog.of(part.tenant).contents.get(part.content)
        return content is not None and part.name in content.users

    async def _read(self, part: Part) -> bytes | None:
        with storage_failures():
            data = await self._catalog.storage.read(part)
        if data is None:
            await self._catalog.settle(part.tenant)
        return data

    async def _parse(self, origin: Origin) -> bytes:
        data = await self._read(origin.part(ORIGINAL)) if origin.data is None else origin.data
        if data is None:
            raise DocumentError("server_error", "The file's bytes are no longer stored.")
        if origin.is_text:
            return await self._workers.run(jobs.parse_text, data)
        return await self._workers.run(jobs.parse_file, data, origin.filename)

    async def _index(self, origin: Origin, chunking: Chunking, part: Part) -> bytes:
        parsed, vectors = await self.parsed(origin), None
        if chunking.name == "similarity":
            units = await self._workers.run(jobs.list_units, parsed.data)
            keys = await asyncio.to_thread(lambda: [jobs.key_of(unit) for unit in units])
            vectors = await self._vectors.of_units(part, keys, units)
        return await self._workers.run(jobs.index_file, parsed.data, chunking, vectors)
