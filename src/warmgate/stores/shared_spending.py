"""Spending that several processes write. Each charge is kept under its source, the process that made it."""

import asyncio
import hashlib
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Protocol

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.spending import (
    FILE,
    Charges,
    Ledger,
    Share,
    SpendingLedger,
    Totals,
    days_of,
    open_spending,
)

_TRIES_TO_OPEN = 20
# `spent` keeps its meaning, so a single process can still use the file.
_SOURCES = """
CREATE TABLE IF NOT EXISTS sources (
    account TEXT NOT NULL, day TEXT NOT NULL, source TEXT NOT NULL, dollars REAL NOT NULL,
    PRIMARY KEY (account, day, source)
) WITHOUT ROWID
"""
_ADDING = "ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars"
_ADOPT = f"""
INSERT INTO sources SELECT account, day, ?, rest FROM (
    SELECT account, day, spent.dollars - total(sources.dollars) AS rest
    FROM spent LEFT JOIN sources USING (account, day) GROUP BY account, day
) WHERE rest > 1e-9 {_ADDING}
"""
_SHARES = """
SELECT account, source, total(dollars) FILTER (WHERE day >= :today), total(dollars)
FROM sources WHERE day >= :first {} GROUP BY account, source
"""


class SharedLedger(Ledger, Protocol):
    """The readers return None while it cannot be read."""

    async def read_totals(self, today: date) -> Totals | None: ...

    async def read_shares(self, today: date, account: str) -> list[Share] | None: ...

    def check_deadlines(self, now: float) -> None: ...

    async def close(self) -> None: ...


class HostLedger(SpendingLedger):
    """The data folder's file, which a host's workers share."""

    def __init__(self, folder: DataFolder, source: str) -> None:
        super().__init__(folder)
        self._source = source
        self._path = folder.path / FILE

    async def open(self) -> None:
        """Raises SetupError."""
        await asyncio.to_thread(self._prepare)

    async def read_totals(self, today: date) -> Totals | None:
        try:
            return await asyncio.to_thread(self.totals, today)
        except SetupError:
            return None

    async def read_shares(self, today: date, account: str | None) -> list[Share] | None:
        try:
            return await asyncio.to_thread(self._shares, today, account)
        except (sqlite3.Error, SetupError):
            return None

    def _prepare(self) -> None:
        for tries_left in reversed(range(_TRIES_TO_OPEN)):
            try:
                with closing(open_spending(self._folder.private_file(FILE))) as database:
                    _adopt(database, self._path)
                return
            except sqlite3.Error as error:
                # SQLite does not wait when workers that start together each turn on its log.
                if not (tries_left and "locked" in str(error)):
                    raise SetupError(f"Cannot read what has been spent from {self._path}: {error}.") from None
                time.sleep(0.05)

    def _shares(self, today: date, account: str | None) -> list[Share]:
        query = _SHARES.format("" if account is None else "AND account = :account")
        with closing(open_spending(self._folder.private_file(FILE))) as database:
            return [Share(*row) for row in database.execute(query, {**days_of(today), "account": account})]

    def _add(self, database: sqlite3.Connection, charges: Charges) -> None:
        super()._add(database, charges)
        rows = [(account, day, self._source, dollars) for (day, account), dollars in charges.items()]
        database.execute(_SOURCES)
        database.executemany(f"INSERT INTO sources VALUES (?, ?, ?, ?) {_ADDING}", rows)

    def _forget(self, database: sqlite3.Connection, oldest: str) -> None:
        super()._forget(database, oldest)
        database.execute("DELETE FROM sources WHERE day < ?", (oldest,))


def rows_in(folder: DataFolder) -> list[tuple[str, str, str, float]]:
    """Account, ISO day, source and dollars. Raises SetupError."""
    path = folder.path / FILE
    try:
        if not path.exists():
            return []
        # Even a reader would leave files beside the original.
        with tempfile.TemporaryDirectory() as scratch:
            for each in (path, path.with_name(f"{FILE}-wal")):
                if each.exists():
                    shutil.copyfile(each, Path(scratch, each.name))
            with closing(open_spending(Path(scratch, FILE))) as database:
                _adopt(database, path)
                return database.execute("SELECT account, day, source, dollars FROM sources").fetchall()
    except (OSError, sqlite3.Error) as error:
        raise SetupError(f"Cannot read what has been spent from {path}: {error}.") from None


def _adopt(database: sqlite3.Connection, path: Path) -> None:
    """What a single process has spent gets the file as its source. Hosts may use the same path."""
    place = b"%d %b" % (path.stat().st_ino, bytes(path.resolve()))
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(_SOURCES)
        database.execute(_ADOPT, (f"file-{hashlib.sha256(place).hexdigest()[:16]}",))
