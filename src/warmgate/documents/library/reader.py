"""The jobs of ingestion: parsing a file, and indexing it for a store.

A part is written before the record that names it, and one commit makes a file searchable and takes out the
one that it replaces.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.documents.library.attachments import superseded_by
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.holdings import Holdings
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.store_index import StoreIndex
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.structure import DocumentError
from warmgate.stores.documents.records import Failure, FileRecord, MemberRecord

MAX_WARNINGS = 20
_MAX_MESSAGE = 1000


class Reader:
    """Its methods raise ApiError."""

    def __init__(
        self, catalog: Catalog, names: PartNames, parts: Parts, vectors: Vectors, stores: StoreIndex
    ) -> None:
        self._catalog, self._names, self._parts = catalog, names, parts
        self._vectors, self._stores = vectors, stores

    def queue_outdated(self) -> None:
        """What an earlier version made stays searchable, through parts made on demand, until its turn."""
        for holdings in self._catalog.tenants.values():
            for file in holdings.files.values():
                if file.parsed not in ("", self._names.parsed(file.filename)):
                    holdings.unread[file.key] = file
            for member in (each for store in holdings.stores.values() for each in store.members.values()):
                if member.index not in ("", self._index_name(holdings, member)):
                    holdings.unread[member.key] = member

    async def do(self, holdings: Holdings, record: FileRecord | MemberRecord) -> None:
        """Unless it has been done or removed meanwhile."""
        if isinstance(record, MemberRecord):
            await self._index(holdings, record)
        elif record.key in holdings.unread:
            await self._read(holdings, record)

    async def _read(self, holdings: Holdings, file: FileRecord) -> Failure | None:
        origin, name = Origin.of(holdings.tenant, file), self._names.parsed(file.filename)
        try:
            parsed = await self._parts.parsed(origin)
            async with self._catalog.changing(holdings):
                if (now := holdings.files.get(file.id)) is not None and now.parsed != name:
                    await self._write(holdings, origin, name, parsed.data)
                    warnings = _shortened(parsed.warnings)
                    now = replace(now, status="processed", failure=None, warnings=warnings)
                    await self._catalog.commit(
                        holdings, [replace(now, parsed=name, parsed_size=len(parsed.data))]
                    )
        except DocumentError as error:
            async with self._catalog.changing(holdings):
                if (now := holdings.files.get(file.id)) is not None:
                    failed = replace(now, status="error", failure=_failure(error), parsed="", parsed_size=0)
                    await self._catalog.commit(holdings, [failed])
            return _failure(error)
        return None

    async def _index(self, holdings: Holdings, member: MemberRecord) -> None:
        if not _is_due(holdings, member):
            return
        file, name = holdings.files[member.file_id], self._index_name(holdings, member)
        origin = Origin.of(holdings.tenant, file)
        failure = (
            await self._read(holdings, file) if file.parsed != self._names.parsed(file.filename) else None
        )
        if failure is None and _is_due(holdings, member):
            try:
                await self._make_searchable(holdings, member, origin, name)
            except DocumentError as error:
                failure = _failure(error)
        if failure is not None:
            async with self._catalog.changing(holdings):
                if _is_due(holdings, member):
                    await self._end(
                        holdings, member, status="failed", failure=failure, index="", index_size=0
                    )

    async def _make_searchable(
        self, holdings: Holdings, member: MemberRecord, origin: Origin, name: str
    ) -> None:
        index = await self._parts.index(origin, member.chunking)
        await self._vectors.take_over(origin.part(name), index.outline)
        await self._stores.prepare(origin, name, index)
        try:
            async with self._catalog.changing(holdings):
                if _is_due(holdings, member):
                    await self._write(holdings, origin, name, index.data)
                    made = {"index": name, "index_size": len(index.data), "chunks": index.outline.chunks}
                    await self._end(holdings, member, status="completed", embedded_in="", **made)
        finally:
            if (content := holdings.contents.get(origin.content)) and name not in content.users:
                await self._stores.abandon(origin, name)

    async def _end(self, holdings: Holdings, member: MemberRecord, **changes: object) -> None:
        store = holdings.stores[member.store_id]
        waited = store.members[member.file_id]  # its attributes may have changed meanwhile
        ended = replace(waited, **changes)
        gone = superseded_by(ended, store) if waited.status == "in_progress" else []
        await self._catalog.commit(holdings, [ended], gone)

    async def _write(self, holdings: Holdings, origin: Origin, name: str, data: bytes) -> None:
        if name in holdings.contents[origin.content].users:
            return
        try:
            self._catalog.check_room(holdings, len(data))
        except ApiError as error:
            raise DocumentError("server_error", error.message) from None
        with storage_failures():
            await self._catalog.storage.write(origin.part(name), data)

    def _index_name(self, holdings: Holdings, member: MemberRecord) -> str:
        return self._names.index(holdings.files[member.file_id].filename, member.chunking)


def _is_due(holdings: Holdings, member: MemberRecord) -> bool:
    return member.key in holdings.unread and holdings.current(member) is not None


def _failure(error: DocumentError) -> Failure:
    return Failure(error.code, error.message[:_MAX_MESSAGE])


def _shortened(warnings: Sequence[str]) -> tuple[str, ...]:
    return tuple(each[:_MAX_MESSAGE] for each in warnings[:MAX_WARNINGS])
