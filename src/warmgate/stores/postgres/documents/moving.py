"""Copies a data folder's documents into PostgreSQL. Nodes fill the search tables from the copied indexes."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import closing

import msgspec
from blake3 import blake3

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.documents.folder_reader import FolderReader
from warmgate.stores.documents.local import CATALOG_NAME, FOLDER_NAME
from warmgate.stores.documents.records import BatchRecord, FileRecord, MemberRecord, Record, StoreRecord
from warmgate.stores.documents.storage import ORIGINAL, Part, StorageError
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.documents.storage import PostgresStorage
from warmgate.stores.postgres.documents.tables import Tables, tenant_key


async def move_in(folder: DataFolder, database: Database) -> int:
    """How many files were new to the database. The folder is only read. Raises SetupError."""
    path = folder.path / FOLDER_NAME
    if not (path / CATALOG_NAME).exists():
        return 0
    try:
        with closing(await asyncio.to_thread(FolderReader, path)) as reader:
            tenants, tables = await asyncio.to_thread(reader.records), Tables(database)
            return sum([await _Move(reader, tables, *each).run() for each in tenants.items()])
    except (StorageError, OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise SetupError(f"Cannot move the documents of {path}: {error}.") from None


class _Move:
    """Of one tenant. Stores come last, so none is seen without its vectors. Any step can be done again."""

    def __init__(self, reader: FolderReader, tables: Tables, tenant: str, records: list[Record]) -> None:
        self._reader, self._tables, self._tenant, self._records = reader, tables, tenant, records
        self._storage = PostgresStorage(tables, "")

    async def run(self) -> int:
        # Without this mark, a second run would bring back what has been deleted since the first.
        mark = blake3(ascii((self._tenant, sorted(each.key for each in self._records))).encode()).digest()
        async with self._tables.connection() as connection:
            if await connection.fetchval("SELECT true FROM document_moves WHERE mark = $1", mark):
                return 0
        moved = sum([await self._move_content(content, *each) for content, each in self._contents().items()])
        await self._move_stores()
        async with self._tables.connection() as connection:
            await connection.execute("INSERT INTO document_moves VALUES ($1) ON CONFLICT DO NOTHING", mark)
        return moved

    def _contents(self) -> dict[str, tuple[list[FileRecord], set[str]]]:
        """The files of each, and the parts that are in use."""
        files = {each.id: each for each in self._records if isinstance(each, FileRecord)}
        contents: dict[str, tuple[list[FileRecord], set[str]]] = {}
        for file in files.values():
            sharers, parts = contents.setdefault(file.content, ([], {ORIGINAL}))
            sharers.append(file)
            parts.add(file.parsed)
        for member in (each for each in self._records if isinstance(each, MemberRecord)):
            contents[files[member.file_id].content][1].add(member.index)
        return contents

    async def _move_content(self, content: str, files: list[FileRecord], names: set[str]) -> int:
        parts = [Part(self._tenant, content, name) for name in sorted(names) if name]
        async with self._storage.hold(self._tenant):
            present = await self._present(files)
            for part in parts:
                if (data := await asyncio.to_thread(self._reader.part, part)) is not None:
                    await self._storage.write(part, data)
            if new := [each for each in files if each.key not in present]:
                await self._storage.commit(self._tenant, new, (), {})
        for part in parts:
            runs = self._reader.vectors(part)
            while run := await asyncio.to_thread(next, runs, None):
                async with self._storage.hold(self._tenant):
                    await self._storage.add_vectors(part, *run)
        return len(new)

    async def _move_stores(self) -> None:
        async with self._storage.hold(self._tenant):
            present = await self._present(self._records)
            new = [
                each
                for each in self._records
                if each.key not in present
                and (
                    isinstance(each, StoreRecord | BatchRecord)
                    or (isinstance(each, MemberRecord) and each.file_id in present)
                )
            ]
            if new:
                await self._storage.commit(self._tenant, new, (), {})

    async def _present(self, records: Sequence[Record]) -> set[str]:
        query = "SELECT key FROM document_records WHERE tenant = $1 AND key = ANY($2)"
        async with self._tables.connection() as connection:
            rows = await connection.fetch(query, tenant_key(self._tenant), [each.key for each in records])
        return {row[0] for row in rows}
