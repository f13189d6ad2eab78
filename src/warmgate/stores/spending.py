"""Keeps what each key and tenant has spent, by day. The file appears with the first charge."""

import asyncio
import logging
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.versioned import open_database

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
_FILE = "spending.sqlite"
_KEPT = timedelta(days=62)
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS spent (
    day TEXT NOT NULL, account TEXT NOT NULL, dollars REAL NOT NULL, PRIMARY KEY (day, account)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADD = "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars"
# Days after today count too, so that a clock which is set back renews no budget.
_TOTALS = """
SELECT account, total(dollars) FILTER (WHERE day >= :today), total(dollars)
FROM spent WHERE day >= :first GROUP BY account
"""

Charges = dict[tuple[str, str], float]  # by ISO day and account


class SpendingLedger:
    def __init__(self, folder: DataFolder) -> None:
        self.unsaved: Charges = {}  # the meters add to this
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "warmgate-spending")
        self._writing: Future[None] | None = None
        # These belong to the thread.
        self._refused: Charges = {}
        self._database: sqlite3.Connection | None = None

    def totals(self, today: date) -> dict[str, tuple[float, float]]:
        """Each account's spending today and this month. Raises SetupError, so that none is forgiven."""
        path = self._folder.path / _FILE
        days = {"today": today.isoformat(), "first": today.replace(day=1).isoformat()}
        try:
            if not path.exists():
                return {}
            with closing(open_database(path, FORMAT_VERSION, _SCHEMA)) as database:
                return {account: (day, month) for account, day, month in database.execute(_TOTALS, days)}
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"Cannot read what has been spent from {path}: {error}.") from None

    def check_deadlines(self, now: float) -> None:
        if self._writing is None or self._writing.done():
            self._flush()

    async def close(self) -> None:
        if self._writing is not None:
            await asyncio.wrap_future(self._writing)
        self._flush()
        if self._writing is not None:
            await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _flush(self) -> None:
        if self.unsaved or self._refused:
            self._writing = self._thread.submit(self._write, self.unsaved.copy())
            self.unsaved.clear()

    def _write(self, charges: Charges) -> None:
        for row, dollars in self._refused.items():
            charges[row] = charges.get(row, 0.0) + dollars
        oldest = date.fromisoformat(min(charges)[0]) - _KEPT
        try:
            if self._database is None:
                self._database = open_database(self._folder.private_file(_FILE), FORMAT_VERSION, _SCHEMA)
            with self._database as database:
                database.executemany(_ADD, [(*row, dollars) for row, dollars in charges.items()])
                database.execute("DELETE FROM spent WHERE day < ?", (oldest.isoformat(),))
        except (sqlite3.Error, SetupError) as error:
            if not self._refused:
                logger.error("Cannot write %s: %s. Budgets hold, but only until a restart.", _FILE, error)
            self._refused = charges
        else:
            self._refused = {}

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()
