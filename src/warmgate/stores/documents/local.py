"""Documents in the data folder: records and vectors in SQLite, and parts in files. One thread writes.

A content's hash covers its tenant, so two tenants never share a folder.
"""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import msgspec

from warmgate.stores.documents.part_files import PartFiles, make_folder, sync_folder
from warmgate.stores.documents.records import FileRecord, Record, decode_record
from warmgate.stores.documents.storage import Kept, LeftoversError, Part, StorageError
from warmgate.stores.versioned import open_database

T = TypeVar("T")

FOLDER_NAME = "documents"
CATALOG_NAME, CONTENTS_NAME = "catalog.sqlite", "contents"
FORMAT_VERSION = 1
_KEYS_AT_ONCE = 500

_SCHEMA = f"""
BEGIN;
CREATE TABLE records (
    tenant TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (tenant, key));
CREATE TABLE vectors (
    tenant TEXT NOT NULL, content TEXT NOT NULL, part TEXT NOT NULL, space TEXT NOT NULL,
    key BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (content, part, space, key));
CREATE INDEX vectors_by_key ON vectors (key);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class LocalStorage:
    def __init__(self, folder: Path) -> None:
        self._path = folder / CATALOG_NAME
        self._parts = PartFiles(folder / CONTENTS_NAME)
        self._thread = ThreadPoolExecutor(1, "warmgate-documents")
        self._database: sqlite3.Connection | None = None

    async def is_in_use(self) -> bool:
        return self._exists()

    async def load(self) -> dict[str, list[Record]]:
        return await self._ask(self._load)

    async def commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record], kept: Kept) -> int:
        return await self._ask(lambda: self._commit(tenant, put, drop, kept))

    async def read(self, part: Part) -> bytes | None:
        try:
            return await asyncio.to_thread(self._parts.read, part.content, part.name)
        except OSError as error:
            raise self._failure(error) from None

    async def write(self, part: Part, data: bytes | memoryview) -> None:
        await self._ask(lambda: self._write(part, data))

    async def vectors(self, tenant: str, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        return await self._ask(lambda: self._vectors(tenant, space, keys))

    async def add_vectors(self, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
        await self._ask(lambda: self._add_vectors(part, space, vectors))

    async def close(self) -> None:
        if self._database is not None:
            await self._ask(self._database.close)
        self._thread.shutdown()

    async def _ask(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StorageError:
        return StorageError(getattr(error, "strerror", None) or str(error))

    def _exists(self) -> bool:
        return self._database is not None or self._path.exists()

    # On the thread

    def _load(self) -> dict[str, list[Record]]:
        if not self._exists():
            return {}
        records = records_in(self._connection())
        used = {each.content for held in records.values() for each in held if isinstance(each, FileRecord)}
        for content in set(self._parts.contents()) - used:
            self._keep_only(content, ())
        self._empty_log()
        return records

    def _commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record], kept: Kept) -> int:
        with self._connection() as database:
            keys = [(tenant, each.key) for each in drop]
            database.executemany("DELETE FROM records WHERE tenant = ? AND key = ?", keys)
            rows = [(tenant, each.key, msgspec.json.encode(each)) for each in put]
            database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)
            revision = self._note(tenant, put, drop)
        try:
            if drop:
                self._empty_log()
            for content, names in kept.items():
                self._keep_only(content, names)
        except (OSError, sqlite3.Error) as error:
            raise LeftoversError(str(self._failure(error))) from None
        return revision

    def _note(self, tenant: str, put: Sequence[Record], drop: Sequence[Record]) -> int:
        """A process that is alone has nobody to tell."""
        return 0

    def _write(self, part: Part, data: bytes | memoryview) -> None:
        self._connection()  # its file is the sign that there are contents to look after
        self._parts.write(part.content, part.name, data)

    def _keep_only(self, content: str, names: Collection[str]) -> None:
        with self._connection() as database:
            held = database.execute("SELECT DISTINCT part FROM vectors WHERE content = ?", (content,))
            unwanted = [(content, name) for (name,) in held if name not in names]
            database.executemany("DELETE FROM vectors WHERE content = ? AND part = ?", unwanted)
        if unwanted:
            self._empty_log()
        self._parts.keep_only(content, names)

    def _vectors(self, tenant: str, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        if not self._exists():
            return [None] * len(keys)
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            marks = ",".join("?" * len(some))
            query = f"SELECT key, vector FROM vectors WHERE tenant = ? AND space = ? AND key IN ({marks})"
            found.update(self._connection().execute(query, (tenant, space, *some)))
        return [found.get(key) for key in keys]

    def _add_vectors(self, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
        with self._connection() as database:
            for other in ("<", ">"):  # unlike !=, these use the index
                query = f"DELETE FROM vectors WHERE content = ? AND part = ? AND space {other} ?"
                database.execute(query, (part.content, part.name, space))
            rows = ((*part, space, key, vector) for key, vector in vectors.items())
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _empty_log(self) -> None:
        """The log holds earlier versions of pages, with what has since been deleted."""
        self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            make_folder(self._path.parent)
            self._database = self._open()
            sync_folder(self._path.parent)
        return self._database

    def _open(self) -> sqlite3.Connection:
        os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        database = open_database(self._path, FORMAT_VERSION, _SCHEMA)
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA secure_delete = ON")
        return database


def records_in(database: sqlite3.Connection) -> dict[str, list[Record]]:
    records: dict[str, list[Record]] = {}
    for tenant, value in database.execute("SELECT tenant, value FROM records"):
        records.setdefault(tenant, []).append(decode_record(value))
    return records
