"""Uploading and deleting files."""

from msgspec.structs import replace

from warmgate.documents.library import ids
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.names import PartNames, content_name
from warmgate.documents.library.refusals import not_found, over_quota, storage_failures
from warmgate.stores.documents.records import FileRecord
from warmgate.stores.documents.storage import ORIGINAL, Part

# Files for other purposes are read only if they are asked for.
_READ_AT_ONCE = ("assistants", "user_data", "file-extract")


class Files:
    def __init__(self, catalog: Catalog, names: PartNames) -> None:
        self._catalog, self._names = catalog, names

    async def add(
        self, tenant: str, filename: str, purpose: str, data: memoryview, lifetime: int | None
    ) -> FileRecord:
        catalog, holdings = self._catalog, self._catalog.of(tenant)
        content = await content_name(tenant, data)
        async with self._catalog.changing(holdings):
            if len(holdings.files) >= (most := catalog.settings.config.per_tenant.files):
                raise over_quota("files", f"{most:,} files")
            now = catalog.now()
            file_id = holdings.ids.new(ids.FILE, catalog.clock.wall())
            expiry = None if lifetime is None else now + lifetime
            file = FileRecord(file_id, filename, purpose, len(data), content, now, expiry)
            if content not in holdings.contents:
                catalog.check_room(holdings, len(data))
                with storage_failures():
                    await catalog.storage.write(Part(tenant, content, ORIGINAL), data)
            file = self._as_far_as_known(holdings, file)
            await catalog.commit(holdings, [file])
        return file

    async def original(self, tenant: str, file: FileRecord) -> bytes:
        with storage_failures():
            data = await self._catalog.storage.read(Part(tenant, file.content, ORIGINAL))
        if data is None:
            raise not_found("content for the file", file.id)
        return data

    async def delete(self, tenant: str, file_id: str) -> None:
        holdings = self._catalog.of(tenant)
        await self._catalog.remove(
            holdings, lambda: [*holdings.members_of(file_id), self._catalog.file(tenant, file_id)]
        )

    def _as_far_as_known(self, holdings: Holdings, file: FileRecord) -> FileRecord:
        content, name = holdings.contents.get(file.content), self._names.parsed(file.filename)
        if isinstance(twin := content and content.user_of(name), FileRecord):
            return replace(
                file, status="processed", warnings=twin.warnings, parsed=name, parsed_size=twin.parsed_size
            )
        return file if file.purpose in _READ_AT_ONCE else replace(file, status="processed")
