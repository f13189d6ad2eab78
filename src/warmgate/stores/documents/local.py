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
from warmgate.stores.documents.records import FileRecord, Record
from warmgate.stores.documents.storage import Part, StorageError
from warmgate.stores.versioned import open_database

T = TypeVar("T")

FOLDER_NAME = "documents"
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
        self._path = folder / "catalog.sqlite"
        self._parts = PartFiles(folder / "contents")
        self._thread = ThreadPoolExecutor(1, "warmgate-documents")
        self._database: sqlite3.Connection | None = None

    def is_in_use(self) -> bool:
        return self._path.exists()

    async def load(self) -> dict[str, list[Record]]:
        return await self._ask(self._load)

    async def commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record]) -> None:
        await self._ask(lambda: self._commit(tenant, put, drop))

    async def read(self, part: Part) -> bytes | None:
        try:
            return await asyncio.to_thread(self._parts.read, part.content, part.name)
        except OSError as error:
            raise self._failure(error) from None

    async def write(self, part: Part, data: bytes | memoryview) -> None:
        await self._ask(lambda: self._write(part, data))

    async def keep_only(self, tenant: str, content: str, names: Collection[str]) -> None:
        await self._ask(lambda: self._keep_only(content, names))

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

    # On the thread

    def _load(self) -> dict[str, list[Record]]:
        if not self.is_in_use():
            return {}
        records: dict[str, list[Record]] = {}
        decoder = msgspec.json.Decoder(Record)
        for tenant, value in self._connection().execute("SELECT tenant, value FROM records"):
            records.setdefault(tenant, []).append(decoder.decode(value))
        used = {each.content for held in records.values() for each in held if isinstance(each, FileRecord)}
        for content in set(self._parts.contents()) - used:
            self._keep_only(content, ())
        self._empty_log()
        return records

    def _commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record]) -> None:
        with self._connection() as database:
            keys = [(tenant, each.key) for each in drop]
            database.executemany("DELETE FROM records WHERE tenant = ? AND key = ?", keys)
            rows = [(tenant, each.key, msgspec.json.encode(each)) for each in put]
            database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)
        if drop:
            self._empty_log()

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
        if not self.is_in_use():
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
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
            database = open_database(self._path, FORMAT_VERSION, _SCHEMA)
            database.execute("PRAGMA synchronous = FULL")
            database.execute("PRAGMA secure_delete = ON")
            self._database = database
            sync_folder(self._path.parent)
        return self._database
