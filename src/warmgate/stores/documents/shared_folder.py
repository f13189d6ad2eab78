"""The data folder's documents, as the workers of one host share them.

It adds three tables, which a single process ignores. They matter only to the processes that are running.
"""

import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from warmgate.stores.documents.folder_lock import FolderLock, locked_file
from warmgate.stores.documents.local import LocalStorage
from warmgate.stores.documents.records import Record, decode_record
from warmgate.stores.documents.sharing import LOGGED_SECONDS, Changes, keys_since, logged_keys, revision_after

_SCHEMA = """
CREATE TABLE IF NOT EXISTS revisions (tenant TEXT PRIMARY KEY, revision INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    tenant TEXT NOT NULL, revision INTEGER NOT NULL, previous INTEGER NOT NULL, keys BLOB NOT NULL,
    made_at REAL NOT NULL, PRIMARY KEY (tenant, revision));
CREATE TABLE IF NOT EXISTS claims (job TEXT PRIMARY KEY, node TEXT NOT NULL, until REAL NOT NULL);
"""
_LOG = "SELECT previous, keys FROM changes WHERE tenant = ? AND revision > ? ORDER BY revision"
_CLAIM = """
INSERT INTO claims VALUES (?1, ?2, ?3 + ?4)
ON CONFLICT (job) DO UPDATE SET node = ?2, until = ?3 + ?4 WHERE node = ?2 OR until < ?3
"""


class SharedFolder(LocalStorage):
    def __init__(self, folder: Path, node: str) -> None:
        super().__init__(folder)
        self._node, self._lock = node, FolderLock(folder)

    @asynccontextmanager
    async def hold(self, tenant: str) -> AsyncIterator[int]:
        """One lock serves all tenants, since SQLite has one writer anyway."""
        await self._ask(self._connection)
        async with self._lock.held():
            yield await self.revision(tenant)

    async def load(self) -> dict[str, list[Record]]:
        if not self._exists():
            return {}
        async with self._lock.held():  # or it would remove an upload that is about to get its record
            return await super().load()

    async def revision(self, tenant: str) -> int:
        return await self._ask(lambda: self._revision(tenant) if self._exists() else 0)

    async def revisions(self) -> dict[str, int]:
        query = "SELECT tenant, revision FROM revisions"
        return await self._ask(lambda: dict(self._connection().execute(query)) if self._exists() else {})

    async def changes(self, tenant: str, since: int) -> Changes:
        return await self._ask(lambda: self._changes(tenant, since))

    async def trim_log(self, seconds: float = LOGGED_SECONDS) -> None:
        if self._exists():
            await self._change("DELETE FROM changes WHERE made_at < ?", time.time() - seconds)
            await self._change("DELETE FROM claims WHERE until < ?", time.time())

    async def claim(self, job: str, seconds: float) -> bool:
        return await self._change(_CLAIM, job, self._node, time.time(), seconds) == 1

    async def is_claimed(self, job: str) -> bool:
        query = "SELECT 1 FROM claims WHERE job = ? AND node != ? AND until >= ?"
        values = job, self._node, time.time()
        return await self._ask(lambda: bool(self._connection().execute(query, values).fetchall()))

    async def release(self, job: str) -> None:
        await self._change("DELETE FROM claims WHERE job = ? AND node = ?", job, self._node)

    async def _change(self, statement: str, *values: object) -> int:
        def run() -> int:
            with self._connection() as database:
                return database.execute(statement, values).rowcount

        return await self._ask(run)

    # On the thread

    def _revision(self, tenant: str) -> int:
        rows = self._connection().execute("SELECT revision FROM revisions WHERE tenant = ?", (tenant,))
        return int(max(rows, default=(0,))[0])

    def _changes(self, tenant: str, since: int) -> Changes:
        if not self._exists():
            return Changes(0, [], None)
        with self._connection() as database:
            database.execute("BEGIN")  # all of it is read as of one moment
            revision, query = self._revision(tenant), "SELECT value FROM records WHERE tenant = ?"
            keys = keys_since(since, database.execute(_LOG, (tenant, since)).fetchall())
            if keys is None:
                rows = database.execute(query, (tenant,)).fetchall()
            else:
                rows = [
                    row for key in keys for row in database.execute(f"{query} AND key = ?", (tenant, key))
                ]
        return Changes(revision, [decode_record(value) for (value,) in rows], keys)

    def _note(self, tenant: str, put: Sequence[Record], drop: Sequence[Record]) -> int:
        revision = revision_after(previous := self._revision(tenant))
        entry = tenant, revision, previous, logged_keys(put, drop), time.time()
        self._connection().execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", entry)
        self._connection().execute("INSERT OR REPLACE INTO revisions VALUES (?, ?)", (tenant, revision))
        return revision

    def _open(self) -> sqlite3.Connection:
        with locked_file(self._path.with_name("opening.lock")):
            database = super()._open()
            database.executescript(_SCHEMA)
        return database
