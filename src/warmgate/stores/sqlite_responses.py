"""Stored responses in a data folder, whose workers may share the file.

One thread does all the SQLite work, in order, so a lookup sees every turn added before it.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from warmgate.core.clock import Clock
from warmgate.core.config.schema import ResponsesConfig
from warmgate.stores.response_store import (
    EXPIRY_SECONDS,
    MAX_TURNS,
    MAX_UNWRITTEN_BYTES,
    StoredTurn,
    check_history,
    check_referred,
    unreadable,
)
from warmgate.stores.versioned import open_database, opening_at_start

T = TypeVar("T")

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
FILE = "responses.sqlite"

# Bodies lie apart, so that renewing a turn does not write them again.
_SCHEMA = f"""
BEGIN;
CREATE TABLE turns (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, tenant TEXT NOT NULL, previous TEXT,
    size INTEGER NOT NULL, used REAL NOT NULL);
CREATE INDEX turns_by_use ON turns (tenant, used, number DESC);
CREATE TABLE bodies (
    number INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    input BLOB NOT NULL, response BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# A file of format 1 may lack these. Once they are there, they count for every process that writes.
_SIZES = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sizes AS SELECT tenant, sum(size) AS size FROM turns GROUP BY tenant;
CREATE UNIQUE INDEX IF NOT EXISTS sizes_by_tenant ON sizes (tenant);
CREATE TRIGGER IF NOT EXISTS turn_added AFTER INSERT ON turns BEGIN
    INSERT INTO sizes VALUES (new.tenant, new.size) ON CONFLICT (tenant) DO UPDATE SET size = size + new.size;
END;
CREATE TRIGGER IF NOT EXISTS turn_removed AFTER DELETE ON turns BEGIN
    UPDATE sizes SET size = size - old.size WHERE tenant = old.tenant;
    DELETE FROM sizes WHERE tenant = old.tenant AND size = 0;
END;
COMMIT;
"""
_CHAIN = """
WITH RECURSIVE chain (number, previous, size) AS (
    SELECT number, previous, size FROM turns WHERE id = :id AND tenant = :tenant AND used > :oldest
    UNION ALL
    SELECT turns.number, turns.previous, turns.size FROM turns JOIN chain ON turns.id = chain.previous
    WHERE tenant = :tenant LIMIT :most)
SELECT * FROM chain
"""
_EVICT = """
DELETE FROM turns WHERE number = (
    SELECT number FROM turns WHERE tenant = (SELECT tenant FROM sizes ORDER BY size DESC LIMIT 1)
    ORDER BY used, number DESC LIMIT 1)
"""
_EXPIRE = "DELETE FROM turns WHERE tenant IN (SELECT tenant FROM sizes) AND used <= ?"


class SqliteResponseStore:
    def __init__(self, path: Path, config: ResponsesConfig, clock: Clock) -> None:
        self.config = config
        self._path = path
        self._wall = clock.wall
        self._thread = ThreadPoolExecutor(1, "warmgate-responses")
        self._queued_bytes = self._handled_bytes = 0  # each has one writer
        self._expired_at = clock.monotonic()
        self._adding: Future[None] | None = None
        # These belong to the thread.
        self._database: sqlite3.Connection | None = None
        self._is_failing = False
        with opening_at_start(path, self._report):
            self._connection()

    def add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn) -> None:
        size = turn.size
        room = min(self.config.disk, MAX_UNWRITTEN_BYTES - self._queued_bytes + self._handled_bytes)
        if self.config.ttl and size <= room:
            self._queued_bytes += size
            self._adding = self._thread.submit(
                self._write, lambda: self._add(tenant, name, previous, turn), size
            )

    def written(self) -> asyncio.Future[None] | None:
        return None if self._adding is None or self._adding.done() else asyncio.wrap_future(self._adding)

    async def history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        return await self._ask(lambda: self._history(tenant, name))

    async def find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]:
        return await self._ask(lambda: self._find(tenant, names))

    async def delete(self, tenant: str, name: str) -> bool:
        return await self._ask(lambda: self._delete(tenant, name))

    def check_deadlines(self, now: float) -> None:
        if now - self._expired_at >= EXPIRY_SECONDS:
            self._expired_at = now
            self._thread.submit(self._write, self._expire, 0)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    async def _ask(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._transact, work))
        except sqlite3.Error as error:
            raise unreadable(error) from None

    # On the thread

    def _write(self, work: Callable[[], None], size: int) -> None:
        self._handled_bytes += size
        try:
            self._transact(work)
            self._is_failing = False
        except sqlite3.Error as error:
            self._report(error)

    def _transact(self, work: Callable[[], T]) -> T:
        try:
            with self._connection() as database:
                database.execute("BEGIN IMMEDIATE")  # even a lookup renews what it has read
                return work()
        except sqlite3.Error:
            self._disconnect()
            raise

    def _add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn) -> None:
        database, now = self._connection(), self._wall()
        row = name, tenant, previous, turn.size, now
        number = database.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        database.execute("INSERT INTO bodies VALUES (?, ?, ?)", (number, *turn))
        if previous is not None:
            self._renew(self._chain(tenant, previous, MAX_TURNS), now)
        while database.execute("SELECT total(size) FROM sizes").fetchone()[0] > self.config.disk:
            database.execute(_EVICT)

    def _history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        chain = self._chain(tenant, name, MAX_TURNS + 1)
        check_history([size for _, _, size in chain])
        if not chain or chain[-1][1] is not None:
            return None
        self._renew(chain, self._wall())
        return [self._body(number) for number, _, _ in reversed(chain)]

    def _find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]:
        found = {name: chain[0] for name in names if (chain := self._chain(tenant, name, 1))}
        check_referred([size for _, _, size in found.values()])
        self._renew(list(found.values()), self._wall())
        return {name: self._body(number) for name, (number, _, _) in found.items()}

    def _delete(self, tenant: str, name: str) -> bool:
        chain = self._chain(tenant, name, 1)
        self._connection().executemany("DELETE FROM turns WHERE number = ?", [row[:1] for row in chain])
        return bool(chain)

    def _expire(self) -> None:
        self._connection().execute(_EXPIRE, (self._wall() - self.config.ttl,))

    def _chain(self, tenant: str, name: str, most: int) -> list[tuple[int, str | None, int]]:
        values = {"id": name, "tenant": tenant, "oldest": self._wall() - self.config.ttl, "most": most}
        return self._connection().execute(_CHAIN, values).fetchall()

    def _renew(self, turns: list[tuple[int, str | None, int]], now: float) -> None:
        rows = [(now, number) for number, _, _ in turns]
        self._connection().executemany("UPDATE turns SET used = ? WHERE number = ?", rows)

    def _body(self, number: int) -> StoredTurn:
        query = "SELECT input, response FROM bodies WHERE number = ?"
        return StoredTurn(*self._connection().execute(query, (number,)).fetchone())

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._database = open_database(self._path, FORMAT_VERSION, _SCHEMA)
            try:
                self._database.execute("PRAGMA foreign_keys = ON")
                self._database.execute("PRAGMA secure_delete = ON")  # the rows are prompts
                self._database.executescript(_SIZES)
            except sqlite3.Error:
                self._disconnect()
                raise
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _report(self, error: sqlite3.Error) -> None:
        if not self._is_failing:
            logger.error("Cannot write %s: %s. New responses cannot be continued.", self._path, error)
        self._is_failing = True
