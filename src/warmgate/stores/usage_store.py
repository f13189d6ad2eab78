"""Daily totals in SQLite. The workers of one host share the file."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from warmgate.core.errors import SetupError
from warmgate.stores.usage import COLUMNS, Batch, Group, RowCount, Selection, Sums, Totals, UsageError, fitted
from warmgate.stores.versioned import open_database

FILE_NAME = "usage.sqlite"
FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS usage (
    day TEXT, tenant TEXT, key TEXT, model TEXT, {", ".join(f"{name} NOT NULL" for name in COLUMNS)},
    PRIMARY KEY (day, tenant, key, model)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FIND = "SELECT 1 FROM usage WHERE day = ? AND tenant = ? AND key = ? AND model = ?"
_COUNT = "SELECT day, tenant, count(*) FROM usage WHERE day = ? GROUP BY tenant"
_ADD = f"""
INSERT INTO usage VALUES (?, ?, ?, ?{", ?" * len(COLUMNS)}) ON CONFLICT (day, tenant, key, model)
DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in COLUMNS)}
"""

_Result = TypeVar("_Result")


class UsageStore:
    """Every method blocks, and may raise sqlite3.Error."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, FORMAT_VERSION, _SCHEMA)

    def add(self, batch: Batch) -> None:
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            new = {group for group in batch.totals if database.execute(_FIND, group).fetchone() is None}
            totals = fitted(batch.totals, new, self._row_counts(new))
            database.executemany(_ADD, ((*group, *structs.astuple(each)) for group, each in totals.items()))
            database.execute("DELETE FROM usage WHERE day <= ?", (str(batch.expired),))

    def sums(self, selection: Selection) -> Sums:
        by, since, until, names, limit = selection
        conditions = " AND ".join(["day BETWEEN ? AND ?", *(f"{name} GLOB ?" for name in names)])
        patterns = [each.replace("[", "[[]").replace("?", "[?]") for each in names.values()]
        groups, amounts = ", ".join(by), ", ".join(f"sum({name})" for name in COLUMNS)
        rows = self._database.execute(
            f"SELECT {groups}, {amounts} FROM usage WHERE {conditions}"
            f" GROUP BY {groups} ORDER BY {groups} LIMIT ?",
            (str(since), str(until), *patterns, limit),
        )
        return [(row[: len(by)], Totals(*row[len(by) :])) for row in rows]

    def days(self) -> list[str]:
        return [day for (day,) in self._database.execute("SELECT DISTINCT day FROM usage ORDER BY day")]

    def rows_of(self, day: str) -> dict[Group, Totals]:
        rows = self._database.execute("SELECT * FROM usage WHERE day = ? ORDER BY tenant, key, model", (day,))
        return {row[:4]: Totals(*row[4:]) for row in rows}

    def close(self) -> None:
        self._database.close()

    def _row_counts(self, groups: set[Group]) -> list[RowCount]:
        days = {group[0] for group in groups}
        return [row for day in days for row in self._database.execute(_COUNT, (day,))]


class LocalUsage:
    """A UsageStorage that works on a thread. The file is not opened before it is needed."""

    def __init__(self, file: Callable[[], Path]) -> None:
        self._file = file
        self._thread = ThreadPoolExecutor(1, "warmgate-usage")
        self._store: UsageStore | None = None  # it belongs to the thread

    async def add(self, batch: Batch) -> None:
        await self._run(lambda: self._opened().add(batch))

    async def sums(self, selection: Selection) -> Sums:
        return await self._run(lambda: self._opened().sums(selection))

    async def close(self) -> None:
        await self._run(lambda: self._store.close() if self._store else None)
        self._thread.shutdown()

    async def _run(self, work: Callable[[], _Result]) -> _Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except (sqlite3.Error, SetupError, OverflowError, UnicodeEncodeError) as error:
            raise UsageError(str(error)) from None

    def _opened(self) -> UsageStore:
        self._store = self._store or UsageStore(self._file())
        return self._store
