"""Keeps what each key and tenant has spent, by day. The file appears with the first charge."""

import asyncio
import logging
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple, Protocol

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.versioned import open_database

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
FILE = "spending.sqlite"
KEPT = timedelta(days=62)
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
Totals = dict[str, tuple[float, float]]  # today's and this month's, by account


class Share(NamedTuple):
    """What one source, such as a process, has charged to an account."""

    account: str
    source: str
    today: float
    this_month: float


class Ledger(Protocol):
    unsaved: Charges

    def totals(self, today: date) -> Totals: ...


class SpendingLedger:
    def __init__(self, folder: DataFolder) -> None:
        self.unsaved: Charges = {}  # the meters add to this
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "warmgate-spending")
        self._writing: Future[None] | None = None
        # These belong to the thread.
        self._refused: Charges = {}
        self._oldest: date | None = None
        self._database: sqlite3.Connection | None = None

    def totals(self, today: date) -> Totals:
        """Each account's spending today and this month. Raises SetupError, so that none is forgiven."""
        path = self._folder.path / FILE
        days = days_of(today)
        try:
            if not path.exists():
                return {}
            with closing(open_spending(path)) as database:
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
        oldest = date.fromisoformat(min(charges)[0]) - KEPT
        try:
            if self._database is None:
                self._database = open_spending(self._folder.private_file(FILE))
            with self._database as database:
                self._add(database, charges)
                if oldest != self._oldest:
                    self._forget(database, oldest.isoformat())
        except (sqlite3.Error, SetupError) as error:
            if not self._refused:
                logger.error("Cannot write %s: %s. Budgets hold, but only until a restart.", FILE, error)
            self._refused = charges
        else:
            self._refused, self._oldest = {}, oldest

    def _add(self, database: sqlite3.Connection, charges: Charges) -> None:
        database.executemany(_ADD, [(*row, dollars) for row, dollars in charges.items()])

    def _forget(self, database: sqlite3.Connection, oldest: str) -> None:
        database.execute("DELETE FROM spent WHERE day < ?", (oldest,))

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()


def open_spending(path: Path) -> sqlite3.Connection:
    """Raises sqlite3.Error."""
    return open_database(path, FORMAT_VERSION, _SCHEMA)


def days_of(today: date) -> dict[str, str]:
    return {"today": today.isoformat(), "first": today.replace(day=1).isoformat()}
