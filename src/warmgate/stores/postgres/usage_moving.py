"""Moves a single node's totals into PostgreSQL, a day at a time.

Moved rows are kept apart from those that nodes add to, under the name of their file. A day that has grown
since replaces its earlier rows, and a day that was moved as it is, even from a copy of the file, is skipped.
"""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.usage import FIELDS, PART, ROWS, STEPS, as_arrays, storable_rows
from warmgate.stores.usage import Group, Totals
from warmgate.stores.usage_store import FILE_NAME, UsageStore

_CLAIM = "INSERT INTO usage_moved VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1"
_CLEAR = "DELETE FROM usage_totals WHERE day = $1 AND origin = $2"
_INSERT = f"INSERT INTO usage_totals (origin, {FIELDS}) SELECT $2, * FROM {ROWS} WHERE day = $1"
_DAY_SECONDS = 120.0


async def move_in(folder: DataFolder, database: Database) -> int:
    """Returns the rows that it has moved. Raises SetupError or PostgresError."""
    await database.migrate(PART, STEPS)
    file, moved = folder.path / FILE_NAME, 0
    if not file.exists():
        return 0
    try:
        origin = _origin_of(file)
        with (
            TemporaryDirectory() as scratch,
            closing(await asyncio.to_thread(_open_copy, file, Path(scratch))) as store,
        ):
            for day in await asyncio.to_thread(store.days):
                moved += await _move_day(database, origin, day, await asyncio.to_thread(store.rows_of, day))
    except (sqlite3.Error, OSError) as error:
        raise SetupError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from None
    return moved


async def _move_day(database: Database, origin: str, day: str, rows: dict[Group, Totals]) -> int:
    async with database.transaction(_DAY_SECONDS) as connection:
        if not await connection.fetchval(_CLAIM, day, sha256(ascii(rows).encode()).digest()):
            return 0
        await connection.execute(_CLEAR, day, origin)
        await connection.execute(_INSERT, day, origin, *as_arrays(storable_rows(rows)))
    return len(rows)


def _origin_of(file: Path) -> str:
    return sha256(ascii((str(file.resolve()), file.stat().st_ino)).encode()).hexdigest()[:16]


def _open_copy(file: Path, scratch: Path) -> UsageStore:
    """Even to read a file, SQLite writes beside it."""
    for each in (file, file.with_name(f"{file.name}-wal")):
        if each.exists():
            shutil.copyfile(each, scratch / each.name)
    return UsageStore(scratch / file.name)
