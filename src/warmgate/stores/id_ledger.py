"""Remembers, across restarts, which tenant and upstream each provider-side id belongs to.

Responses and items are forgotten after KEPT_SECONDS or beyond MAX_ROWS. Conversations, which providers
keep for good, are never forgotten: at MAX_CONVERSATIONS, lookups of unknown ones are refused instead.
"""

import asyncio
import json
import logging
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.core.units import DAY
from warmgate.stores.versioned import open_database, opening_at_start

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
FILE = "ids.sqlite"
KEPT_SECONDS = 31 * DAY  # OpenAI keeps a response for 30 days
MAX_ROWS = 5_000_000
MAX_CONVERSATIONS = 5_000_000
_MAX_UNWRITTEN = 100_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS ids (
    id TEXT UNIQUE NOT NULL, tenant TEXT NOT NULL, upstream TEXT NOT NULL, cache_key BLOB,
    seen REAL NOT NULL);
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT UNIQUE NOT NULL, tenant TEXT NOT NULL, upstream TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# An upstream that issues an id again has replaced what it held under it.
_ADD_ID = """
INSERT INTO ids VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
SET tenant = excluded.tenant, upstream = excluded.upstream,
    cache_key = coalesce(excluded.cache_key, cache_key)
"""
_ADD_CONVERSATION = "INSERT OR IGNORE INTO conversations VALUES (?, ?, ?)"
_FORGET_OLDEST = """
DELETE FROM ids WHERE rowid IN (SELECT rowid FROM ids ORDER BY rowid LIMIT ?)
AND (seen < ? OR rowid <= (SELECT max(rowid) FROM ids) - ?)
"""
_FIND = """
SELECT id, tenant, upstream, cache_key FROM ids WHERE id IN (SELECT value FROM json_each(:ids))
UNION ALL
SELECT id, tenant, upstream, NULL FROM conversations WHERE id IN (SELECT value FROM json_each(:ids))
"""

_Rows = list[tuple[ProviderId, Ownership]]


class IdLedger(Protocol):
    def add(self, each: ProviderId, ownership: Ownership) -> None: ...

    def written(self) -> asyncio.Future[None] | None:
        """Done when other processes can find the ids so far, or writing has failed. None if that is now."""

    async def find(self, ids: list[str]) -> dict[str, Ownership]:
        """It sees every id that this process has added before, or raises ApiError."""

    def check_deadlines(self, now: float) -> None: ...

    async def close(self) -> None: ...


def unreadable(cause: object) -> ApiError:
    return ApiError(503, "ledger_unavailable", f"The record of ids cannot be read: {cause}.")


def check_room(conversations: int | None) -> None:
    if (conversations or 0) >= MAX_CONVERSATIONS:
        raise ApiError(507, "ledger_full", f"The gateway has {MAX_CONVERSATIONS} conversations on record.")


class SqliteIdLedger:
    """One thread does all the work, in order. A host's workers may share the file."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, "warmgate-ids")
        self._added: _Rows = []
        self._writing: Future[None] | None = None
        # These belong to the thread.
        self._unwritten: _Rows = []
        self._failing = False
        self._database: sqlite3.Connection | None = None
        with opening_at_start(path, self._report):
            self._connection()

    def add(self, each: ProviderId, ownership: Ownership) -> None:
        if len(self._added) < _MAX_UNWRITTEN:
            self._added.append((each, ownership))

    def written(self) -> asyncio.Future[None] | None:
        self._flush()
        return None if self._writing is None or self._writing.done() else asyncio.wrap_future(self._writing)

    async def find(self, ids: list[str]) -> dict[str, Ownership]:
        self._flush()
        return await asyncio.wrap_future(self._thread.submit(self._find, ids))

    def check_deadlines(self, now: float) -> None:
        if self._writing is None or self._writing.done():
            self._flush()

    async def close(self) -> None:
        self._flush()
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _flush(self) -> None:
        if self._added:
            rows, self._added = self._added, []
            self._writing = self._thread.submit(self._write, rows)

    def _connection(self) -> sqlite3.Connection:
        self._database = self._database or open_database(self._path, FORMAT_VERSION, _SCHEMA)
        return self._database

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _report(self, error: sqlite3.Error) -> None:
        if not self._failing:
            logger.error("Cannot write %s: %s. New response ids are kept in memory only.", self._path, error)
        self._failing = True

    def _write(self, rows: _Rows) -> None:
        """Rows that the disk refuses stay in memory, where lookups find them, until it takes them."""
        rows = self._unwritten = (self._unwritten + rows)[-_MAX_UNWRITTEN:]
        now = self._clock.wall()
        ids = [(each.id, *ownership, now) for each, ownership in rows if each.kind != "conversation"]
        conversations = [(each.id, *ownership[:2]) for each, ownership in rows if each.kind == "conversation"]
        try:
            with self._connection() as database:
                database.executemany(_ADD_ID, ids)
                database.executemany(_ADD_CONVERSATION, conversations)
                database.execute(_FORGET_OLDEST, (2 * len(rows) + 100, now - KEPT_SECONDS, MAX_ROWS))
        except sqlite3.Error as error:
            self._report(error)
        else:
            self._unwritten, self._failing = [], False

    def _find(self, ids: list[str]) -> dict[str, Ownership]:
        wanted = set(ids)
        found = {each.id: ownership for each, ownership in self._unwritten if each.id in wanted}
        if len(found) == len(wanted) and self._database is None:
            return found
        try:
            rows = self._connection().execute(_FIND, {"ids": json.dumps(ids)}).fetchall()
            (conversations,) = self._connection().execute("SELECT max(rowid) FROM conversations").fetchone()
        except sqlite3.Error as error:
            raise unreadable(error) from None
        found |= {row[0]: Ownership(*row[1:]) for row in rows}
        if len(found) < max(len(wanted), 1):
            check_room(conversations)
        return found
