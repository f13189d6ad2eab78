"""Keeps the turns of Responses conversations whose upstream keeps none.

One thread does all the SQLite work, in order, so a lookup sees every turn added before it. Using a turn
renews those before it, so a conversation loses its end before its beginning. When the store is full, the
tenant with the most loses the turn that it has used least lately.
"""

import asyncio
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from warmgate.core.clock import Clock
from warmgate.core.config.schema import ResponsesConfig
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.units import MB
from warmgate.stores.versioned import open_database

T = TypeVar("T")

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
MAX_TURNS = 10_000
MAX_HISTORY_BYTES = 32 * MB
_MAX_UNWRITTEN_BYTES = 64 * MB
_ROW_BYTES = 256
_EXPIRY_SECONDS = 60.0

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
_CHAIN = """
WITH RECURSIVE chain (number, previous, size) AS (
    SELECT number, previous, size FROM turns WHERE id = :id AND tenant = :tenant AND used > :oldest
    UNION ALL
    SELECT turns.number, turns.previous, turns.size FROM turns JOIN chain ON turns.id = chain.previous
    WHERE tenant = :tenant LIMIT :most)
SELECT * FROM chain
"""
_LEAST_USED = "SELECT number, size, used FROM turns WHERE tenant = ? ORDER BY used, number DESC LIMIT 1"


class StoredTurn(NamedTuple):
    input: bytes
    response: bytes


class ResponseStore:
    def __init__(self, path: Path, config: ResponsesConfig, clock: Clock) -> None:
        self.config = config
        self._path = path
        self._wall = clock.wall
        self._thread = ThreadPoolExecutor(1, "warmgate-responses")
        self._queued_bytes = self._handled_bytes = 0  # each has one writer
        self._expired_at = clock.monotonic()
        # These belong to the thread.
        self._sizes: Counter[str] = Counter()
        self._database: sqlite3.Connection | None = None
        self._is_failing = False
        try:
            self._connection()
        except sqlite3.OperationalError as error:
            self._report(error)  # the disk is full or failing, which may pass
        except sqlite3.Error as error:
            raise SetupError(f"Cannot open {path}: {error}.") from None

    def add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn) -> None:
        size = len(turn.input) + len(turn.response) + _ROW_BYTES
        room = min(self.config.disk, _MAX_UNWRITTEN_BYTES - self._queued_bytes + self._handled_bytes)
        if self.config.ttl and size <= room:
            self._queued_bytes += size
            self._thread.submit(self._write, lambda: self._add(tenant, name, previous, turn, size), size)

    async def history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        """The turns up to this one, oldest first. None unless they are all here. Raises ApiError."""
        return await self._ask(lambda: self._history(tenant, name))

    async def find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]:
        return await self._ask(lambda: self._find(tenant, names))

    async def delete(self, tenant: str, name: str) -> bool:
        return await self._ask(lambda: self._delete(tenant, name))

    def check_deadlines(self, now: float) -> None:
        if self._sizes and now - self._expired_at >= _EXPIRY_SECONDS:
            self._expired_at = now
            self._thread.submit(self._write, self._expire, 0)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    async def _ask(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._transact, work))
        except sqlite3.Error as error:
            raise ApiError(
                503, "store_unavailable", f"The stored responses cannot be read: {error}."
            ) from None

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
            with self._connection():
                return work()
        except sqlite3.Error:
            self._disconnect()  # so that the sizes are counted anew
            raise

    def _add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn, size: int) -> None:
        database, now = self._connection(), self._wall()
        row = name, tenant, previous, size, now
        number = database.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        database.execute("INSERT INTO bodies VALUES (?, ?, ?)", (number, *turn))
        if previous is not None:
            self._renew(self._chain(tenant, previous, MAX_TURNS), now)
        self._sizes[tenant] += size
        while self._sizes.total() > self.config.disk:
            ((heaviest, _),) = self._sizes.most_common(1)
            self._remove(heaviest, *database.execute(_LEAST_USED, (heaviest,)).fetchone()[:2])

    def _history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        chain = self._chain(tenant, name, MAX_TURNS + 1)
        if len(chain) > MAX_TURNS or sum(size for _, _, size in chain) > MAX_HISTORY_BYTES:
            message = f"The conversation has over {MAX_TURNS:,} turns or {MAX_HISTORY_BYTES // MB} MB."
            raise ApiError(400, "context_length_exceeded", message, param="previous_response_id")
        if not chain or chain[-1][1] is not None:
            return None
        self._renew(chain, self._wall())
        return [self._body(number) for number, _, _ in reversed(chain)]

    def _find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]:
        found = {name: chain[0] for name in names if (chain := self._chain(tenant, name, 1))}
        if sum(size for _, _, size in found.values()) > MAX_HISTORY_BYTES:
            message = f"The responses referred to take over {MAX_HISTORY_BYTES // MB} MB."
            raise ApiError(400, "context_length_exceeded", message, param="input")
        self._renew(list(found.values()), self._wall())
        return {name: self._body(number) for name, (number, _, _) in found.items()}

    def _delete(self, tenant: str, name: str) -> bool:
        chain = self._chain(tenant, name, 1)
        for number, _, size in chain:
            self._remove(tenant, number, size)
        return bool(chain)

    def _expire(self) -> None:
        oldest = self._wall() - self.config.ttl
        for tenant in list(self._sizes):
            while (row := self._connection().execute(_LEAST_USED, (tenant,)).fetchone()) and row[2] <= oldest:
                self._remove(tenant, *row[:2])

    def _chain(self, tenant: str, name: str, most: int) -> list[tuple[int, str | None, int]]:
        values = {"id": name, "tenant": tenant, "oldest": self._wall() - self.config.ttl, "most": most}
        return self._connection().execute(_CHAIN, values).fetchall()

    def _renew(self, turns: list[tuple[int, str | None, int]], now: float) -> None:
        rows = [(now, number) for number, _, _ in turns]
        self._connection().executemany("UPDATE turns SET used = ? WHERE number = ?", rows)

    def _body(self, number: int) -> StoredTurn:
        query = "SELECT input, response FROM bodies WHERE number = ?"
        return StoredTurn(*self._connection().execute(query, (number,)).fetchone())

    def _remove(self, tenant: str, number: int, size: int) -> None:
        self._connection().execute("DELETE FROM turns WHERE number = ?", (number,))
        self._sizes -= Counter({tenant: size})

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            database = open_database(self._path, FORMAT_VERSION, _SCHEMA)
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")  # the rows are prompts
            self._database = database
            self._sizes = Counter(
                dict(database.execute("SELECT tenant, sum(size) FROM turns GROUP BY tenant"))
            )
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _report(self, error: sqlite3.Error) -> None:
        if not self._is_failing:
            logger.error("Cannot write %s: %s. New responses cannot be continued.", self._path, error)
        self._is_failing = True
