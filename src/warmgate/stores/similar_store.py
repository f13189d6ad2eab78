"""What is known of similar questions, across restarts. One thread does all the SQLite work, in order.

A host's workers may share the file, so every transaction begins with a write.

Only `questions` holds users' text. A purge overwrites what it deletes, and empties the log.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from warmgate.core.errors import SetupError
from warmgate.core.labels import Label, Selector
from warmgate.stores.versioned import open_database

logger = logging.getLogger("warmgate")

T = TypeVar("T")

FILE_NAME = "similar.sqlite"
FORMAT_VERSION = 1
MAX_HITS = 1_000_000
MAX_AUDITS = 200_000
_MAX_UNWRITTEN = 20_000
_PAGE_ROWS = 512

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS questions (
    stem BLOB UNIQUE NOT NULL, context BLOB NOT NULL, text TEXT NOT NULL, tenant TEXT NOT NULL,
    model TEXT NOT NULL, chain BLOB NOT NULL, expires_at REAL NOT NULL, tokens INTEGER NOT NULL,
    seconds REAL NOT NULL, space BLOB, vector BLOB);
CREATE TABLE IF NOT EXISTS hits (
    request INTEGER UNIQUE NOT NULL, tenant TEXT NOT NULL, model TEXT NOT NULL, tier TEXT NOT NULL,
    by_form BLOB NOT NULL, by_text BLOB NOT NULL, is_reported INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS reports (
    by_text BLOB UNIQUE NOT NULL, by_form BLOB NOT NULL, tenant TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS rulings (by_form BLOB UNIQUE NOT NULL, ruling INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS audits (
    model TEXT NOT NULL, tier TEXT NOT NULL, space BLOB NOT NULL, score REAL NOT NULL,
    is_wrong INTEGER NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADD_REPORT = "INSERT OR IGNORE INTO reports (by_form, by_text, tenant) VALUES (?, ?, ?)"
_KEEP_NEWEST = "DELETE FROM {0} WHERE rowid <= (SELECT max(rowid) FROM {0}) - ?"


class QuestionRow(NamedTuple):
    stem: bytes
    context: bytes
    text: str
    tenant: str
    model: str
    chain: bytes
    expires_at: float
    tokens: int
    seconds: float
    space: bytes | None  # names the embedder
    vector: bytes | None


class HitRow(NamedTuple):
    request: int
    tenant: str
    model: str
    tier: str
    by_form: bytes
    by_text: bytes
    is_reported: bool = False


class AuditRow(NamedTuple):
    model: str
    tier: str
    space: bytes
    score: float
    is_wrong: bool


Report = tuple[bytes, bytes, str]  # by form, by text, tenant


class Findings(NamedTuple):
    """Each list is oldest first."""

    reports: list[Report]
    rulings: list[tuple[bytes, int]]
    audits: list[AuditRow]


_Write = tuple[str, tuple[Any, ...]]


class SimilarStore:
    """Its awaitable methods see every write made before them, and raise OSError."""

    def __init__(self, path: Path, max_rulings: int) -> None:
        self._path = path
        self._limits = {"hits": MAX_HITS, "rulings": max_rulings, "audits": MAX_AUDITS}
        self._thread = ThreadPoolExecutor(1, "warmgate-similar")
        self._writes: list[_Write] = []
        self._writing: Future[None] | None = None
        # These belong to the thread.
        self._database: sqlite3.Connection | None = None
        self._is_failing = False

    async def findings(self) -> Findings:
        """Raises SetupError: to go on without what users have reported would serve those matches again."""
        try:
            return await self._run(_findings)
        except OSError as error:
            raise SetupError(f"Cannot open {self._path}: {error.__cause__}.") from None

    async def questions_after(self, cursor: int) -> tuple[list[QuestionRow], int]:
        query = "SELECT *, rowid FROM questions WHERE rowid > ? ORDER BY rowid LIMIT ?"
        rows = await self._run(lambda database: database.execute(query, (cursor, _PAGE_ROWS)).fetchall())
        return [QuestionRow(*row[:-1]) for row in rows], rows[-1][-1] if rows else cursor

    def put_question(self, row: QuestionRow) -> None:
        self._queue("INSERT OR REPLACE INTO questions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def prolong_question(self, stem: bytes, expires_at: float) -> None:
        self._queue("UPDATE questions SET expires_at = ? WHERE stem = ?", (expires_at, stem))

    def drop_question(self, stem: bytes) -> None:
        self._queue("DELETE FROM questions WHERE stem = ?", (stem,))

    def put_hit(self, row: HitRow) -> None:
        self._queue("INSERT OR REPLACE INTO hits VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def put_ruling(self, by_form: bytes, ruling: int) -> None:
        self._queue("INSERT OR REPLACE INTO rulings VALUES (?, ?)", (by_form, ruling))

    def put_audit(self, row: AuditRow) -> None:
        self._queue("INSERT INTO audits VALUES (?, ?, ?, ?, ?)", row)

    async def find_hit(self, request: int) -> HitRow | None:
        query = "SELECT * FROM hits WHERE request = ?"
        row = await self._run(lambda database: database.execute(query, (request,)).fetchone())
        return None if row is None else HitRow(*row)

    async def report(self, hit: HitRow) -> bool:
        """True the first time. Returns once no restart can undo it."""
        return await self._run(partial(_report, hit))

    async def keep_reports(self, reports: list[Report]) -> None:
        """Returns once no restart can undo them."""
        await self._run(partial(_keep_reports, reports))

    async def purge(self, selector: Selector) -> None:
        await self._run(partial(_purge, selector))

    def flush(self) -> None:
        if self._writing is None or self._writing.done():
            self._submit()

    async def close(self) -> None:
        self._submit()
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _queue(self, statement: str, values: tuple[Any, ...]) -> None:
        if len(self._writes) < _MAX_UNWRITTEN:
            self._writes.append((statement, values))

    def _submit(self) -> None:
        if self._writes:
            writes, self._writes = self._writes, []
            self._writing = self._thread.submit(self._write, writes)

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        self._submit()
        try:
            done = asyncio.wrap_future(self._thread.submit(lambda: work(self._connection())))
            return await asyncio.shield(done)
        except sqlite3.Error as error:
            raise OSError(f"{self._path.name} cannot be used: {error}") from error

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._database = open_database(self._path, FORMAT_VERSION, _SCHEMA)
            self._database.execute("PRAGMA secure_delete = ON")
        return self._database

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _write(self, writes: list[_Write]) -> None:
        try:
            with self._connection() as database:
                for write in writes:
                    database.execute(*write)
                for table, limit in self._limits.items():
                    database.execute(_KEEP_NEWEST.format(table), (limit,))
        except sqlite3.Error as error:
            if not self._is_failing:
                logger.error("Cannot write %s: %s. A restart will forget new questions.", self._path, error)
            self._is_failing = True
        else:
            self._is_failing = False


def _findings(database: sqlite3.Connection) -> Findings:
    return Findings(
        database.execute("SELECT by_form, by_text, tenant FROM reports").fetchall(),
        database.execute("SELECT * FROM rulings ORDER BY rowid").fetchall(),
        list(map(AuditRow._make, database.execute("SELECT * FROM audits ORDER BY rowid"))),
    )


def _report(hit: HitRow, database: sqlite3.Connection) -> bool:
    with _durably(database):
        database.execute(_ADD_REPORT, (hit.by_form, hit.by_text, hit.tenant))
        marking = "UPDATE hits SET is_reported = 1 WHERE request = ? AND NOT is_reported"
        return database.execute(marking, (hit.request,)).rowcount > 0


def _keep_reports(reports: list[Report], database: sqlite3.Connection) -> None:
    with _durably(database):
        database.executemany(_ADD_REPORT, reports)


@contextmanager
def _durably(database: sqlite3.Connection) -> Iterator[None]:
    """A checkpoint would do too, but another process's reading can hold that off."""
    database.execute("PRAGMA synchronous = FULL")
    try:
        with database:
            yield
    finally:
        database.execute("PRAGMA synchronous = NORMAL")


def _purge(selector: Selector, database: sqlite3.Connection) -> None:
    def is_selected(tenant: str, model: str, chain: bytes) -> bool:
        return selector._replace(key=None).matches(b"", Label(tenant, model, chain))

    database.create_function("is_selected", 3, is_selected)
    statement = "DELETE FROM questions WHERE is_selected(tenant, model, chain)"
    with database:
        if selector.key is None:
            database.execute(statement)
        else:
            database.execute(f"{statement} AND stem = ?", (selector.key[:-1],))
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
