"""The text of a file that is named by its id, or that came inside a request."""

import asyncio
import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.names import PartNames, content_name
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.results import Extracted, Source
from warmgate.documents.library.slices import slices_of
from warmgate.documents.packed import Parsed
from warmgate.documents.structure import DocumentError
from warmgate.stores.documents.records import FileRecord

_MEMORY_SHARE = 8
_PAUSE_SECONDS = 0.05


class Sources:
    def __init__(self, catalog: Catalog, names: PartNames, parts: Parts) -> None:
        self._catalog, self._names, self._parts = catalog, names, parts
        self.on_wanted: Callable[[Holdings, FileRecord], None] = lambda holdings, file: None
        self._recent: Recent[Extracted] = Recent(catalog, _MEMORY_SHARE)

    async def origin(self, tenant: str, source: Source) -> Origin:
        if isinstance(source, str):
            return Origin.of(tenant, await self._file(tenant, source))
        content = await content_name(tenant, source.data) + ("-text" if source.is_text else "")
        return Origin(tenant, content, source.filename, None, source.data, source.is_text)

    async def extracted(self, tenant: str, source: Source) -> Extracted:
        origin = await self.origin(tenant, source)
        key = f"{origin.content} {self._names.parsed(origin.filename)}"
        if (found := self._recent.get(key)) is None:
            parsed, decoder = await self._parsed(origin), codecs.getincrementaldecoder("utf-8")()
            text = "".join([decoder.decode(piece) async for piece in slices_of(parsed.utf8)])
            found = Extracted(
                None, "", text, parsed.page_starts, parsed.warnings, origin.content, parsed.sections
            )
            size = text.__sizeof__() + 40 * len(parsed.page_starts)
            self._recent.put(key, found, size, tenant, origin.sources())
            self.check_present(origin)
        return replace(found, file_id=origin.file_id, filename=origin.filename)

    async def utf8(self, tenant: str, file_id: str) -> memoryview:
        return (await self._parsed(await self.origin(tenant, file_id))).utf8

    def check_present(self, origin: Origin) -> None:
        """A file may be deleted during any wait."""
        if origin.file_id is not None:
            self._catalog.file(origin.tenant, origin.file_id)

    @contextmanager
    def reading(self, origin: Origin) -> Iterator[None]:
        try:
            yield
        except DocumentError as error:
            self.check_present(origin)
            raise unreadable(origin.filename, error.code, error.message) from None

    async def _file(self, tenant: str, file_id: str) -> FileRecord:
        """If another process is parsing it, this one waits for that."""
        while True:
            await self._catalog.refresh(tenant)
            file = self._catalog.file(tenant, file_id)
            if file.status != "uploaded":
                return file
            self.on_wanted(self._catalog.of(tenant), file)
            if not await self._catalog.claims.is_taken(file.content):
                return file
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _parsed(self, origin: Origin) -> Parsed:
        with self.reading(origin):
            parsed = await self._parts.parsed(origin)
        self.check_present(origin)
        return parsed


def unreadable(filename: str, code: str, message: str) -> ApiError:
    return ApiError(400, code, f"The file {filename[:200]!r} cannot be read. {message}")
