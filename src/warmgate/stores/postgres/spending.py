"""Keeps what each key and tenant has spent in PostgreSQL, by day and by the process that charged it.

A process writes its own running sums, and the larger of two stays. So a write may be repeated at any time.
"""

import asyncio
import logging
from collections.abc import Sequence
from datetime import date, timedelta

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError
from warmgate.stores.shared_spending import rows_in
from warmgate.stores.spending import KEPT, Charges, Share, Totals

logger = logging.getLogger("warmgate")

_FORMATS = (
    """
    CREATE TABLE spent (
        account text NOT NULL, day date NOT NULL, source text NOT NULL, dollars double precision NOT NULL,
        PRIMARY KEY (account, day, source)
    )
    """,
)
_RAISE = """
WITH raised AS (
    INSERT INTO spent SELECT * FROM unnest($1::text[], $2::date[], $3::text[], $4::float8[])
    ON CONFLICT (account, day, source) DO UPDATE SET dollars = excluded.dollars
    WHERE spent.dollars < excluded.dollars RETURNING 1
) SELECT count(*) FROM raised
"""
# Days after today count too, so that a clock which is set back renews no budget.
_SUMS = "coalesce(sum(dollars) FILTER (WHERE day >= $1), 0), sum(dollars) FROM spent WHERE day >= $2"
_TOTALS = f"SELECT account, {_SUMS} GROUP BY account"
_SHARES = f"SELECT source, {_SUMS} AND account = $3 GROUP BY source"
_ROWS_AT_ONCE = 2000
_CALLERS_PATIENCE_SECONDS = 1.0

Row = tuple[str, str, str, float]  # account, ISO day, source and dollars


class PostgresLedger:
    def __init__(self, database: Database, source: str = "") -> None:
        self.unsaved: Charges = {}  # the meters add to this
        self._database, self._source = database, source
        self._at_start: Totals = {}
        self._sums: Charges = {}
        self._unwritten: set[tuple[str, str]] = set()
        self._tidied_on = ""
        self._writing: asyncio.Task[None] | None = None

    async def open(self, today: date) -> None:
        """Raises SetupError, so that nothing is forgiven."""
        await self._database.migrate("spending", _FORMATS)
        if (totals := await self.read_totals(today)) is None:
            raise SetupError("Cannot read what has been spent from PostgreSQL.")
        self._at_start = totals

    def totals(self, today: date) -> Totals:
        """As they were when it was opened."""
        return self._at_start

    async def read_totals(self, today: date) -> Totals | None:
        try:
            async with self._database.connection() as connection:
                rows = await connection.fetch(_TOTALS, today, today.replace(day=1))
        except PostgresError:
            return None
        return {account: (day, month) for account, day, month in rows}

    async def read_shares(self, today: date, account: str) -> list[Share] | None:
        try:
            async with self._database.connection(_CALLERS_PATIENCE_SECONDS) as connection:
                rows = await connection.fetch(_SHARES, today, today.replace(day=1), _as_text(account))
        except PostgresError:
            return None
        return [Share(account, *row) for row in rows]

    def check_deadlines(self, now: float) -> None:
        if (self.unsaved or self._unwritten) and (self._writing is None or self._writing.done()):
            self._writing = asyncio.create_task(self._write())

    async def close(self) -> None:
        if self._writing is not None:
            await self._writing
        await self._write()
        if self._unwritten:
            logger.error("The latest spending is not in PostgreSQL. It counts only while Valkey keeps it.")

    async def _write(self) -> None:
        for row, dollars in self.unsaved.items():
            self._sums[row] = self._sums.get(row, 0.0) + dollars
        self._unwritten.update(self.unsaved)
        self.unsaved.clear()
        if not (self._unwritten and self._database.is_up):
            return
        rows = [(account, day, self._source, self._sums[day, account]) for day, account in self._unwritten]
        try:
            await _raise(self._database, rows)
            self._unwritten.clear()
            await self._tidy(max(row[1] for row in rows))
        except PostgresError:
            return  # the database reports its outages, and the next sweep tries again

    async def _tidy(self, latest: str) -> None:
        if latest > self._tidied_on:
            self._tidied_on, today = latest, date.fromisoformat(latest)
            yesterday = (today - timedelta(days=1)).isoformat()
            self._sums = {row: dollars for row, dollars in self._sums.items() if row[0] >= yesterday}
            async with self._database.connection() as connection:
                await connection.execute("DELETE FROM spent WHERE day < $1", today - KEPT)


async def move_in(folder: DataFolder, database: Database) -> int:
    """Copies a data folder's spending, and returns the rows that were new. Raises SetupError."""
    rows = await asyncio.to_thread(rows_in, folder)
    await database.migrate("spending", _FORMATS)
    try:
        return await _raise(database, rows)
    except PostgresError as error:
        raise SetupError(f"Cannot move the spending in. {error}.") from None


async def _raise(database: Database, rows: Sequence[Row]) -> int:
    raised = 0
    for at in range(0, len(rows), _ROWS_AT_ONCE):
        accounts, days, sources, dollars = zip(*rows[at : at + _ROWS_AT_ONCE], strict=True)
        async with database.connection() as connection:
            raised += await connection.fetchval(
                _RAISE, list(map(_as_text, accounts)), list(map(date.fromisoformat, days)), sources, dollars
            )
    return raised


def _as_text(account: str) -> str:
    """PostgreSQL takes neither NUL nor half a surrogate pair, and one bad row would hold up all."""
    return account.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
