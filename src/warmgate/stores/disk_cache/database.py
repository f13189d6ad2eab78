"""The SQLite connection: its schema, its transactions and its share of the disk.

- Every statement gives up the GIL and waits to get it back, so lists travel as one JSON value.
- A change declares roughly how many bytes it dirties. Committing on that count bounds the log.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any

import msgspec

from warmgate.stores.disk_cache.files import APPLICATION_ID, FORMAT_VERSION, DamagedError, Files

# Pages of 4 KB hold a seventh fewer 1 KB replies. Pages of 64 KB save no CPU.
PAGE_BYTES = 16384
MIN_PAGES = 32
MAX_LOG_BYTES = 32 << 20

SCHEMA = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA journal_mode = MEMORY;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE entries (id INTEGER PRIMARY KEY, slot, due, checksum, scope, chain, body);
CREATE INDEX entries_by_slot ON entries (slot);
CREATE INDEX entries_by_due ON entries (due);
CREATE TABLE uses (id INTEGER PRIMARY KEY, heat);
CREATE INDEX uses_by_heat ON uses (heat);
COMMIT;
"""

LISTED = "(SELECT value FROM json_each(?))"


def as_json(items: Sequence[object]) -> str:
    return msgspec.json.encode(items).decode()


class Database:
    def __init__(self, files: Files, max_bytes: int, cache_bytes: int) -> None:
        self._files = files
        self._log_bytes = min(max_bytes // 8, MAX_LOG_BYTES)
        self.max_pages = max((max_bytes - self._log_bytes) // PAGE_BYTES, MIN_PAGES)
        self._cache_bytes = min(cache_bytes, self._log_bytes * 3 // 8)
        self._dirty_bytes = 0
        self.step_bytes = max(self._log_bytes // 16, 2 * PAGE_BYTES)
        # Each prepared statement keeps a copy of the values last bound to it.
        self.insert_bytes = min(self.step_bytes, self._cache_bytes // 16)
        is_new = files.prepare()
        self._connection = sqlite3.connect(files.database, isolation_level=None, timeout=1)
        # Damaged text must reach the checksum, not a decoder.
        self._connection.text_factory = bytes
        try:
            self._configure(is_new)
        except sqlite3.Error:
            self.close()
            raise

    def _configure(self, is_new: bool) -> None:
        # With the lock held throughout, no outside reader can keep purged rows in the log.
        self._connection.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE;
            {SCHEMA if is_new else ""}
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA checkpoint_fullfsync = ON;
            PRAGMA secure_delete = ON;
            PRAGMA cell_size_check = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA cache_size = -{max(self._cache_bytes // 1024, 512)};
            PRAGMA wal_autocheckpoint = {max(self._log_bytes // 4 // PAGE_BYTES, 1)};
            PRAGMA journal_size_limit = {self._log_bytes};
        """)

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)

    def value(self, query: str, *parameters: object) -> Any:
        row = self.rows(query, *parameters).fetchone()
        return row[0] if row else None

    def integers(self, expression: str, source: str, *parameters: object) -> list[int]:
        """The integers that `expression` gives for each row of `source`, in a single step."""
        joined = self.value(f"SELECT group_concat({expression}) FROM {source}", *parameters)
        try:
            return msgspec.json.decode(b"[%b]" % (joined or b""), type=list[int])
        except msgspec.DecodeError as error:
            raise DamagedError("a column of integers holds something else") from error

    def change(self, statement: str, parameters: Sequence[object], dirties: int = 0) -> int:
        if self._dirty_bytes >= 3 * self.step_bytes:
            self.commit()
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN")
        self._dirty_bytes += dirties
        return self._connection.execute(statement, parameters).rowcount

    def commit(self) -> None:
        self._connection.commit()
        self._dirty_bytes = 0

    def make_durable(self) -> None:
        """Move everything into the main file, so that no damage to the log can take it back."""
        self.commit()
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise OSError("the write-ahead log could not be emptied")
        self._files.sync_log()

    def shrink(self) -> bool:
        """Give back some of the free pages that lie beyond the budget. False if there are none."""
        excess = self.value("PRAGMA page_count") - self.max_pages
        if excess <= 0 or not (free := self.value("PRAGMA freelist_count")):
            return False
        pages = min(excess, free, self.step_bytes // PAGE_BYTES)
        self.commit()
        self._connection.executescript(f"PRAGMA incremental_vacuum({pages})")
        if pages == excess:
            self.make_durable()
        return True
